"""A receiver's delay lines and taps. They work in float32; a complex number is two real ones."""

from collections.abc import Mapping

import numpy as np

from kafflow.native import Array, Remembered, Struct, aligned_zeros, inlined
from kafflow.native.rows import copy_values, padded_length
from kafflow.native.vectors import (
    DOUBLE,
    Vector,
    fma,
    lanes,
    load,
    load_first,
    store,
    zeros,
)

BATCH = 8

Sums = tuple[Vector, Vector]
"""Partial sums of an estimate's real and imaginary parts."""


def real_columns(values: Array) -> Array:
    """A row for each sample, in which a complex number is its real and imaginary parts."""
    table = np.ascontiguousarray(values).reshape(len(values), -1)
    return table.view(table.real.dtype)


class Line(Struct):
    """A delay line in one piece: at least `keep` values, oldest first, and then `end`."""

    values: Remembered[Array]
    end: Remembered[int]
    keep: int

    def __init__(self, keep: int, room: int = 256) -> None:
        self.values = aligned_zeros(2 * keep + room + 1, np.float32)
        self.end = self.keep = keep

    def limits(self) -> Mapping[str, int]:
        """The end is an index."""
        return {"end": len(self.values)}

    def consistent(self) -> bool:
        """The past is always there."""
        return self.end >= self.keep

    @inlined
    def extend(self, count: int) -> int:
        """Add up to `room` places, for the caller to fill. Returns the first."""
        if self.end + count > len(self.values):
            copy_values(self.values, 0, self.values, self.end - self.keep, self.keep)
            self.end = self.keep
        self.end += count
        return self.end - count

    @inlined
    def push(self, real: float, imaginary: float, parts: int) -> None:
        """Add a number of one part or of two."""
        at = np.uint64(self.extend(parts))
        self.values[at] = real
        if parts == 2:
            self.values[at + np.uint64(1)] = imaginary


class Taps(Struct):
    """Weights for the first `length` of some real inputs, with a row for each part of the output.

    On complex inputs, that is a widely linear filter. Its steps are a `share` of `step_size`.
    """

    weights: Remembered[Array]
    length: Remembered[int]
    step_size: float
    share: Remembered[float]
    complex: bool

    def __init__(self, capacity: int, is_complex: bool, step_size: float) -> None:
        self.weights = aligned_zeros((2, padded_length(capacity, np.float32)), np.float32)
        self._capacity, self.complex, self.step_size = capacity, is_complex, step_size

    def limits(self) -> Mapping[str, int]:
        """The length indexes the weights and the inputs."""
        return {"length": self._capacity}

    def set(self, weights: Array, share: float = 0.0) -> None:
        """Take weights as (inputs, parts of the output)."""
        self.length, self.share = len(weights), share
        self.weights[: weights.shape[1], : len(weights)] = weights.T

    @inlined
    def no_sums(self) -> Sums:
        """What `weigh` starts from."""
        return zeros(self.weights, DOUBLE), zeros(self.weights, DOUBLE)

    @inlined
    def weigh(self, inputs: Array, start: int, sums: Sums) -> Sums:
        """Add the weighted inputs, from `start` on, to the sums."""
        weights, length, (real, imaginary) = self.weights, self.length, sums
        for i in range(0, length, lanes(real)):
            x = load_first(inputs, start + i, real, length - i)
            real = fma(load(weights, i, x), x, real)
            if self.complex:
                imaginary = fma(load(weights, weights.shape[1] + i, x), x, imaginary)
        return real, imaginary

    @inlined
    def descend(self, inputs: Array, start: int, real: float, imaginary: float) -> None:
        """The LMS step, for an error with these two parts."""
        weights, length, is_complex = self.weights, self.length, self.complex
        like, second = zeros(weights, DOUBLE), weights.shape[1]
        step_size = np.float32(self.share * self.step_size)
        first_gain, second_gain = step_size * real, step_size * imaginary
        for i in range(0, length, lanes(like)):
            x = load_first(inputs, start + i, like, length - i)
            store(weights, i, fma(first_gain, x, load(weights, i, x)))
            if is_complex:
                store(weights, second + i, fma(second_gain, x, load(weights, second + i, x)))

    @inlined
    def descend_batch(self, inputs: Array, start: int, stride: int, errors: Array) -> None:
        """The LMS steps for `BATCH` windows, `stride` apart, with a row of `errors` for each."""
        weights, length, second = self.weights, self.length, self.weights.shape[1]
        zero, step_size = zeros(weights, DOUBLE), np.float32(self.share * self.step_size)
        for i in range(0, length, lanes(zero)):
            real = imaginary = zero
            for k in range(BATCH):
                x = load_first(inputs, start + k * stride + i, zero, length - i)
                real, imaginary = fma(errors[k, 0], x, real), fma(errors[k, 1], x, imaginary)
            store(weights, i, fma(step_size, real, load(weights, i, zero)))
            store(weights, second + i, fma(step_size, imaginary, load(weights, second + i, zero)))
