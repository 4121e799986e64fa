"""Rows to the body of a frame, and back, as they are."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from kafflow.native import Array
from kafflow.net.backlog import Backlog
from kafflow.net.wire import Greeting, Head, Layout, WireError

_FRAME_BYTES = 1 << 19


class Packer:
    """Makes the bodies of a sender's frames. It may add `columns` of its own to the backlog."""

    columns: ClassVar[list[tuple[np.dtype[Any], int]]] = []

    def __init__(self, backlog: Backlog, layout: Layout, greeting: Greeting) -> None:
        self._backlog = backlog
        fitting = _FRAME_BYTES // (layout.row_bytes or 1)
        self.most_rows = max(min(fitting, backlog.capacity // 4), 1)

    def compile(self) -> None:
        """Compile what it uses."""

    def pack(self, start: int, pressing: bool) -> tuple[int, int, list[Any]]:
        """The count, flags and parts of a frame from this row on.

        Unless that is `pressing`, the count may be 0, to let more rows gather.
        """
        backlog = self._backlog
        place = start % backlog.capacity
        count = min(backlog.last - start, backlog.capacity - place, self.most_rows)
        return count, 0, [rows[place : place + count] for rows in backlog.columns]

    def skip(self, stop: int) -> None:
        """The receiver has the rows up to `stop` already."""

    def diverged(self, start: int) -> None:
        """The receiver could not unpack the frame that began with this row."""

    def figures(self) -> dict[str, float | int | str]:
        """What it has to report."""
        return {}

    def snapshot(self) -> dict[str, Array]:
        """What it remembers."""
        return {}

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Carry on from a snapshot."""


class Unpacker:
    """Reads the bodies of one sender's frames. If it `remembers`, each depends on the last."""

    remembers: ClassVar[bool] = False

    def __init__(self, layout: Layout, greeting: Greeting) -> None:
        self._columns, self._row_bytes = layout.columns(), layout.row_bytes

    def compile(self) -> None:
        """Compile what it uses."""

    def unpack(self, head: Head, body: memoryview) -> list[Array] | None:
        """The columns, or None if they did not come out as the sender meant."""
        if len(body) != head.rows * self._row_bytes:
            raise WireError(f"it has {len(body):,} bytes for {head.rows:,} rows")
        columns, start = [], 0
        for dtype, width in self._columns:
            columns.append(np.ndarray((head.rows, width), dtype, body, start))
            start += columns[-1].nbytes
        return columns

    def reset(self) -> None:
        """Be as new."""

    def snapshot(self) -> bytes:
        """What it remembers. The length is the same for all of its kind."""
        return b""

    def restore(self, saved: bytes) -> None:
        """Carry on from a snapshot."""
