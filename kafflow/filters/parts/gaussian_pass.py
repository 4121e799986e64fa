"""The Gaussian kernel at close to the processor's limit, for the KLMS family."""

import numpy as np

from kafflow.filters.parts.dictionary import Dictionary
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.exponentials import exp2
from kafflow.native.folds import all_above, greatest, greatests, tag_of, tagged, total, totals
from kafflow.native.memory import precision
from kafflow.native.rows import padded_length, section
from kafflow.native.vectors import (
    FOURFOLD,
    NARROW,
    WIDE,
    Vector,
    fma,
    greater,
    joined,
    lane,
    lanes,
    load,
    load_first,
    store,
    zeros,
)

TOGETHER = 4
_FAR = -(2.0**100)
_LARGEST_ERROR = {"float32": 1e-4, "float64": 1e-12}


@inlined
def _shift(x: Array, origin: Array, k: int, shifted: Array, squares: Vector) -> Vector:
    """Measure a vector of x, from k on, from the origin; and add its squares."""
    gap = load_first(x, k, squares, len(x) - k) - load(origin, k, squares)
    store(shifted, k, gap)
    return fma(gap, gap, squares)


@inlined
def _keep_best(keys: Vector, first: Vector, second: Vector, slot: int, mask: int) -> Vector:
    return greater(tagged(greater(first, second), slot, mask), keys)


@inlined
def value_at(rows: Array, slot: int, i: int, together: int) -> float:
    """A slot's entry for input i. Inputs that go together take turns, a vector at a time."""
    run = lanes(zeros(rows, NARROW))
    place = slot + (together - 1) * (slot & -run) + i * run
    return rows[np.uint64(place)]  # type: ignore[no-any-return]


@inlined
def _nearest(rows: Array, tag: int, i: int, together: int) -> int:
    """The tag of input i's best key leaves two slots in question, and their exponents decide."""
    other: int = tag + lanes(zeros(rows, NARROW))
    is_other = value_at(rows, other, i, together) > value_at(rows, tag, i, together)
    # A branch here would be guessed wrong half of the time.
    return tag + (other - tag) * is_other


@inlined
def _exponentiate(rows: Array, count: int) -> None:
    like = zeros(rows, WIDE)
    for j in range(0, count, lanes(like)):
        store(rows, j, exp2(load(rows, j, like)))


