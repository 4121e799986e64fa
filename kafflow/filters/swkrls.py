"""Sliding-window kernel recursive least squares."""

from numpy.typing import DTypeLike

from kafflow.filters.parts.ridge import WeightedRidge, WeightedRidgeFilter


class SWKRLS(WeightedRidgeFilter):
    """Sliding-window KRLS: ridge regression on the latest `budget` samples.

    It has wholly recovered from any change once the window has passed it.
    Van Vaerenbergh, Vía and Santamaría, ICASSP 2006.
    """

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> WeightedRidge:
        """A model that has learnt nothing."""
        return WeightedRidge(self, inputs, targets, "oldest")
