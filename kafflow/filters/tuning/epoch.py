"""When to measure a stream's scales again."""

from collections.abc import Mapping

from kafflow.filters.tuning.recent import LARGEST_COUNT
from kafflow.native import Remembered, Struct, inlined

_CHEAP_SAMPLES = 256


class Epoch(Struct):
    """The samples from number `first` on. It falls due as they double, and later quadruple."""

    first: Remembered[int]
    due_at_age: Remembered[int]
    window: int

    def __init__(self, window: int, due_at_age: int = LARGEST_COUNT) -> None:
        self.window, self.due_at_age = window, due_at_age

    def limits(self) -> Mapping[str, int]:
        """Neither may be negative."""
        return dict.fromkeys(("first", "due_at_age"), LARGEST_COUNT)

    @inlined
    def take(self, known: int) -> int:
        """How many of the latest samples to measure now, or 0. A whole window is the last time."""
        count = min(known - self.first, self.window)
        if count < max(self.due_at_age, 1):
            return 0
        self.follow(count)
        return count

    @inlined
    def follow(self, count: int) -> None:
        """Fall due again some time after a measurement of `count` samples."""
        grown = min(count * (2 if count < _CHEAP_SAMPLES else 4), self.window)
        self.due_at_age = grown if count < self.window else LARGEST_COUNT

    @inlined
    def is_open(self) -> bool:
        """Whether another measurement is scheduled."""
        return self.due_at_age < LARGEST_COUNT

    @inlined
    def end(self) -> None:
        """Never fall due again."""
        self.due_at_age = LARGEST_COUNT
