"""The compiled blocks that a graph inserts by itself: conversions, and hand-overs to Python."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import ClassVar

import numpy as np

from kafflow.graph.block import State, Stream
from kafflow.graph.running.schedule import ENDLESS
from kafflow.native import Array, Struct, StructList, Window, aligned_zeros, compiled
from kafflow.native.compiler import direct
from kafflow.native.rows import copy_values
from kafflow.native.sharing import SharedRing

TRAY_BYTES = 1 << 19

# Python's end of a ring: where its next rows lie, and the call that moves it on.
_End = tuple[Callable[[], tuple[int, int]], Callable[[int], None]]


class Convert(State):
    """Changes a stream's type to the one that its reader takes."""

    input: Window
    output: Window

    def __init__(self, given: Stream, wanted: Stream) -> None:
        self.input, self.output = (
            Window(given.width, given.dtype),
            Window(given.width, wanted.dtype),
        )

    @compiled
    def step(self, count: int) -> None:
        """Convert each number."""
        source, sink = self.input.samples.flat, self.output.samples.flat
        for i in range(self.input.samples.size):
            sink[i] = source[i]


class _Lane(Struct):
    window: Window
    rows: Array

    def __init__(self, window: Window, rows: Array) -> None:
        # Copying does not care what the bytes mean, so one compiled version serves all types.
        self.window, self.rows = window.viewed_as(np.float32), rows.view(np.float32)


class Tray(State):
    """Rows on their way into or out of the schedule. Its two ends may be on different threads.

    It is far longer than a buffer, so that Python is entered rarely, and may be late.
    """

    lockstep: ClassVar[bool] = False

    lanes: StructList[_Lane]
    ring: SharedRing

    def __init__(self, windows: Mapping[str, Window], size: int = TRAY_BYTES) -> None:
        row_bytes = sum(each.samples.shape[1] * each.samples.itemsize for each in windows.values())
        self.ring = SharedRing(max(size // (row_bytes or 64), 64))
        self.arrays = {
            port: aligned_zeros((self.ring.capacity, each.samples.shape[1]), each.samples.dtype)
            for port, each in windows.items()
        }
        lanes = (_Lane(windows[port], rows) for port, rows in self.arrays.items())
        self.lanes = StructList(lanes, _Lane(Window(1, np.float32), np.zeros((0, 1), np.float32)))

    @cached_property
    def _writer(self) -> _End:
        return direct(self.ring.writable), direct(self.ring.commit, 0)

    @cached_property
    def _reader(self) -> _End:
        return direct(self.ring.readable), direct(self.ring.release, 0)

    @cached_property
    def _bytes(self) -> tuple[memoryview, int]:
        """The memory of a tray that has one port, and the size of its rows."""
        (rows,) = self.arrays.values()
        return rows.reshape(-1).view(np.uint8).data, rows[0].nbytes

    def pour(self, rows: memoryview) -> bool:
        """Add rows that come as bytes to the only port, if they fit in one piece."""
        (memory, size), (writable, commit) = self._bytes, self._writer
        place, room = writable()
        if fits := len(rows) <= room * size:
            memory[place * size : place * size + len(rows)] = rows
            commit(len(rows) // size)
        return fits

    def offer(self, take: Callable[[int, memoryview], bool]) -> bool:
        """Let a function take the only port's rows, as a count and bytes, if they lie together."""
        (memory, size), (readable, release) = self._bytes, self._reader
        place, count = readable()
        start, stop = place * size, (place + count) * size
        if taken := start < stop < len(memory) and take(count, memory[start:stop]):
            release(count)
        return taken

    def held(self, ring: SharedRing | None = None) -> dict[str, Array]:
        """Copies of the rows that are waiting, or that were when a copy of its `ring` was made."""
        ring = ring or self.ring
        places = np.arange(ring.first, ring.last)
        return {port: rows.take(places, 0, mode="wrap") for port, rows in self.arrays.items()}

    def put(self, arrays: Mapping[str, Array], start: int, end: int) -> int:
        """Add the arrays' rows from `start` towards `end`, and return how many fitted."""
        writable, commit = self._writer
        place, room = writable()
        count = min(end - start, room)
        for port, rows in self.arrays.items():
            rows[place : place + count] = arrays[port][start : start + count]
        commit(count)
        return count

    def drain(self, most: int = ENDLESS) -> Iterator[dict[str, Array]]:
        """Views of the waiting rows: in two pieces, if they wrap round the ring's end."""
        readable, release = self._reader
        for _ in range(2):
            place, count = readable()
            if count := min(count, most):
                most -= count
                yield {port: rows[place : place + count] for port, rows in self.arrays.items()}
                release(count)
            if place == 0 or count == 0:
                return


class InTray(Tray):
    """Python or a device fills it, and the schedule empties it."""

    @compiled
    def step(self, count: int) -> tuple[int, int]:
        """Hand on as many rows as there is room for."""
        place, waiting = self.ring.readable()
        count = min(count, waiting)
        for lane in self.lanes:
            count = min(count, len(lane.window.samples))
            width = lane.rows.shape[1]
            copy_values(lane.window.samples, 0, lane.rows, place * width, count * width)
        self.ring.release(count)
        return count, count


class OutTray(Tray):
    """The schedule fills it, up to `limit` rows in all, and Python or a device empties it.

    When it is full the schedule waits, unless it is `lossy`: then the rows are `dropped`.
    """

    limit: int
    lossy: bool
    dropped: int

    def __init__(self, windows: Mapping[str, Window], size: int = TRAY_BYTES) -> None:
        super().__init__(windows, size)
        self.limit = ENDLESS

    @compiled
    def step(self, count: int) -> tuple[int, int]:
        """Collect as many rows as there is room for."""
        place, room = self.ring.writable()
        if room == 0 and self.lossy:
            self.dropped += count
            return count, 0
        count = min(count, room, self.limit - self.ring.last)
        for lane in self.lanes:
            width = lane.rows.shape[1]
            copy_values(lane.rows, place * width, lane.window.samples, 0, count * width)
        self.ring.commit(count)
        return count, 0


@cache
def compile_trays() -> None:
    """Compile what Python calls at its end of a tray."""
    tray = Tray({}, 0)
    tray.put({}, 0, 1)
    list(tray.drain())
