"""The inverse of a positive definite matrix that gains and loses rows."""

import math
from collections.abc import Mapping

import numpy as np

from kafflow.native.compiler import compiled, inlined
from kafflow.native.folds import total
from kafflow.native.memory import Array, aligned_zeros
from kafflow.native.rows import padded_dot, padded_length
from kafflow.native.structs import Remembered, Struct
from kafflow.native.triangles import (
    BLOCK_BITS,
    fetch_next_four,
    packed_zeros,
    row_length,
    row_start,
)
from kafflow.native.vectors import NARROW, Vector, fma, lanes, load, prefetch, splice, store, zeros

_FETCH_AHEAD = 512
Four = tuple[Vector, Vector, Vector, Vector]


class InverseFactor(Struct):
    """Holds K⁻¹ as WᵀW, where W is the inverse of K's Cholesky factor.

    Updating K⁻¹ itself loses as many digits as K's condition number has, which on kernel matrices
    is often all of them. The factor loses half as many, and stays positive definite.

    Callers index by slot, and fill a freed slot with the last one. W is triangular only in order of
    arrival, so `slots` maps that order to the callers'. `diagonal` is that of K⁻¹, by slot.
    """

    packed: Remembered[Array]
    slots: Remembered[Array]
    diagonal: Remembered[Array]
    size: Remembered[int]
    work: Array

    def __init__(self, capacity: int) -> None:
        length = padded_length(capacity + 1)
        self.packed = packed_zeros(capacity)
        self.slots = aligned_zeros(capacity, np.uint64)
        self.diagonal, self.work = aligned_zeros(length), aligned_zeros((6, length))

    def limits(self) -> Mapping[str, int]:
        """One row is always free between samples."""
        return dict.fromkeys(("slots", "size"), len(self.slots) - 1)

    @inlined
    def solve(self, b: Array, solution: Array) -> float:
        """Set solution = K⁻¹b, and return bᵀK⁻¹b."""
        return self.solve_two(b, solution, None, solution)[0]

    @compiled
    def solve_two(
        self, b: Array, solution: Array, other_b: Array | None, other_solution: Array
    ) -> tuple[float, float]:
        """`solve` for two columns, with the same results, while W is fetched only once."""
        matrix, slots, size = self.packed, self.slots, self.size
        ordered, whitened, sums, other_ordered, other_whitened, other_sums = (
            self.work[0], self.work[1], self.work[2], self.work[3], self.work[4], self.work[5]
        )  # fmt: skip
        zero = zeros(matrix, NARROW)
        _prepare(b, slots, size, ordered, whitened, sums)
        if other_b is not None:
            _prepare(other_b, slots, size, other_ordered, other_whitened, other_sums)
        # Four rows serve both W and Wᵀ while they are in the nearest cache.
        for i in range(0, size, 4):
            start, length = row_start(i), row_length(i)
            first = second = zero, zero, zero, zero
            for j in range(0, i + 4, lanes(zero)):
                rows = _load_four(matrix, start + j, length)
                first = _accumulate(rows, load(ordered, j, zero), first)
                if other_b is not None:
                    second = _accumulate(rows, load(other_ordered, j, zero), second)
            weights = other_weights = _store_totals(first, whitened, i)
            if other_b is not None:
                other_weights = _store_totals(second, other_whitened, i)
            for j in range(0, i + 4, lanes(zero)):
                fetch_next_four(matrix, start, length, j)
                rows = _load_four(matrix, start + j, length)
                _add_weighted(rows, weights, sums, j)
                if other_b is not None:
                    _add_weighted(rows, other_weights, other_sums, j)
        for i in range(size):
            solution[slots[i]] = sums[i]
        if other_b is None:
            return padded_dot(whitened, whitened, size), 0.0
        for i in range(size):
            other_solution[slots[i]] = other_sums[i]
        return padded_dot(whitened, whitened, size), padded_dot(
            other_whitened, other_whitened, size
        )

    @compiled
    def append(self, solution: Array, residual: float) -> None:
        """Border K with a column b, given K⁻¹b and the corner less bᵀK⁻¹b."""
        matrix, slots, diagonal, size = self.packed, self.slots, self.diagonal, self.size
        start, scale = row_start(size), 1 / math.sqrt(residual)
        for i in range(size):
            matrix[start + i] = -scale * solution[slots[i]]
        for i in range(size):
            diagonal[i] += (scale * solution[i]) ** 2
        matrix[start + size] = scale
        slots[size], diagonal[size] = size, scale**2
        self.size = size + 1

    @compiled
    def remove(self, slot: int) -> None:
        """Strike a slot's row and column from K; the last slot takes its number.

        Rotations gather the slot's column of W into one row, the carry, which is then dropped.
        """
        matrix, slots, carry, last = self.packed, self.slots, self.work[0], self.size - 1
        zero = zeros(matrix, BLOCK_BITS)
        struck = 0
        while struck < last and slots[struck] != slot:
            struck += 1
        carry[:] = 0
        for j in range(struck):
            carry[j] = matrix[row_start(struck) + struck] * matrix[row_start(struck) + j]
        entries, norms, square = self.work[1], self.work[2], 0.0
        for i in range(struck, last + 1):
            entries[i] = matrix[row_start(i) + struck]
            square += entries[i] ** 2
            norms[i] = math.sqrt(square)
        gap = struck & -lanes(zero)
        for i in range(struck, last):
            source, target = row_start(i + 1), row_start(i)
            entry, scale = entries[i + 1], 1 / (norms[i] * norms[i + 1])
            rotation = norms[i] ** 2 * scale, entry * scale, entry
            for j in range(0, gap, lanes(zero)):
                _rotate(load(matrix, source + j, zero), rotation, carry, j, matrix, target)
            # From the struck column on, entries move one place to the left.
            row, end = load(matrix, source + gap + 1, zero), i & -lanes(zero)
            row = splice(load(matrix, source + gap, zero), row, struck - gap)
            for j in range(gap, end, lanes(zero)):
                _rotate(row, rotation, carry, j, matrix, target)
                row = load(matrix, source + j + lanes(zero) + 1, zero)
            _rotate(splice(row, zero, i + 1 - end), rotation, carry, end, matrix, target)
            slots[i] = slots[i + 1]
        matrix[row_start(last) : row_start(last) + row_length(last)] = 0
        for i in range(last):
            self.diagonal[slots[i]] -= carry[i] ** 2 / square
            if slots[i] == last:
                slots[i] = slot
        self.diagonal[slot] = self.diagonal[last]
        self.size = last


