"""Fixed-budget kernel recursive least squares."""

from typing import Self

from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from kafflow.filters.parts.ridge import EVICTION, Eviction, WeightedRidge, WeightedRidgeFilter
from kafflow.settings import NonNegative


class FBKRLS(WeightedRidgeFilter):
    """Fixed-budget KRLS: ridge regression on the samples that the others explain worst.

    The paper's rule, `least_error`, keeps rare and outdated samples for ever, so by default the
    errors of idle centres are discounted. With the surprise rule, this is SC-KRLS.
    Van Vaerenbergh, Santamaría, Liu and Príncipe, ICASSP 2010.
    """

    tracking: NonNegative = Field(
        0.0, le=1, description="How far the stored targets near an input move towards its target."
    )
    eviction: Eviction = Field("least_useful", description=EVICTION)

    @model_validator(mode="after")
    def _check_tracking(self) -> Self:
        if self.tracking and not self.kernel.radial:
            raise ValueError("tracking needs a kernel of the distance, such as gaussian")
        return self

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> WeightedRidge:
        """A model that has learnt nothing."""
        model = WeightedRidge(self, inputs, targets, self.eviction)
        model.tracking = self.tracking
        return model