class GaussianPass(Struct):
    """Gets each exponent as scale · (‖c‖² - 2cᵀx + ‖x‖²): half the work of scale · ‖c - x‖².

    That sum cancels digits, the more the further c and x lie from the origin. So both are measured
    from the first centre, and an input too far from there is declined, and left to the dictionary.

    Four inputs can go through together, which keeps the multipliers busy. Their results equal those
    of one at a time bit for bit, so it does not matter how samples are grouped into calls.
    """

    scale: float
    reach: float
    rounding: float
    tagging: float
    mask: int
    origin: Remembered[Array]
    tiles: Remembered[Array]
    squares: Remembered[Array]
    shifted: Array
    offsets: Array
    rows: Array
    nearest: Array
    closest: Array

    def __init__(self, dictionary: Dictionary, scale: float) -> None:
        self.rows, self.mask = dictionary.rows, dictionary.mask
        dtype, inputs = self.rows.dtype, dictionary.tiles.shape[1]
        self.tiles = aligned_zeros(dictionary.tiles.shape, dtype)
        self.squares = aligned_zeros(len(dictionary.row), dtype)
        self.squares[:] = _FAR
        self.origin = aligned_zeros(padded_length(inputs, dtype), dtype)
        self.shifted = aligned_zeros((TOGETHER, len(self.origin)), dtype)
        self.offsets, self.closest = aligned_zeros(TOGETHER, dtype), aligned_zeros(1, dtype)
        self.nearest = aligned_zeros(TOGETHER, int)
        self.scale, self.reach = scale, -_LARGEST_ERROR[dtype.name] / precision(dtype)
        # Bounds on relative errors. They are negative, as exponents are.
        self.rounding = -2 * precision(dtype) * (inputs + 4)
        self.tagging = -2 * precision(dtype) * (self.mask + 1)

    @compiled
    def compare(self, size: int, x: Array) -> bool:
        """Fill the dictionary's row and `nearest[0]`, or return False to decline."""
        if not (size and self.scale):
            return False
        tiles, squares, rows, mask = self.tiles, self.squares, self.rows, self.mask
        shifted, zero, wide = self.shifted[0], zeros(tiles, NARROW), zeros(tiles, WIDE)
        sums, run = zero, lanes(zero)
        for k in range(0, len(x), run):
            sums = _shift(x, self.origin, k, shifted, sums)
        offset = self.offsets[0] = total(sums * self.scale)
        if not offset > self.reach:
            return False
        keys = zero + 4 * _FAR
        for j in range(0, size, lanes(wide)):
            exponents = load(squares, j, wide) + offset
            for k in range(len(x)):
                centers = load(tiles, j * len(x) + k * lanes(wide), wide)
                exponents = fma(centers, shifted[k], exponents)
            store(rows, j, exponents)
        for j in range(0, size, 2 * run):
            keys = _keep_best(keys, load(rows, j, zero), load(rows, j + run, zero), j, mask)
        slot = self.nearest[0] = _nearest(rows, tag_of(greatest(keys), mask), 0, 1)
        self.closest[0] = rows[np.uint64(slot)]
        _exponentiate(rows, size)
        return True

    @inlined
    def margin(self, squared_radius: float) -> float:
        """Above 0 if that input has a centre within the radius, below if not, and 0 if in doubt."""
        margin = self.closest[0] - self.scale * squared_radius
        doubt = self.rounding * (2 * self.offsets[0] + self.closest[0])
        return float(margin) if abs(margin) > doubt else 0.0

    @inlined
    def take_four(self, inputs: Array, t: int, column: int) -> bool:
        """Begin on four inputs, from inputs[t, column] down; or return False to decline them."""
        origin, shifted, count = self.origin, self.shifted, self.tiles.shape[1]
        s0 = s1 = s2 = s3 = zeros(origin, NARROW)
        for k in range(0, count, lanes(s0)):
            s0 = _shift(section(inputs, t, column, count), origin, k, shifted[0], s0)
            s1 = _shift(section(inputs, t + 1, column, count), origin, k, shifted[1], s1)
            s2 = _shift(section(inputs, t + 2, column, count), origin, k, shifted[2], s2)
            s3 = _shift(section(inputs, t + 3, column, count), origin, k, shifted[3], s3)
        offsets = totals(joined(s0, s1, s2, s3) * self.scale)
        store(self.offsets, 0, offsets)
        return all_above(offsets, self.reach)  # type: ignore[no-any-return]

    @inlined
    def compare_four(self, size: int, squared_radius: float) -> bool:
        """Find their exponents, and `nearest`. Says whether each is surely within the radius."""
        tiles, squares, rows, mask = self.tiles, self.squares, self.rows, self.mask
        x, offsets, zero = self.shifted, self.offsets, zeros(tiles, NARROW)
        count, run, tile = tiles.shape[1], lanes(zero), lanes(zeros(tiles, WIDE))
        key0 = key1 = key2 = key3 = zero + 4 * _FAR
        for j in range(0, size, 2 * run):
            a, b = load(squares, j, zero), load(squares, j + run, zero)
            a0, b0, a1, b1 = a + offsets[0], b + offsets[0], a + offsets[1], b + offsets[1]
            a2, b2, a3, b3 = a + offsets[2], b + offsets[2], a + offsets[3], b + offsets[3]
            at = (j & -tile) * count + (j & (tile - 1))
            for k in range(count):
                a, b = load(tiles, at + k * tile, zero), load(tiles, at + k * tile + run, zero)
                a0, b0 = fma(a, x[0, k], a0), fma(b, x[0, k], b0)
                a1, b1 = fma(a, x[1, k], a1), fma(b, x[1, k], b1)
                a2, b2 = fma(a, x[2, k], a2), fma(b, x[2, k], b2)
                a3, b3 = fma(a, x[3, k], a3), fma(b, x[3, k], b3)
            store(rows, TOGETHER * j, joined(a0, a1, a2, a3))
            store(rows, TOGETHER * (j + run), joined(b0, b1, b2, b3))
            key0, key1 = _keep_best(key0, a0, b0, j, mask), _keep_best(key1, a1, b1, j, mask)
            key2, key3 = _keep_best(key2, a2, b2, j, mask), _keep_best(key3, a3, b3, j, mask)
        keys, nearest = greatests(joined(key0, key1, key2, key3)), self.nearest
        for i in range(TOGETHER):
            nearest[i] = _nearest(rows, tag_of(lane(keys, i), mask), i, TOGETHER)
        # This is `margin`, for keys: each is twice its exponent, and blurred by its tag.
        edge = 2 * self.scale * squared_radius * (1 + self.rounding + self.tagging)
        bars = fma(load(offsets, 0, keys), 4 * self.rounding, edge)
        return all_above(keys, bars)  # type: ignore[no-any-return]

    @inlined
    def weigh_four(self, size: int, weights: Array) -> Vector:
        """Turn their exponents into kernel values, and give each one's `padded_dot`."""
        rows, zero = self.rows, zeros(weights, NARROW)
        run = lanes(zero)
        _exponentiate(rows, TOGETHER * ((size + run - 1) & -run))
        even = odd = zeros(weights, FOURFOLD)
        for j in range(0, size, 2 * run):
            a, b = load(weights, j, zero), load(weights, j + run, zero)
            even = fma(joined(a, a, a, a), load(rows, TOGETHER * j, even), even)
            odd = fma(joined(b, b, b, b), load(rows, TOGETHER * (j + run), odd), odd)
        return totals(even + odd)

    @inlined
    def put(self, slot: int, x: Array, first: bool) -> None:
        """Follow `Dictionary.put`."""
        tiles, origin, tile = self.tiles, self.origin, lanes(zeros(self.tiles, WIDE))
        square = 0.0
        for k in range(len(x)):
            if first:
                origin[k] = x[k]
            gap = x[k] - origin[k]
            tiles[slot // tile, k, slot % tile] = -2 * self.scale * gap
            square += self.scale * gap * gap
        self.squares[slot] = square
        if not square > 4 * self.reach:
            # Such a centre is too far for its kernel value to count, and its terms might overflow.
            tiles[slot // tile, :, slot % tile] = 0
            self.squares[slot] = _FAR
