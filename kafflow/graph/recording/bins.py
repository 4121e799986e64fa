"""The tape that sums a stream up, so that no row is missed."""

import math
from typing import Self

import numpy as np

from kafflow.graph.recording.snapshot import COUNT, HIGHEST, LOWEST, ROWS, SQUARES, SUM
from kafflow.graph.recording.tapes import Spacing, Tap, Tape, Track
from kafflow.native import Array, StructList, inlined
from kafflow.native.memory import real_type
from kafflow.native.rows import dot, section


class Bins(Tape):
    """Sums up each slot's values in some `columns`, where a complex channel has two.

    The values are those of `tap`, less those of `minus`. Only the rows count in which `where` is
    not 0, and `key` is as in the first row. With `power_only`, it may omit the sum and extremes.
    """

    track: Track
    minus: StructList[Track]
    where: StructList[Track]
    key: StructList[Track]
    first_key: Array
    knows_key: bool
    other_rows: int
    column: int
    columns: int
    is_plain: bool

    def __init__(
        self,
        tap: Tap,
        spacing: Spacing,
        columns: range,
        *,
        minus: Tap | None = None,
        where: Tap | None = None,
        key: Tap | None = None,
        power_only: bool = False,
    ) -> None:
        super().__init__(spacing, HIGHEST + 1, np.float64)
        real, word = real_type(tap.dtype), np.dtype(np.uint32)
        self.track, self.column, self.columns = Track(tap, real), columns.start, len(columns)
        self.minus = StructList([Track(minus, real)] if minus else [], self.track)
        self.where = StructList([Track(where, real)] if where else [], self.track)
        self.key = StructList([Track(key, word)] if key else [], Track(tap, word))
        self.first_key = np.zeros(key.width * key.dtype.itemsize // 4 if key else 0, word)
        whole_rows = len(columns) == tap.width * tap.parts
        self.is_plain = power_only and whole_rows and not (minus or where or key)

    def carry_on(self, earlier: Self) -> None:
        """The key stays too."""
        super().carry_on(earlier)
        if self.carried and self.first_key.shape == earlier.first_key.shape:
            self.first_key[:], self.knows_key = earlier.first_key, earlier.knows_key

    @inlined
    def end(self) -> int:
        """The rows that all its streams have."""
        end = min(self.track.position[0], self.track.ring.written)
        for other in self.minus:
            end = min(end, other.position[0], other.ring.written)
        for other in self.where:
            end = min(end, other.position[0], other.ring.written)
        return int(end)

    @inlined
    def show(self, count: int) -> int:
        """See `Tape.show`."""
        count = self.track.place(self.seen, count)
        for other in self.minus:
            count = other.place(self.seen, count)
        for other in self.where:
            count = other.place(self.seen, count)
        for key in self.key:
            count = key.place(self.seen, count)
        return count

    @inlined
    def take(self, place: int, offset: int, first: int, count: int) -> None:
        """See `Tape.take`."""
        sums, samples = self.slots[place], self.track.window.samples
        if offset == 0:
            sums[ROWS] = sums[COUNT] = sums[SUM] = sums[SQUARES] = 0
            sums[LOWEST], sums[HIGHEST] = math.inf, -math.inf
        if self.is_plain:
            values = section(samples, first, 0, count * self.columns)
            squares = dot(values, values)
            if math.isfinite(squares):
                sums[ROWS] += count
                sums[COUNT] += len(values)
                sums[SQUARES] += squares
                return
        for t in range(first, first + count):
            if self._counts(t):
                sums[ROWS] += 1
                for column in range(self.column, self.column + self.columns):
                    value = 1.0 * samples[t, column]
                    for other in self.minus:
                        value -= other.window.samples[t, column]
                    if math.isfinite(value):
                        sums[COUNT] += 1
                        sums[SUM] += value
                        sums[SQUARES] += value * value
                        sums[LOWEST] = min(sums[LOWEST], value)
                        sums[HIGHEST] = max(sums[HIGHEST], value)

    @inlined
    def _counts(self, t: int) -> bool:
        counts = True
        for key in self.key:
            for word in range(len(self.first_key)):
                if not self.knows_key:
                    self.first_key[word] = key.window.samples[t, word]
                counts &= self.first_key[word] == key.window.samples[t, word]
            self.knows_key = True
            self.other_rows += not counts
        for other in self.where:
            counts &= abs(other.window.samples[t, self.column]) > 0
        return counts

    @inlined
    def merge(self, place: int, later: int) -> None:
        """See `Tape.merge`."""
        sums, more = self.slots[place], self.slots[later]
        for column in range(LOWEST):
            sums[column] += more[column]
        sums[LOWEST] = min(sums[LOWEST], more[LOWEST])
        sums[HIGHEST] = max(sums[HIGHEST], more[HIGHEST])
