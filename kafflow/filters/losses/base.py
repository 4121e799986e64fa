"""What a loss is."""

from typing import ClassVar

from kafflow.native import Array, Struct, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.settings import Settings


class Shape(Struct):
    """The compiled part of a loss, with the one number that sets its scale."""

    scale: float

    def __init__(self, scale: float = 0.0) -> None:
        self.scale = scale

    def measure(self, target: float, prediction: float) -> tuple[float, float]:
        """The loss, and its slope: how fast it falls as the prediction rises."""
        raise NotImplementedError


class Loss(Settings):
    """What an error costs. Each target, and each part of a complex one, is judged alone."""

    package: ClassVar[str] = "kafflow.filters.losses"
    convex: ClassVar[bool] = True
    takes_labels: ClassVar[bool] = False

    def shape(self) -> Shape:
        """The compiled part."""
        raise NotImplementedError


class _Application(Struct):
    shape: Shape
    numbers: Array

    def __init__(self, shape: Shape, numbers: Array) -> None:
        self.shape, self.numbers = shape, numbers

    @compiled
    def run(self, _: int) -> None:
        numbers = self.numbers
        numbers[0], numbers[1] = self.shape.measure(numbers[0], numbers[1])


class Cost(Struct):
    """Any loss behind one type, so that a filter compiles once for all of them."""

    entry: Entry
    numbers: Array

    def __init__(self, loss: Loss) -> None:
        self.numbers = aligned_zeros(2)
        self.entry = Entry(_Application(loss.shape(), self.numbers).run)

    @inlined
    def measure(self, target: float, prediction: float) -> tuple[float, float]:
        """See `Shape.measure`."""
        numbers = self.numbers
        numbers[0], numbers[1] = target, prediction
        self.entry.call(0)
        return numbers[0], numbers[1]

    @inlined
    def slope(self, target: float, prediction: float) -> float:
        """What takes the error's place in a gradient step."""
        return self.measure(target, prediction)[1]

    @inlined
    def teaches(self, targets: Array, predictions: Array, slopes: Array) -> bool:
        """Fill in the slopes, and return False if the loss forgives every error."""
        forgiven = True
        for i in range(len(targets)):
            slopes[i] = self.slope(targets[i], predictions[i])
            forgiven &= slopes[i] == 0 and targets[i] != predictions[i]
        return not forgiven
