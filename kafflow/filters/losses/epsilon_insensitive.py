"""The loss of support vector regression."""

import math

from pydantic import Field

from kafflow.filters.losses.base import Loss, Shape
from kafflow.native import inlined
from kafflow.settings import Live, NonNegative


class EpsilonInsensitive(Loss):
    """max(|e| - epsilon, 0): small errors teach nothing."""

    epsilon: Live[NonNegative] = Field(0.05, description="The largest error that costs nothing.")

    def shape(self) -> Shape:
        """The compiled part."""
        return _Shape(self.epsilon)


class _Shape(Shape):
    @inlined
    def measure(self, target: float, prediction: float) -> tuple[float, float]:
        error = target - prediction
        excess = abs(error) - self.scale
        return (excess, math.copysign(1.0, error)) if excess > 0 else (0.0, 0.0)
