"""The surprise criterion."""

from typing import Self

from pydantic import Field, model_validator

from kafflow.filters.admission.base import Admission, Criterion
from kafflow.settings import Number, Positive


class Surprise(Admission):
    """Admits a sample whose negative log likelihood is neither redundant nor abnormal.

    With r the predictive variance, the surprise is ln(r) / 2 + e² / (2 r).
    Liu, Park and Príncipe, IEEE TNN 20(12), 2009.
    """

    redundant: Number = Field(-1.0, description="A sample less surprising than this is known.")
    abnormal: Number = Field(100.0, description="A sample more surprising than this is an outlier.")
    noise: Positive = Field(0.01, description="The noise's variance, which is the least r.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.redundant >= self.abnormal:
            raise ValueError("redundant must be below abnormal")
        return self

    def criterion(self) -> Criterion:
        """The compiled part."""
        criterion = Criterion()
        criterion.active, criterion.noise = True, self.noise
        criterion.least_surprise, criterion.most_surprise = self.redundant, self.abnormal
        return criterion
