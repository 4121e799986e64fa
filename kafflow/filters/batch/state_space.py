"""A linear dynamical system seen through isotropic noise: filtering, smoothing and learning."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kafflow.filters.batch.linear_algebra import split_range
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled
from kafflow.native.rows import add_scaled, copy_values, dot
from kafflow.native.small import SmallSystem

_LEAST_VARIANCE = 1e-12
# A row costs a few times size³ operations. Python handles Ctrl-C only between chunks.
_MAX_OPERATIONS_PER_CHUNK = 1 << 25


class System(NamedTuple):
    """s ← transition s + offset + N(0, drift I), observed as s + N(0, noise I)."""

    transition: Array
    offset: Array
    drift: float
    noise: float
    first_mean: Array
    first_variance: float


class Estimate(Struct):
    """The Kalman filter's belief about the state."""

    transition: Array
    offset: Array
    drift: float
    noise: float
    mean: Remembered[Array]
    covariance: Remembered[Array]
    solver: SmallSystem
    product: Array
    miss: Array
    solved: Array

    def __init__(self, system: System) -> None:
        size = len(system.offset)
        self.transition, self.offset = system.transition.copy(), system.offset.copy()
        self.drift, self.noise = system.drift, system.noise
        self.mean, self.covariance = system.first_mean.copy(), system.first_variance * np.eye(size)
        self.solver, self.product = SmallSystem(size, 0.0), aligned_zeros((size, size))
        self.miss, self.solved = aligned_zeros((2, size))

    @compiled
    def observe(self, observation: Array) -> float:
        """Condition on an observation, and return its log likelihood."""
        mean, covariance, solver, size = self.mean, self.covariance, self.solver, len(self.mean)
        copy_values(solver.matrix, 0, covariance, 0, covariance.size)
        solver.factor(size, self.noise)
        for k in range(size):
            self.miss[k] = self.solved[k] = observation[k] - mean[k]
        solver.solve(self.solved, size)
        likelihood = -dot(self.miss, self.solved)
        for k in range(size):
            likelihood += math.log(solver.reciprocals[k] / (2 * math.pi))
            mean[k] += dot(covariance[k], self.solved)
            # P - P (P + noise I)⁻¹ P equals noise (P + noise I)⁻¹ P, in which nothing cancels.
            solver.solve(covariance[k], size)
            for j in range(size):
                covariance[k, j] *= self.noise
        return likelihood / 2

    @compiled
    def advance(self) -> None:
        """Move on to the next sample."""
        transition, covariance, product = self.transition, self.covariance, self.product
        for j in range(len(transition)):
            self.solved[j] = dot(transition[j], self.mean) + self.offset[j]
            product[j] = 0
            for k in range(len(transition)):
                add_scaled(product[j], transition[j, k], covariance[k], len(transition))
        for j in range(len(transition)):
            self.mean[j] = self.solved[j]
            for k in range(j + 1):
                covariance[j, k] = covariance[k, j] = dot(product[j], transition[k])
            covariance[j, j] += self.drift


class Path(NamedTuple):
    """Beliefs at each sample: (samples, size) and (samples, size, size)."""

    means: Array
    covariances: Array


@compiled
def _follow(
    estimate: Estimate, observations: Array, means: Array, covariances: Array, start: int, stop: int
) -> float:
    likelihood, size = 0.0, len(estimate.mean)
    for t in range(start, stop):
        for stage in range(2):
            if stage and math.isfinite(observations[t, 0]):
                likelihood += estimate.observe(observations[t])
            copy_values(means[stage, t], 0, estimate.mean, 0, size)
            copy_values(covariances[stage, t], 0, estimate.covariance, 0, size * size)
        estimate.advance()
    return likelihood


def _split_rows(row_count: int, size: int) -> Iterator[slice]:
    return split_range(0, row_count, max(_MAX_OPERATIONS_PER_CHUNK // max(size, 8) ** 3, 1))


def filtered(system: System, observations: Array) -> tuple[Path, Path, float]:
    """The beliefs before and after each observation, and the log likelihood. NaN is a gap."""
    means = aligned_zeros((2, *observations.shape))
    covariances = aligned_zeros((*means.shape, observations.shape[1]))
    estimate = Estimate(system)
    likelihood = sum(
        _follow(estimate, observations, means, covariances, rows.start, rows.stop)
        for rows in _split_rows(*observations.shape)
    )
    return Path(means[0], covariances[0]), Path(means[1], covariances[1]), likelihood


def smoothed(system: System, before: Path, after: Path) -> tuple[Path, Array]:
    """Rauch, Tung and Striebel's beliefs given all observations, and Σ cov(s[t + 1], s[t])."""
    means, covariances = after.means.copy(), after.covariances.copy()
    lagged = np.zeros_like(system.transition)
    for rows in reversed(list(_split_rows(len(means) - 1, means.shape[1]))):
        next_rows = slice(rows.start + 1, rows.stop + 1)
        gains = np.linalg.solve(
            before.covariances[next_rows], system.transition @ after.covariances[rows]
        )
        for t in reversed(range(rows.start, rows.stop)):
            gain = gains[t - rows.start]
            means[t] += (means[t + 1] - before.means[t + 1]) @ gain
            covariances[t] += gain.T @ (covariances[t + 1] - before.covariances[t + 1]) @ gain
        lagged += (covariances[next_rows] @ gains).sum(axis=0)
    return Path(means, covariances), lagged


def _floor(observations: Array) -> float:
    """A series with no noise must not make the filter divide by 0."""
    return _LEAST_VARIANCE * float(np.nanmean(observations**2))


def first_guess(observations: Array) -> System:
    """Least squares, with the residual shared equally between drift and noise."""
    seen = np.isfinite(observations[:, 0])
    pairs = np.flatnonzero(seen[:-1] & seen[1:])
    now, following = np.c_[observations[pairs], np.ones(len(pairs))], observations[pairs + 1]
    both = np.linalg.lstsq(now, following)[0].T
    half = max(float(np.mean((following - now @ both.T) ** 2)) / 2, _floor(observations))
    return System(both[:, :-1], both[:, -1], half, half, observations[seen][0], half)


def improved(system: System, observations: Array) -> tuple[System, float]:
    """One round of expectation maximisation, and the log likelihood before it."""
    before, after, likelihood = filtered(system, observations)
    (means, covariances), lagged = smoothed(system, before, after)
    size, seen = means.shape[1], np.isfinite(observations[:, 0])
    now, traces = np.c_[means[:-1], np.ones(len(means) - 1)], np.einsum("tii->t", covariances)
    moments = now.T @ now + np.pad(covariances[:-1].sum(axis=0), (0, 1))
    crossed = means[1:].T @ now + np.pad(lagged, ((0, 0), (0, 1)))
    both = np.linalg.lstsq(moments, crossed.T)[0].T
    drift = (np.sum(means[1:] ** 2) + traces[1:].sum() - np.sum(both * crossed)) / means[1:].size
    noise = np.mean((observations - means)[seen] ** 2) + traces[seen].mean() / size
    drift, noise, first = np.maximum([drift, noise, traces[0] / size], _floor(observations))
    return System(both[:, :-1], both[:, -1], drift, noise, means[0], first), likelihood
