"""What all tapes share. Each records one stream: it only reads, never waits, and never grows."""

from typing import NamedTuple, Self

import numpy as np

from kafflow.graph.recording.snapshot import Bookmark
from kafflow.graph.running.schedule import Ring
from kafflow.native import Array, Struct, Window, compiled, inlined
from kafflow.native.sharing import publish


class Tap(NamedTuple):
    """Where a stream is read. `position` is the word that counts the rows its block has had."""

    ring: Ring
    position: Array
    width: int
    dtype: np.dtype[np.generic]

    @property
    def parts(self) -> int:
        """The real numbers in one value."""
        return 2 if self.dtype.kind == "c" else 1


class Spacing(NamedTuple):
    """A tape's slots, an odd number, and the rows that each stands for at first and at most."""

    slots: int
    stride: int
    most_stride: int


class Track(Struct):
    """A view of a stream's ring, as some real type."""

    ring: Ring
    position: Array
    window: Window
    placement: Array

    def __init__(self, tap: Tap, dtype: np.dtype[np.generic]) -> None:
        self.ring, self.position = tap.ring, tap.position
        self.window = Window(tap.width, tap.dtype).viewed_as(dtype)
        self.placement = self.window.placement

    @inlined
    def place(self, row: int, count: int) -> int:
        """Show up to `count` rows from one on, and return how many lie before the ring's end."""
        ring = self.ring
        offset = row % ring.capacity
        count = min(count, ring.capacity - offset)
        self.placement[0], self.placement[1] = ring.start + offset * ring.row_bytes, count
        return count


class Tape(Struct):
    """Gives each `stride` rows a slot. When all are full, it doubles the stride or wraps round.

    Slot n lies at (n · stride / first stride) mod the number of slots. As that number is odd,
    doubling leaves every other slot where it is and frees the rest, so nothing has to be moved.
    Rows are `claimed` before they are written, and count in `rows` after, for a reader's sake.
    """

    slots: Array
    first_stride: int
    most_stride: int
    stride: int
    start: int
    rows: int
    claimed: int
    seen: int
    carried: bool

    def __init__(self, spacing: Spacing, size: int, dtype: type[np.generic]) -> None:
        # Filling has the system hand the pages over now, and not in an audio callback.
        self.slots = np.full((spacing.slots, size), 0, dtype)
        self.stride = self.first_stride = spacing.stride
        self.most_stride = spacing.most_stride

    def end(self) -> int:
        """How far the stream has come."""
        raise NotImplementedError

    def show(self, count: int) -> int:
        """Get ready for up to `count` rows from `seen` on, and return for how many."""
        raise NotImplementedError

    def take(self, place: int, offset: int, first: int, count: int) -> None:
        """Add some of the rows shown to a slot, which has had `offset` rows."""
        raise NotImplementedError

    def merge(self, place: int, later: int) -> None:
        """Have a slot stand for the next one's rows too."""
        raise NotImplementedError

    def carry_on(self, earlier: Self) -> None:
        """Go on from what another tape has, if that is laid out alike."""
        layouts = [(type(x), x.slots.shape, x.first_stride, x.most_stride) for x in (self, earlier)]
        if layouts[0] == layouts[1]:
            self.slots[...], self.stride, self.carried = earlier.slots, earlier.stride, True
            self.start, self.rows, self.claimed = earlier.start, earlier.rows, earlier.rows

    def read(self, known: Bookmark | None = None) -> tuple[Array, dict[str, int]]:
        """A copy of the slots in order, and where they lie in the stream. Any thread may call.

        Slots that were whole at a `known` earlier reading are left out, and counted as `omitted`.
        """
        capacity = len(self.slots)
        while True:
            origin, stride, rows = self.start, self.stride, self.rows
            last = -(-rows // stride)
            whole = (known[1] - origin) // stride if known and known[0] == stride else 0
            oldest = max(last - capacity, min(whole, last), 0)
            numbers = np.arange(oldest, last)
            slots = self.slots[numbers * (stride // self.first_stride) % capacity]
            # The graph may have written over the oldest slots meanwhile.
            first = max(-(-self.claimed // stride) - capacity, oldest)
            if (origin, stride) == (self.start, self.stride):
                where = {"start": origin + first * stride, "stride": stride, "end": origin + rows}
                omitted = first - max(last - capacity, 0) if first == whole else 0
                return slots[first - oldest :], where | {"omitted": omitted}

    @compiled
    def record(self, after_pass: int) -> None:
        """Take the rows of the last pass. Before the first pass, begin again if any were missed."""
        end, capacity = self.end(), len(self.slots)
        if not after_pass:
            if end != self.seen and not self.carried:
                self.start, self.rows, self.claimed, self.stride = end, 0, 0, self.first_stride
            self.seen, self.carried = end, False
        while self.seen < end:
            count = end - self.seen
            if self.stride < self.most_stride:
                if self.rows == capacity * self.stride:
                    for slot in range(0, capacity - 1, 2):
                        self.merge(self._place(slot), self._place(slot + 1))
                    self.stride *= 2
                count = min(count, capacity * self.stride - self.rows)
            self._fill(self.show(count))

    @inlined
    def _fill(self, count: int) -> None:
        stride, capacity, done = self.stride, len(self.slots), 0
        place, offset, step = self._place(self.rows // stride), self.rows % stride, self._place(1)
        publish(self, "claimed", self.rows + count)
        while done < count:
            some = min(count - done, stride - offset)
            self.take(place, offset, done, some)
            done, offset, place = done + some, 0, place + step
            place -= capacity if place >= capacity else 0
        publish(self, "rows", self.rows + count)
        self.seen += count

    @inlined
    def _place(self, slot: int) -> int:
        return slot * (self.stride // self.first_stride) % len(self.slots)
