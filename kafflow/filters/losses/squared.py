"""The squared loss."""

from kafflow.filters.losses.base import Loss, Shape
from kafflow.native import inlined


class Squared(Loss):
    """e² / 2: the best under Gaussian noise."""

    def shape(self) -> Shape:
        """The compiled part."""
        return _Shape()


class _Shape(Shape):
    @inlined
    def measure(self, target: float, prediction: float) -> tuple[float, float]:
        error = target - prediction
        return error**2 / 2, error
