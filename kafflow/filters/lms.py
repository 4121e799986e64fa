"""Least mean squares."""

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.linear import LinearFilter, LinearModel
from kafflow.filters.parts.runner import Runner
from kafflow.kernels.linear import Linear
from kafflow.native import Array, inlined
from kafflow.settings import Live, Positive


class LMS(LinearFilter):
    """Linear least mean squares. Its step must suit the inputs' power; NLMS's need not.

    Sayed, Fundamentals of Adaptive Filtering, 2003.
    """

    step_size: Live[Positive] = Field(0.01, description="Keep it well below 2 / mean(‖x‖²).")

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(inputs, targets, self.model_dtype(dtype))
        model.step_size = self.step_size
        return model

    def complaint(self, runner: Runner) -> str | None:
        """Whether the step is unstable on the data."""
        return runner.survey.step_complaint(self.step_size, Linear())


class _Model(LinearModel):
    step_size: float

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        self.descend(x, targets, predictions, self.step_size)
