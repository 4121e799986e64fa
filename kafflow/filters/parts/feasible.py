"""The functions that a projection filter may choose from."""

import math

import numpy as np

from kafflow.errors import UsageError
from kafflow.filters.parts.kernel_sum import KernelSum, scale_row
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled, dot, padded_dot

_WORST_CONDITION = 1e12


class FeasibleSet(Struct):
    """The f with ‖f‖ ≤ radius that take given values at given points, one f for each target.

    The points are f's first `fixed` centres, and `rows` holds their kernel values with all centres.
    `least` weighs them into the feasible f of least norm. With `values`, f at each centre, ‖f‖² is
    one inner product; and its rounding errors leave with the centres, so they cannot build up.
    """

    bounded: bool
    squared_radius: float
    fixed: int
    wanted: Array
    inverse: Array
    least: Array
    rows: Remembered[Array]
    values: Remembered[Array]
    misses: Array

    def __init__(self, f: KernelSum, radius: float | None, gram: Array, wanted: Array) -> None:
        self.bounded = radius is not None
        self.squared_radius = radius * radius if radius else math.inf
        self.fixed, self.wanted = len(gram), np.ascontiguousarray(wanted.T)
        if self.fixed and np.linalg.cond(gram) > _WORST_CONDITION:
            raise UsageError("the constraints' points are too alike for the kernel to tell apart")
        self.inverse = np.ascontiguousarray(np.linalg.inv(gram))
        self.least, self.misses = self.wanted @ self.inverse, aligned_zeros(self.fixed)
        needed = (self.least * self.wanted).sum(axis=1).max()
        if needed > self.squared_radius:
            raise UsageError(f"radius must be at least {needed**0.5:.4g} to meet the constraints")
        self.rows = aligned_zeros((self.fixed, f.coefficients.shape[1]), f.coefficients.dtype)
        self.values = aligned_zeros(f.coefficients.shape, f.coefficients.dtype)
        self.rows[:, : self.fixed], self.values[:, : self.fixed] = gram, self.wanted

    def measure(self, f: KernelSum, gram: Array) -> None:
        """Catch up with an f that was given its centres, from their Gram matrix."""
        self.rows[:, : len(gram)] = gram[: self.fixed]
        self.values[:, : len(gram)] = f.coefficients[:, : len(gram)] @ gram

    @compiled
    def exchange(self, f: KernelSum, slot: int, x: Array, row: Array, changed_slot: int) -> None:
        """Put `x`, whose kernel values are `row`, in `slot` of `f`.

        `f.errors` holds the changes that the eviction makes to the weights in `changed_slot`.
        """
        dictionary, norm = f.dictionary, f.dictionary.norm
        if self.bounded and slot < dictionary.size:
            dictionary.get(changed_slot, f.point)
            f.expand(f.point, f.errors[:0])
            for i in range(len(self.values)):
                self.note(i, f.errors[i], dictionary.row, dictionary.size)
            dictionary.norm = norm
        f.replace(slot, x)
        for g in range(self.fixed):
            self.rows[g, slot] = row[g]
        for i in range(len(self.values) if self.bounded else 0):
            self.values[i, slot] = padded_dot(f.coefficients[i], row, dictionary.size)

    @inlined
    def note(self, i: int, change: float, row: Array, size: int) -> None:
        """Follow a change in the weight of the centre whose kernel values are `row`."""
        if self.bounded:
            add_scaled(self.values[i], change, row, size)

    @compiled
    def project(self, f: KernelSum, i: int) -> None:
        """Move one target's f to the nearest feasible function."""
        weights, size, misses = f.coefficients[i], f.dictionary.size, self.misses
        for g in range(self.fixed):
            misses[g] = self.wanted[i, g] - padded_dot(weights, self.rows[g], size)
        for g in range(self.fixed):
            change = dot(misses, self.inverse[g])
            weights[g] += change
            self.note(i, change, self.rows[g], size)
        square = padded_dot(weights, self.values[i], size) if self.bounded else 0.0
        if square > self.squared_radius:
            least = dot(self.least[i], self.wanted[i])
            share = math.sqrt((self.squared_radius - least) / (square - least))
            scale_row(weights, share, size)
            scale_row(self.values[i], share, size)
            for g in range(self.fixed):
                weights[g] += (1 - share) * self.least[i, g]
                self.note(i, (1 - share) * self.least[i, g], self.rows[g], size)
