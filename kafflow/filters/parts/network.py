"""The settings of random networks, which learn only a linear read-out."""

from typing import Literal, Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.nlms import NLMS
from kafflow.filters.parts.model import Model
from kafflow.filters.parts.scaling import ScalingFilter
from kafflow.filters.rls import RLS
from kafflow.native import Array, aligned_zeros
from kafflow.settings import Count, Index, Live, Number, Positive


class NetworkFilter(ScalingFilter):
    """A random layer under RLS or NLMS."""

    shares_loop = True
    needs_float64 = True

    units: Count = Field(100, description="The number of random units.")
    input_scale: Positive | None = Field(
        None, description="The largest input weight; else the filter standardises its data."
    )
    seed: Index = Field(0, description="Selects the random draws.")
    read_out: Literal["rls", "nlms"] = Field("rls", description="The linear filter that learns.")
    regularization: Positive = Field(1e-3, description="The read-out's regularization.")
    forgetting: Live[Number] = Field(1.0, ge=0.5, le=1, description="For RLS: its forgetting.")
    step_size: Live[Positive] = Field(0.5, lt=2, description="For NLMS: its step.")

    def with_unit_scale(self) -> Self | None:
        """This filter for standardised samples, if it was given no scale."""
        return None if self.input_scale else self.model_copy(update={"input_scale": 1.0})

    def draw(self, rng: np.random.Generator, inputs: int) -> tuple[Array, Array]:
        """Uniform input weights and biases."""
        weights = 2 * rng.random(out=aligned_zeros((self.units, inputs))) - 1
        return (self.input_scale or 1.0) * weights, rng.uniform(-1, 1, self.units)

    def linear_model(self, features: int, targets: int, dtype: DTypeLike) -> Model:
        """The read-out."""
        linear = (
            RLS(forgetting=self.forgetting, regularization=self.regularization)
            if self.read_out == "rls"
            else NLMS(step_size=self.step_size, regularization=self.regularization)
        )
        return linear.build(features, targets, dtype)
