"""The absolute loss."""

import math

from kafflow.filters.losses.base import Loss, Shape
from kafflow.native import inlined


class Absolute(Loss):
    """|e|: every error teaches as much as any other."""

    def shape(self) -> Shape:
        """The compiled part."""
        return _Shape()


class _Shape(Shape):
    @inlined
    def measure(self, target: float, prediction: float) -> tuple[float, float]:
        error = target - prediction
        return abs(error), math.copysign(1.0, error) if error else 0.0
