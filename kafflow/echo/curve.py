"""A distortion curve, learnt by kernel recursive least squares on a fixed dictionary."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from kafflow.echo.layout import Layout
from kafflow.kernels.base import Kernel, Profile
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.exponentials import log2
from kafflow.native.folds import total
from kafflow.native.tiles import LANES, Tiles, clear, tile_of
from kafflow.native.vectors import fma, greater, lesser, square_root

CENTERS = 11
PEAK_KEEP = 0.9998
"""The decay of the running peaks by which curves are scaled."""

_POSITIONS = np.linspace(-1, 1, CENTERS)
_QUIET = 0.08  # samples below this share of the peak count as undistorted


@dataclass(frozen=True)
class Shape:
    """The curves that can be learnt.

    They span `reach` times the signal's peak. The centres are evenly spaced in asinh(bend · x),
    which crowds them where most samples fall. `prior` weighs the curve's norm against the data.
    """

    kernel: Kernel
    reach: float
    bend: float
    prior: float


@cache
def _kernels(shape: Shape) -> tuple[Array, Array, Array]:
    """Points across the reach, the centres' Gram matrix, and each kernel at those points."""
    x = np.linspace(-shape.reach, shape.reach, 257)
    warped = np.arcsinh(shape.bend * x) / np.arcsinh(shape.bend * shape.reach)
    values = shape.kernel.gram(np.r_[_POSITIONS, warped][:, np.newaxis])[:CENTERS]
    return x, values[:, :CENTERS], values[:, CENTERS:]


@cache
def _tables(shape: Shape) -> tuple[Array, Array, Array]:
    """The centres' Gram matrix, and each kernel's value at zero and slope for quiet samples."""
    x, gram, curves = _kernels(shape)
    weights = x * np.exp(-np.abs(x) / _QUIET)
    return gram + 0.01 * np.eye(CENTERS), curves[:, len(x) // 2], curves @ weights / (x @ weights)


class KernelCurve(Struct):
    """The deviation from a straight line, Σ weight · feature(x).

    A feature is a kernel less its value at zero and its slope for quiet samples, as those belong
    to the room. A frame brings hundreds of equations for a few weights, so they are summed into an
    information matrix and solved together, where `Covariance` would take them one by one.
    """

    kernel: Profile
    reach: float
    bend: float
    warp: float
    lines: Array
    penalty: Array
    weights: Remembered[Array]
    information: Remembered[Array]
    system: Array
    clipped: Tiles
    warped: Tiles
    features: Tiles
    deviation: Tiles

    def __init__(self, layout: Layout, shape: Shape) -> None:
        self._shape = shape
        gram, at_zero, slopes = _tables(shape)
        self.kernel, self.reach, self.bend = shape.kernel.profile(), shape.reach, shape.bend
        self.warp = math.log(2) / math.asinh(shape.bend * shape.reach)
        self.lines = np.array([_POSITIONS, at_zero, slopes], np.float32)
        self.penalty = shape.prior * gram
        self.weights, self.information = aligned_zeros(CENTERS), aligned_zeros((CENTERS, CENTERS))
        self.system = aligned_zeros((CENTERS, CENTERS + 1))
        self.clipped, self.warped, self.deviation = Tiles.zeros(3, layout.frame // LANES)
        self.features = Tiles.zeros(CENTERS, layout.frame // LANES)

    def learnt(self) -> tuple[Array, Array]:
        """Samples across its reach, and what it makes of them, both as shares of the peak."""
        (x, _, curves), (_, at_zero, slopes) = _kernels(self._shape), _tables(self._shape)
        return x, x + self.weights @ (curves - at_zero[:, np.newaxis] - np.outer(slopes, x))

    @compiled
    def evaluate(self, frame: Tiles, peak: float) -> None:
        """Set the `features` and the `deviation` of each sample, in the samples' own units."""
        clipped, warped, deviation = self.clipped, self.warped, self.deviation
        for i in range(len(frame)):
            clipped[i] = x = lesser(greater(frame[i] * (1 / peak), -self.reach), self.reach)
            x *= self.bend
            warped[i] = self.warp * log2(x + square_root(fma(x, x, 1)))
        clear(deviation)
        for m in range(CENTERS):
            center, at_zero, slope = self.lines[0, m], self.lines[1, m], self.lines[2, m]
            features, weight = self.features[m], self.weights[m]
            for i in range(len(frame)):
                gap = warped[i] - center
                value = peak * (self.kernel.apply(gap * gap) - fma(slope, clipped[i], at_zero))
                features[i], deviation[i] = value, fma(weight, value, deviation[i])

    @compiled
    def learn(self, rows: Tiles, errors: Tiles, forgetting: float, leak: float) -> None:
        """Take in the equations rowsᵀ · step = errors, each scaled to unit noise.

        `leak` is a further pull toward no distortion.
        """
        system, information, penalty = self.system, self.information, self.penalty
        for i in range(CENTERS):
            for j in range(i, CENTERS):
                information[i, j] = (1 - forgetting) * information[i, j] + inner(rows[i], rows[j])
                system[i, j] = information[i, j] + penalty[i, j]
            # The sums were rounded to float32, which must not make the system indefinite.
            system[i, i] += 1e-4 * information[i, i]
            system[i, CENTERS] = inner(rows[i], errors)
            for j in range(CENTERS):
                system[i, CENTERS] -= (forgetting + leak) * penalty[i, j] * self.weights[j]
        _solve(system)
        for i in range(CENTERS):
            self.weights[i] += system[i, CENTERS]

    @inlined
    def forget(self) -> None:
        """Go back to a straight line."""
        clear(self.weights)
        clear(self.information)


@inlined
def inner(x: Tiles, y: Tiles) -> float:
    """The inner product of an even number of tiles."""
    even = odd = tile_of(0)
    for i in range(len(x) // 2):
        even, odd = fma(x[2 * i], y[2 * i], even), fma(x[2 * i + 1], y[2 * i + 1], odd)
    return float(total(even + odd))


@inlined
def _solve(system: Array) -> None:
    """Solve a positive definite system, given as its upper triangle, into its last column."""
    for i in range(CENTERS):
        for j in range(i + 1, CENTERS):
            ratio = system[i, j] / system[i, i]
            for k in range(j, CENTERS + 1):
                system[j, k] -= ratio * system[i, k]
    for i in range(CENTERS - 1, -1, -1):
        for j in range(i + 1, CENTERS):
            system[i, CENTERS] -= system[i, j] * system[j, CENTERS]
        system[i, CENTERS] /= system[i, i]
