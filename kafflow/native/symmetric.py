"""Symmetric matrices for the recursive least-squares family."""

from kafflow.native.compiler import compiled, inlined, interpreted
from kafflow.native.folds import total
from kafflow.native.memory import Array, aligned_zeros
from kafflow.native.rows import padded_length
from kafflow.native.structs import Remembered, Struct
from kafflow.native.triangles import BLOCK, fetch_next_four, packed_zeros, row_length, row_start
from kafflow.native.vectors import NARROW, Vector, fma, lanes, load, store, zeros


class Symmetric(Struct):
    """A float64 matrix that stores its lower half, and both halves of its diagonal blocks."""

    packed: Remembered[Array]

    def __init__(self, capacity: int) -> None:
        self.packed = packed_zeros(capacity)

    def fill_diagonal(self, value: float, count: int) -> None:
        """Set the first `count` diagonal entries, from Python."""
        for i in range(count):
            self.packed[interpreted(row_start)(i) + i] = value

    @inlined
    def get(self, i: int, j: int) -> float:
        """One entry."""
        return float(self.packed[row_start(max(i, j)) + min(i, j)])

    @inlined
    def put(self, i: int, j: int, value: float) -> None:
        """Set one entry and its mirror image."""
        row, column = max(i, j), min(i, j)
        self.packed[row_start(row) + column] = value
        if row < row_length(column):
            self.packed[row_start(column) + row] = value

    @compiled
    def put_row(self, row: int, values: Array, first: int) -> None:
        """Set a row to `values`, from column `first` to the diagonal."""
        packed, start, block = self.packed, row_start(row), row & -BLOCK
        for column in range(first, block):
            packed[start + column] = values[column - first]
        for column in range(max(first, block), row + 1):
            self.put(row, column, values[column - first])

    @compiled
    def remove(self, index: int, last: int) -> None:
        """Drop a row and column, and move the last ones into their place."""
        packed = self.packed
        if index != last:
            moved = packed[row_start(last) :]
            moved[index] = moved[last]
            self.put_row(index, moved, 0)
            for row in range(index + 1, min(row_length(index), last)):
                self.put(row, index, moved[row])
            for row in range(row_length(index), last):
                packed[row_start(row) + index] = moved[row]
        packed[row_start(last) : row_start(last) + row_length(last)] = 0
        for row in range(last & -BLOCK, last):
            packed[row_start(row) + last] = 0


class Covariance(Struct):
    """A symmetric matrix whose rank-one update waits for the next product.

    These matrices outgrow the fast caches, so the time goes in fetching them. Fusing one sample's
    update with the next sample's product fetches half the matrix, once. The true matrix is
    `stored - outer(pending, pending)`. All rows passed in are padded, and zero beyond `size`.
    """

    stored: Symmetric
    pending: Remembered[Array]

    def __init__(self, capacity: int) -> None:
        self.stored = Symmetric(capacity)
        self.pending = aligned_zeros(padded_length(capacity))

    @inlined
    def subtract_outer(self, vector: Array, factor: float, size: int) -> None:
        """Subtract the outer product of `factor * vector`. At most one between products."""
        pending, like = self.pending, zeros(vector, NARROW)
        for i in range(0, size, lanes(like)):
            store(pending, i, factor * load(vector, i, like))

    @inlined
    def diagonal(self, index: int) -> float:
        """One diagonal entry of the true matrix."""
        return self.stored.get(index, index) - float(self.pending[index]) ** 2

    @inlined
    def remove(self, index: int, last: int) -> None:
        """Drop a variable, and move the last one into its place."""
        self.stored.remove(index, last)
        self.pending[index] = self.pending[last]
        self.pending[last] = 0

    @inlined
    def multiply(self, x: Array, product: Array, size: int) -> None:
        """product = matrix @ x."""
        _sweep(self, x, product, size, None, None, 0.0)

    @inlined
    def fade_and_multiply(
        self, x: Array, product: Array, size: int, fade: Array, prior: Array | None, weight: float
    ) -> None:
        """matrix = outer(fade, fade) * matrix + weight * prior (packed), and then `multiply`."""
        _sweep(self, x, product, size, fade, prior, weight)


@inlined
def _four(values: Array | None, i: int) -> tuple[float, float, float, float]:
    if values is None:
        return 1.0, 1.0, 1.0, 1.0
    return values[i], values[i + 1], values[i + 2], values[i + 3]


@inlined
def _faded(
    entries: Vector,
    at: int,
    factors: Vector,
    fade: Array | None,
    prior: Array | None,
    weight: float,
) -> Vector:
    if fade is not None:
        entries = entries * factors
    if prior is not None:
        entries = fma(weight, load(prior, at, entries), entries)
    return entries


@compiled
def _sweep(
    covariance: Covariance,
    x: Array,
    product: Array,
    size: int,
    fade: Array | None,
    prior: Array | None,
    weight: float,
) -> None:
    matrix, pending = covariance.stored.packed, covariance.pending
    zero = zeros(matrix, NARROW)
    for j in range(0, row_length(size), lanes(zero)):
        store(product, j, zero)
    # Four rows at a time share their loads of `x` and their store to `product`.
    for i in range(0, size, 4):
        start, length = row_start(i), row_length(i)
        x0, x1, x2, x3 = _four(x, i)
        p0, p1, p2, p3 = _four(pending, i)
        f0, f1, f2, f3 = _four(fade, i)
        sum0 = sum1 = sum2 = sum3 = zero
        for j in range(0, length, lanes(zero)):
            fetch_next_four(matrix, start, length, j)
            if prior is not None:
                fetch_next_four(prior, start, length, j)
            at0, at1 = start + j, start + j + length
            at2, at3 = at0 + 2 * length, at1 + 2 * length
            p, f = load(pending, j, zero), zero if fade is None else load(fade, j, zero)
            row0 = _faded(fma(-p0, p, load(matrix, at0, zero)), at0, f0 * f, fade, prior, weight)
            row1 = _faded(fma(-p1, p, load(matrix, at1, zero)), at1, f1 * f, fade, prior, weight)
            row2 = _faded(fma(-p2, p, load(matrix, at2, zero)), at2, f2 * f, fade, prior, weight)
            row3 = _faded(fma(-p3, p, load(matrix, at3, zero)), at3, f3 * f, fade, prior, weight)
            column = load(x, j, zero)
            store(matrix, at0, row0)
            store(matrix, at1, row1)
            store(matrix, at2, row2)
            store(matrix, at3, row3)
            sum0, sum1 = fma(row0, column, sum0), fma(row1, column, sum1)
            sum2, sum3 = fma(row2, column, sum2), fma(row3, column, sum3)
            if j < length - BLOCK:
                mirrored = fma(row0, x0, fma(row1, x1, load(product, j, zero)))
                store(product, j, fma(row2, x2, fma(row3, x3, mirrored)))
        product[i], product[i + 1] = total(sum0), total(sum1)
        product[i + 2], product[i + 3] = total(sum2), total(sum3)
    for j in range(0, size, lanes(zero)):
        store(pending, j, zero)
