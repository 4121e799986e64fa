"""Compares a point with many centres, for kernels that do so themselves."""

import math
from typing import NamedTuple

import numpy as np

from kafflow.native import Array, Struct, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.native.rows import padded_length
from kafflow.native.vectors import WIDE, Vector, lanes, load, store, zeros


class Operands(NamedTuple):
    """Centres as (tile, input, lane), a point, and a padded row for their kernel values."""

    tiles: Array
    point: Array
    row: Array

    @classmethod
    def of(cls, centers: Array) -> Operands:
        """Float64 operands that hold these centres."""
        length, inputs = padded_length(len(centers)), centers.shape[1]
        padded = np.pad(centers, ((0, length - len(centers)), (0, 0)))
        tiles = padded.reshape(-1, padded_length(1), inputs).transpose(0, 2, 1)
        return cls(np.ascontiguousarray(tiles), aligned_zeros(inputs), aligned_zeros(length))


class Comparison(Struct):
    """`fill(count)` sets the row for the first centres. The rest of their last tile is spoilt."""

    tiles: Array
    point: Array
    row: Array

    def __init__(self, operands: Operands) -> None:
        self.tiles, self.point, self.row = operands


class Measure(Struct):
    """One input's term in a sum over all inputs."""

    def term(self, index: int, value: float, centers: Vector) -> Vector:
        """The term of an input's value and those of some centres."""
        raise NotImplementedError


class SquaredGap(Measure):
    """Adds up to a squared distance, with each input in its own unit."""

    factors: Array

    def __init__(self, units: Array) -> None:
        self.factors = 1 / np.asarray(units, np.float64)

    @inlined
    def term(self, index: int, value: float, centers: Vector) -> Vector:
        """((value - centre) / unit)²."""
        gap = (value - centers) * self.factors[index]
        return gap * gap


class Multiple(Measure):
    """Adds up to an inner product."""

    @inlined
    def term(self, index: int, value: float, centers: Vector) -> Vector:
        """value · centre."""
        return value * centers


class Measuring(Comparison):
    """Sums a measure into the row, and then calls what maps those sums to kernel values."""

    measure: Measure
    mapping: Entry

    def __init__(self, operands: Operands, measure: Measure, mapping: Entry) -> None:
        super().__init__(operands)
        self.measure, self.mapping = measure, mapping

    @compiled
    def fill(self, count: int) -> None:
        """Compare the point with the first `count` centres."""
        tiles, point, measure, zero = self.tiles, self.point, self.measure, zeros(self.row, WIDE)
        for start in range(0, count, lanes(zero)):
            sums = zero
            for k in range(len(point)):
                centers = load(tiles, start * len(point) + k * lanes(zero), zero)
                sums += measure.term(k, point[k], centers)
            store(self.row, start, sums)
        self.mapping.call(count)


class WithItself(Comparison):
    """Lends the point the last of `count` slots, which is free, so that the row ends in κ(x, x)."""

    comparison: Entry

    def __init__(self, operands: Operands, comparison: Entry) -> None:
        super().__init__(operands)
        self.comparison = comparison

    @compiled
    def fill(self, count: int) -> None:
        """Compare the point with `count` - 1 centres, and with itself."""
        tile, lane = divmod(count - 1, self.tiles.shape[2])
        for k in range(len(self.point)):
            self.tiles[tile, k, lane] = self.point[k]
        self.comparison.call(count)
        for k in range(len(self.point)):
            self.tiles[tile, k, lane] = math.inf
