"""Numbers that follow from the fields of structs, and so can be recorded with no call to Python."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from kafflow.native.memory import Array
from kafflow.native.structs import Struct


def word_of(struct: Struct, field: str) -> Array:
    """An array of one element, which is a struct's `int`, `float` or `bool` field itself."""
    found = struct._fields.get(field)
    if found is None or found.scalar is None:
        raise TypeError(f"{type(struct).__name__} has no number called {field}")
    word = struct._memory[found.offset : found.offset + 1]
    return word.view(np.float64) if found.scalar is float else word


class Gauge:
    """A formula over other gauges. It must work on arrays, with an element for each moment.

    >>> class Tank(Struct):
    ...     litres: float
    >>> tank = Tank()
    >>> gauge = Gauge(lambda litres: 1000 * litres, Gauge.of(tank, "litres"))
    >>> tank.litres = 0.5
    >>> gauge.now()
    500.0
    """

    def __init__(self, formula: Callable[..., Any], *parts: Gauge) -> None:
        self._formula, self._parts = formula, parts

    @staticmethod
    def of(struct: Struct, field: str) -> Gauge:
        """A field as it is."""
        return _Field(word_of(struct, field))

    @staticmethod
    def total(*parts: Gauge) -> Gauge:
        """The sum of some gauges. That of none is 0."""
        return Gauge(lambda *values: sum(values), *parts)

    def words(self) -> list[Array]:
        """The fields that it reads, as `word_of` gives them."""
        return [word for part in self._parts for word in part.words()]

    def evaluate(self, readings: Iterator[Array]) -> Any:
        """Its values, given those that each of its `words` had."""
        return self._formula(*(part.evaluate(readings) for part in self._parts))

    def now(self) -> float:
        """Its present value."""
        return float(np.asarray(self.evaluate(iter(self.words()))).item())


class _Field(Gauge):
    def __init__(self, word: Array) -> None:
        self._word = word

    def words(self) -> list[Array]:
        return [self._word]

    def evaluate(self, readings: Iterator[Array]) -> Array:
        return next(readings)
