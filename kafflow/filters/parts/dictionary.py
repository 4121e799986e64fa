"""The centres of a kernel filter."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from kafflow.kernels.base import Kernel
from kafflow.kernels.parts.measuring import Operands, WithItself
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.native.rows import dot, index_mask, padded_argmin, padded_length
from kafflow.native.vectors import WIDE, fma, lanes, load, store, zeros


class Dictionary(Struct):
    """Up to `capacity` centres in numbered slots, and their kernel values with the latest input.

    Centres are stored as (tile, input, lane), so that one pass through memory compares an input
    with a whole vector of them at a time. A free slot holds infinity: it is then never the nearest,
    and its kernel value is 0, with no test in the inner loops.
    """

    kernel: Entry
    radial: bool
    direct: bool
    point: Array
    mask: int
    tiles: Remembered[Array]
    norms: Remembered[Array]
    arrivals: Remembered[Array]
    size: Remembered[int]
    admitted: Remembered[int]
    distances: Array
    products: Array
    row: Array
    norm: float
    backwards: bool

    def __init__(
        self, kernel: Kernel, inputs: int, budget: int, dtype: DTypeLike, rows: int = 1
    ) -> None:
        # One more slot holds a newcomer while it competes for a place.
        length, width = padded_length(budget + 1, dtype), padded_length(1, dtype)
        self._budget = budget
        self.tiles = aligned_zeros((length // width, inputs, width), dtype)
        self.tiles[...] = math.inf
        self.norms, self.distances, self.products = aligned_zeros((3, length), dtype)
        self.rows = aligned_zeros(rows * length, dtype)
        self.row = self.rows[:length]
        self.arrivals = aligned_zeros(length, np.int64)
        self.radial, self.mask = kernel.radial, index_mask(length)
        self.norm = 1.0
        self.direct, self.point = kernel.direct, aligned_zeros(inputs, dtype)
        if kernel.direct:
            operands = Operands(self.tiles, self.point, self.row)
            self.kernel = Entry(WithItself(operands, kernel.comparison(operands)).fill)
        else:
            self.kernel = kernel.entry(self.distances if kernel.radial else self.products, self.row)

    def limits(self) -> Mapping[str, int]:
        """The size indexes every array."""
        return {"size": self._budget}

    def oldest_first(self) -> Array:
        """The slots in use, in order of arrival."""
        return np.argsort(self.arrivals[: self.size])

    def centers(self) -> Array:
        """The centres, oldest first, as (centres, inputs)."""
        return np.concatenate(self.tiles.transpose(0, 2, 1))[self.oldest_first()]

    def fill(self, centers: Array) -> None:
        """Give an empty dictionary of a radial kernel its centres. Inputs that they lack are 0."""
        tile, lane = np.divmod(np.arange(len(centers)), self.tiles.shape[2])
        self.tiles[tile, :, lane] = np.pad(
            centers, ((0, 0), (0, self.tiles.shape[1] - centers.shape[1]))
        )
        self.norms[: len(centers)], self.arrivals[: len(centers)] = 1, np.arange(len(centers))
        self.size = self.admitted = len(centers)

    @compiled
    def compare(self, x: Array) -> None:
        """Set `row` to κ(centre, x) for each slot, and `norm` to κ(x, x)."""
        self._measure_distances(x)
        if self.radial:
            self.kernel.call(self.size)
        else:
            self._compare_by_products(x)

    @inlined
    def _measure_distances(self, x: Array) -> None:
        tiles, distances, zero = self.tiles, self.distances, zeros(self.tiles, WIDE)
        width = lanes(zero)
        stride, count = len(x) * width, (self.size + width - 1) // width
        # Two tiles at a time keep the processor's multipliers busy. Reversing the direction at
        # each sample starts on the tiles that are still in the nearest cache.
        pair, step = (count // 2 - 1, -1) if self.backwards else (0, 1)
        self.backwards = not self.backwards
        for _ in range(count // 2):
            first = second = zero
            at = 2 * pair * stride
            for value in x:
                gap = value - load(tiles, at, zero)
                first = fma(gap, gap, first)
                gap = value - load(tiles, at + stride, zero)
                second = fma(gap, gap, second)
                at += width
            store(distances, 2 * pair * width, first)
            store(distances, (2 * pair + 1) * width, second)
            pair += step
        if count % 2:
            first, at = zero, (count - 1) * stride
            for value in x:
                gap = value - load(tiles, at, zero)
                first = fma(gap, gap, first)
                at += width
            store(distances, (count - 1) * width, first)

    @compiled
    def _compare_by_products(self, x: Array) -> None:
        tiles, products, size, zero = self.tiles, self.products, self.size, zeros(self.tiles, WIDE)
        # A direct kernel needs no products, but the input itself.
        for k in range(len(x) if self.direct else 0):
            self.point[k] = x[k]
        for start in range(0, 0 if self.direct else size, lanes(zero)):
            sums = zero
            for k in range(len(x)):
                sums = fma(x[k], load(tiles, start * len(x) + k * lanes(zero), zero), sums)
            store(products, start, sums)
        products[size] = dot(x, x)
        self.kernel.call(size + 1)
        self.norm = self.row[size]
        self.row[size : (size | (lanes(zero) - 1)) + 1] = 0

    @compiled
    def squared_distance(self, slot: int, x: Array) -> float:
        """‖centre - x‖², for one slot."""
        tiles, width, square = self.tiles, lanes(zeros(self.tiles, WIDE)), 0.0
        for k in range(len(x)):
            square += (tiles[slot // width, k, slot % width] - x[k]) ** 2
        return square

    @compiled
    def nearest(self) -> int:
        """The slot of the centre nearest to the latest input."""
        return padded_argmin(self.distances, self.size, self.mask)

    @compiled
    def most_coherent(self) -> int:
        """The slot of the centre that is most nearly parallel to the latest input."""
        best, highest = 0, 0.0
        for slot in range(self.size):
            if self.squared_coherence(slot) > highest:
                best, highest = slot, self.squared_coherence(slot)
        return best

    @inlined
    def squared_coherence(self, slot: int) -> float:
        """The squared cosine, in feature space, between a centre and the latest input."""
        return float(self.row[slot] / self.norms[slot] * (self.row[slot] / self.norm))

    @inlined
    def get(self, slot: int, center: Array) -> None:
        """Copy a centre out."""
        tiles, width = self.tiles, lanes(zeros(self.tiles, WIDE))
        for k in range(len(center)):
            center[k] = tiles[slot // width, k, slot % width]

    @inlined
    def put(self, slot: int, x: Array) -> None:
        """Make the latest input a centre, in the first free slot or in place of another."""
        tiles, width = self.tiles, lanes(zeros(self.tiles, WIDE))
        for k in range(len(x)):
            tiles[slot // width, k, slot % width] = x[k]
        self.row[slot] = self.norms[slot] = self.norm
        self.arrivals[slot] = self.admitted
        self.admitted += 1
        self.size = max(self.size, slot + 1)

    @compiled
    def remove(self, slot: int) -> None:
        """Drop a centre, and move the last one into its slot."""
        tiles, width, last = self.tiles, lanes(zeros(self.tiles, WIDE)), self.size - 1
        for k in range(tiles.shape[1]):
            tiles[slot // width, k, slot % width] = tiles[last // width, k, last % width]
            tiles[last // width, k, last % width] = math.inf
        remove_entry(self.norms, slot, last)
        remove_entry(self.arrivals, slot, last)
        remove_entry(self.row, slot, last)
        self.size = last


@inlined
def remove_entry(values: Array, slot: int, last: int) -> None:
    """Follow `Dictionary.remove` in a row that has an entry for each slot."""
    values[slot] = values[last]
    values[last] = 0
