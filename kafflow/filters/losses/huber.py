"""Huber's loss."""

from pydantic import Field

from kafflow.filters.losses.base import Loss, Shape
from kafflow.native import inlined
from kafflow.settings import Live, Positive


class Huber(Loss):
    """Squared up to a threshold, and absolute beyond: an outlier teaches only so much."""

    threshold: Live[Positive] = Field(1.0, description="The error beyond which the loss is linear.")

    def shape(self) -> Shape:
        """The compiled part."""
        return _Shape(self.threshold)


class _Shape(Shape):
    @inlined
    def measure(self, target: float, prediction: float) -> tuple[float, float]:
        error = target - prediction
        clipped = min(max(error, -self.scale), self.scale)
        return clipped * (error - clipped / 2), clipped
