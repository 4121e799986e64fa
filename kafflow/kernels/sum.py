"""A weighted sum of kernels."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from kafflow.kernels.parts.combining import Combination, Combining, Parts
from kafflow.kernels.parts.measuring import Operands
from kafflow.native.calls import Entry
from kafflow.settings import Positive


class Sum(Combination):
    """Σ weight · κ(u, v), for a function that is a sum, such as a trend and a season.

    >>> import kafflow as kf
    >>> (kf.Gaussian(width=1.0) + 0.5 * kf.Linear()).gram([[2.0]])
    array([[3.]])
    """

    kernels: Parts
    weights: tuple[Positive, ...] | None = Field(None, description="One for each part; else 1.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.weights is not None and len(self.weights) != len(self.kernels):
            raise ValueError(f"{len(self.kernels)} kernels need as many weights")
        return self

    def comparison(self, operands: Operands) -> Entry:
        """Add up the parts' rows."""
        weights = np.array(self.weights or [1.0] * len(self.kernels))
        return Entry(Combining(operands, self.kernels, weights, multiplies=False).fill)
