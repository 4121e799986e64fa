"""The loss that maximises correntropy."""

import math

from pydantic import Field

from kafflow.filters.losses.base import Loss, Shape
from kafflow.native import inlined
from kafflow.settings import Live, Positive


class Correntropy(Loss):
    """Weighs each error by exp(-e² / (2 width²)): an outlier teaches nothing.

    Nor does any other error of several widths, so the width must cover the errors at the start.
    """

    convex = False

    width: Live[Positive] = Field(1.0, description="The error that teaches most.")

    def shape(self) -> Shape:
        """The compiled part."""
        return _Shape(self.width)


class _Shape(Shape):
    @inlined
    def measure(self, target: float, prediction: float) -> tuple[float, float]:
        error = target - prediction
        weight = math.exp(-((error / self.scale) ** 2) / 2)
        return self.scale**2 * (1 - weight), weight * error
