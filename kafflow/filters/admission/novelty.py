"""The novelty criterion."""

from pydantic import Field

from kafflow.filters.admission.base import Admission, Criterion
from kafflow.settings import Live, NonNegative


class Novelty(Admission):
    """Admits a sample that is both far from every centre and badly predicted.

    Platt, Neural Computation 3(2), 1991.
    """

    distance: Live[NonNegative] = Field(
        0.1, description="The least distance to the nearest centre."
    )
    error: Live[NonNegative] = Field(0.05, description="The least error.")

    def criterion(self) -> Criterion:
        """The compiled part."""
        criterion = Criterion()
        criterion.active = True
        criterion.least_squared_distance = self.distance * self.distance
        criterion.least_squared_error = self.error * self.error
        return criterion
