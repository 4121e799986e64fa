"""The tape that follows numbers in a block's state."""

import numpy as np

from kafflow.graph.recording.snapshot import Bookmark
from kafflow.graph.recording.tapes import Spacing, Tape
from kafflow.native import Array, Struct, StructList, inlined
from kafflow.native.gauges import Gauge


class _Word(Struct):
    bits: Array

    def __init__(self, word: Array) -> None:
        self.bits = word.view(np.int64)


class Readings(Tape):
    """Keeps each slot's last reading of a gauge, with the block's position when it was taken."""

    words: StructList[_Word]

    def __init__(self, gauge: Gauge, position: Array, spacing: Spacing) -> None:
        self._gauge, self._dtypes = gauge, [word.dtype for word in gauge.words()]
        self.words = StructList(_Word(word) for word in (position, *gauge.words()))
        super().__init__(spacing, len(self.words), np.int64)

    def read(self, known: Bookmark | None = None) -> tuple[Array, dict[str, int]]:
        """The readings, as (slots, 2): the row, and the gauge's value."""
        slots, where = super().read(known)
        words = (
            column.view(dtype) for column, dtype in zip(slots.T[1:], self._dtypes, strict=True)
        )
        readings = np.empty((len(slots), 2))
        readings[:, 0], readings[:, 1] = slots[:, 0], self._gauge.evaluate(words)
        return readings, where

    @inlined
    def end(self) -> int:
        """See `Tape.end`."""
        return int(self.words[0].bits[0])

    @inlined
    def show(self, count: int) -> int:
        """It reads no rows."""
        return count

    @inlined
    def take(self, place: int, offset: int, first: int, count: int) -> None:
        """The row is counted as the tape counts it, which a reloaded block may not."""
        self.slots[place, 0] = self.start + self.rows + self.end() - self.seen
        for index in range(1, len(self.words)):
            self.slots[place, index] = self.words[index].bits[0]

    @inlined
    def merge(self, place: int, later: int) -> None:
        """The later reading stays."""
        for index in range(len(self.words)):
            self.slots[place, index] = self.slots[later, index]
