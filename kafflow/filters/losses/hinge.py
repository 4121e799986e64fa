"""The loss of support vector classification."""

from pydantic import Field

from kafflow.filters.losses.base import Loss, Shape
from kafflow.native import inlined
from kafflow.settings import Positive


class Hinge(Loss):
    """max(margin - label · prediction, 0), for two classes.

    A target above 0 is the label 1, and any other is -1. The prediction's sign is the decision.
    """

    takes_labels = True

    margin: Positive = Field(1.0, description="How far on the right side a prediction should be.")

    def shape(self) -> Shape:
        """The compiled part."""
        return _Shape(self.margin)


class _Shape(Shape):
    @inlined
    def measure(self, target: float, prediction: float) -> tuple[float, float]:
        label = 1.0 if target > 0 else -1.0
        shortfall = self.scale - label * prediction
        return (shortfall, label) if shortfall > 0 else (0.0, 0.0)
