"""The recent past of a stream, with its gaps bridged."""

import math
from collections.abc import Mapping

from numpy.typing import DTypeLike

from kafflow.graph.block import Report, State
from kafflow.native import Array, Remembered, Struct, StructList, Window, aligned_zeros, inlined


class History(Struct):
    """The latest `length` rows of `width` numbers, newest first, and zero before the start.

    NaN and infinity are stored as the number before them, so that one bad sample spoils one output
    and not a window's worth. Each row is stored twice, so that the window is always contiguous.
    """

    rows: Remembered[Array]
    newest: Remembered[int]
    gaps: Remembered[int]

    def __init__(self, length: int, width: int, dtype: DTypeLike) -> None:
        self.rows = aligned_zeros((2 * length, width), dtype)

    def limits(self) -> Mapping[str, int]:
        """The window starts in the first copy."""
        return {"newest": len(self.rows) // 2 - 1}

    @inlined
    def push(self, row: Array) -> bool:
        """Add a row, and return whether it was finite."""
        rows, previous, length = self.rows, self.newest, len(self.rows) // 2
        newest = self.newest = (previous if previous else length) - 1
        finite = True
        for i in range(len(row)):
            value = row[i]
            if not math.isfinite(value):
                value, finite = rows[previous, i], False
            rows[newest, i] = rows[newest + length, i] = value
        self.gaps += not finite
        return finite


def gap_report(gaps: int) -> Report:
    """The note for a block that has bridged gaps."""
    note = f"{gaps:,} samples were NaN or infinite; later outputs used the value before each"
    return Report(notes=[note] if gaps else [])


class ChannelFilter(State):
    """The state of a block that filters each channel, or each part of a complex one, alone."""

    input: Window
    output: Window
    histories: StructList[History]

    def __init__(self, source: Window, sink: Window, length: int) -> None:
        self.input, self.output = source.real(), sink.real()
        width, dtype = source.samples.shape[1], source.samples.dtype
        self.histories = StructList(History(length, 1, dtype) for _ in range(width))

    def report(self) -> Report:
        """A note on gaps."""
        return gap_report(sum(history.gaps for history in self.histories))
