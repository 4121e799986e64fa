"""Kernel APSM under linear constraints."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from kafflow.arguments import Matrix, table
from kafflow.errors import UsageError
from kafflow.filters.kapsm import KAPSM
from kafflow.filters.losses.base import Loss
from kafflow.filters.parts.feasible import FeasibleSet
from kafflow.filters.parts.kernel_sum import KernelSum
from kafflow.filters.parts.learning import loss_field
from kafflow.filters.parts.memory import Extrapolation
from kafflow.filters.parts.model import Start
from kafflow.settings import Number


class ConstrainedKAPSM(KAPSM):
    """Kernel APSM whose f takes given values at given points, as a beamformer's must.

    The points are permanent centres. The ball bounds how fast f can change around them.
    Slavakis, Theodoridis and Yamada, IEEE TSP 57(12), 2009.

    >>> import kafflow as kf
    >>> model = kf.ConstrainedKAPSM(kernel=kf.Gaussian(width=1.0), points=[[0.0]], values=[1.0])
    >>> _ = model.run([[0.5], [1.0]], [-1.0, -2.0])
    >>> model.predict([[0.0]]).round(9)
    array([1.])
    """

    takes_complex = False

    points: Matrix | None = Field(None, description="A row of inputs for each constraint.")
    values: tuple[Number, ...] | Matrix = Field(
        (), description="What f must be at each point; a row for each, with several targets."
    )
    loss: Loss = loss_field("epsilon_insensitive")
    max_extrapolation: Extrapolation = 4.0

    @model_validator(mode="after")
    def _check_constraints(self) -> Self:
        count = len(self.points or ())
        if len(self.values) != count:
            raise ValueError(f"values must have an entry for each of the {count} points")
        if count + self.memory > self.budget:
            raise ValueError(f"budget must hold the points and the memory: {count + self.memory}")
        if count and self.kernel.at_unit_width():
            raise ValueError("kernel must have a width, as the points are in the inputs' units")
        return self

    def feasible_set(self, f: KernelSum) -> FeasibleSet:
        """The functions that meet the constraints. f starts as the least of them."""
        if not self.points:
            return super().feasible_set(f)
        points, values = np.array(self.points), table(np.array(self.values), "values")
        for name, given, wanted in ("points", points, f.point), ("values", values, f.errors):
            if given.shape[1] != len(wanted):
                raise UsageError(f"{name} is {given.shape[1]} wide, but the data are {len(wanted)}")
        feasible = FeasibleSet(f, self.radius, self.kernel.gram(points), values)
        f.start_from(Start(self.kernel, points, feasible.least.T))
        return feasible