@inlined
def _prepare(
    b: Array, slots: Array, size: int, ordered: Array, whitened: Array, sums: Array
) -> None:
    zero = zeros(b, NARROW)
    for i in range(size):
        ordered[i] = b[slots[i]]
    for j in range(0, len(sums), lanes(zero)):
        store(sums, j, zero)
        store(whitened, j, zero)


@inlined
def _load_four(matrix: Array, at: int, length: int) -> Four:
    like = zeros(matrix, NARROW)
    first, second = load(matrix, at, like), load(matrix, at + length, like)
    return first, second, load(matrix, at + 2 * length, like), load(matrix, at + 3 * length, like)


@inlined
def _accumulate(rows: Four, column: Vector, sums: Four) -> Four:
    first, second = fma(rows[0], column, sums[0]), fma(rows[1], column, sums[1])
    return first, second, fma(rows[2], column, sums[2]), fma(rows[3], column, sums[3])


@inlined
def _store_totals(sums: Four, target: Array, i: int) -> Four:
    totals = total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])
    for k in range(4):
        target[np.uint64(i + k)] = totals[k]
    return totals


@inlined
def _add_weighted(rows: Four, weights: Four, target: Array, j: int) -> None:
    part = fma(rows[1], weights[1], fma(rows[0], weights[0], load(target, j, rows[0])))
    store(target, j, fma(rows[3], weights[3], fma(rows[2], weights[2], part)))


@inlined
def _rotate(
    row: Vector,
    rotation: tuple[float, float, float],
    carry: Array,
    column: int,
    matrix: Array,
    target: int,
) -> None:
    """The carry is kept times its norm, which saves a multiplication."""
    cosine, scaled_sine, entry = rotation
    prefetch(matrix, target + column + _FETCH_AHEAD)
    carried = load(carry, column, row)
    store(matrix, target + column, fma(cosine, row, -scaled_sine * carried))
    store(carry, column, fma(entry, row, carried))
