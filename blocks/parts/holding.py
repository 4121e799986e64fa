"""Blocks that study the start of their input before they give any output."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from kafflow.blocks.parts.blas import one_blas_thread
from kafflow.graph.block import State
from kafflow.native import Array, Remembered, Window, aligned_zeros, compiled, inlined
from kafflow.native.rows import copy_values

END = -(2.0**127)
"""The `padding` of such a block. Unlike NaN, it cannot be taken for a missing sample."""

_MOST_SPIKES = 16
_SPIKE = 4


@inlined
def is_sample(value: float) -> bool:
    """Whether a number is neither missing nor padding."""
    return bool(abs(value) < -END)


def cleaned(values: Array) -> Array:
    """The values in double precision, with their mean in place of gaps and of lone spikes."""
    exact, kept = values.astype(np.result_type(values, float)), np.abs(values) < -END
    if np.count_nonzero(kept) > 4 * _MOST_SPIKES:
        sizes = np.abs(np.where(kept, exact - np.median(exact[kept]), 0))
        kept &= sizes <= _SPIKE * np.partition(sizes, -_MOST_SPIKES)[-_MOST_SPIKES]
    return np.where(kept, exact, exact[kept].mean() if kept.any() else 0)


def gap_notes(gaps: int) -> list[str]:
    """The note of a block that has filled samples in."""
    return [f"{gaps:,} values were NaN or infinite, and were taken as the mean"] if gaps else []


class Holding(State):
    """Holds `wanted` rows back for `study`, which runs in Python; then all go through `work`.

    `study` sets `wanted` to the rows that it needs next, or to 0. The rows of a second input, if
    there is one, are held `beside` those of the first.
    """

    lockstep: ClassVar[bool] = False

    input: Window
    beside: Window
    held: Remembered[Array]
    held_beside: Remembered[Array]
    wanted: Remembered[int]
    filled: Remembered[int]
    replayed: Remembered[int]
    ended: Remembered[bool]

    def __init__(self, source: Window, capacity: int, beside: Window | None = None) -> None:
        self._dtype = source.samples.dtype
        self.input = source.real()
        self.beside = beside.real() if beside else Window(0, self.input.samples.dtype)
        self.held, self.held_beside = (
            aligned_zeros((capacity, each.samples.shape[1]), each.samples.dtype)
            for each in (self.input, self.beside)
        )
        self.wanted = capacity

    def limits(self) -> Mapping[str, int]:
        """All count held rows."""
        return dict.fromkeys(("wanted", "filled", "replayed"), len(self.held))

    def rows(self, beside: bool = False) -> Array:
        """The held rows, in the stream's own type."""
        return (self.held_beside if beside else self.held)[: self.filled].view(self._dtype)

    def study(self) -> None:
        """Look at the held rows. There are fewer than `wanted` if the input has `ended`."""
        raise NotImplementedError

    def work(self, rows: Array, beside: Array) -> tuple[int, int]:
        """Fill the outputs from some rows, and return how many were taken and how many made."""
        raise NotImplementedError

    def attend(self) -> bool:
        """Study the rows once they are all there."""
        due = self.wanted > 0 and (self.ended or self.filled >= self.wanted)
        if due:
            with one_blas_thread():
                self.study()
        return due

    @compiled
    def step(self, count: int) -> tuple[int, int]:
        """Hold rows, or work on the held ones, or on new ones."""
        rows, beside, filled = self.input.samples, self.beside.samples, self.filled
        if count and rows[0, 0] == END:
            self.ended = True
        if self.wanted:
            taken = 0 if self.ended else max(min(count, self.wanted - filled), 0)
            copy_values(self.held, filled * rows.shape[1], rows, 0, taken * rows.shape[1])
            width = beside.shape[1]
            copy_values(self.held_beside, filled * width, beside, 0, taken * width)
            self.filled += taken
            return taken, 0
        while self.replayed < filled:
            start = self.replayed
            taken, made = self.work(self.held[start:filled], self.held_beside[start:filled])
            self.replayed += taken
            if made or not taken:
                return 0, made
        return self.work(rows, beside)
