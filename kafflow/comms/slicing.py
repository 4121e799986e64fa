"""Finds the nearest of some points of the plane, in compiled code and in float32."""

import numpy as np

from kafflow.comms.alphabet import Alphabet
from kafflow.native import Array, Remembered, Struct, aligned_zeros, inlined
from kafflow.native.folds import greatest, tag_of, tagged
from kafflow.native.rows import index_mask, padded_length
from kafflow.native.vectors import (
    NARROW,
    fma,
    greater,
    lanes,
    load,
    zeros,
)

_FARTHEST = 16.0


class Points(Struct):
    """Points of the plane, as a row of real parts and a row of imaginary ones."""

    table: Remembered[Array]
    count: int
    mask: int

    def __init__(self, points: Array) -> None:
        self.table = aligned_zeros((2, padded_length(len(points), np.float32)), np.float32)
        self.count, self.mask = len(points), index_mask(self.table.shape[1])
        self.set(points)

    def set(self, points: Array) -> None:
        """Move the points. The padding repeats them, and loses every tie."""
        self.table[:] = [
            np.resize(part, self.table.shape[1]) for part in (points.real, points.imag)
        ]

    @inlined
    def nearest(self, real: float, imaginary: float) -> int:
        """The index of the nearest point."""
        table = self.table
        best = zeros(table, NARROW) - 2.0**120
        for i in range(0, self.count, lanes(best)):
            across, up = (
                load(table, i, best) - real,
                load(table, table.shape[1] + i, best) - imaginary,
            )
            best = greater(tagged(fma(across, across, fma(up, up, 1e-20)) * -1, i, self.mask), best)
        return min(int(tag_of(greatest(best), self.mask)), self.count - 1)

    @inlined
    def gap(self, index: int, real: float, imaginary: float) -> tuple[float, float]:
        """A point less a number, as two parts."""
        at = np.uint64(index)
        return self.table[0, at] - real, self.table[1, at] - imaginary


class Slicer(Struct):
    """Finds the nearest symbol to a value in the alphabet's own units."""

    points: Points
    center: Array
    scale: float

    def __init__(self, alphabet: Alphabet) -> None:
        self.points, self.scale = Points(alphabet.points), 1 / alphabet.scale
        self.center = np.array([alphabet.center.real, alphabet.center.imag])

    @inlined
    def index(self, real: float, imaginary: float) -> int:
        """The symbol's index. Far out, float32 could no longer tell the distances apart."""
        across, up = (real - self.center[0]) * self.scale, (imaginary - self.center[1]) * self.scale
        shrink = _FARTHEST / max(abs(across), abs(up), _FARTHEST)
        return self.points.nearest(shrink * across, shrink * up)
