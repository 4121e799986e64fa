"""The mean-square behaviour of Gaussian KLMS, in closed form."""

import math

import numpy as np
from numpy.typing import ArrayLike

from kafflow.arguments import real_rows
from kafflow.design.moments import FixedDictionary, RandomDictionary
from kafflow.design.samples import whole_pairs
from kafflow.errors import UsageError
from kafflow.kernels.gaussian import Gaussian
from kafflow.native import Array

_MOST_FIXED = 40
_MOST_RANDOM = 2048
_ROUNDING = 1e-12


class KLMSTheory:
    """What weights += step_size · error · k does from 0, for independent Gaussian inputs of mean 0.

    `centers` is a table of fixed centres, or the number of those that are drawn anew at each step.
    The samples give the targets' moments, and the inputs' `covariance` unless that is given.
    Parreira, Bermudez, Richard and Tourneret, IEEE TSP 60(5), 2012.
    Chen, Gao, Richard and Bermudez, ICASSP 2014.

    >>> X = np.random.default_rng(0).normal(size=(1000, 1))
    >>> theory = KLMSTheory(X, np.cos(X), width=1.0, centers=[[0.0]], covariance=[[1.0]])
    >>> round(theory.mean_bound, 3), round(theory.mean_square_bound, 3)
    (3.464, 2.582)
    """

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        width: float,
        centers: int | ArrayLike,
        covariance: ArrayLike | None = None,
    ) -> None:
        inputs, targets = whole_pairs(X, y)
        width = Gaussian(width=width).given_width()
        dictionary = _dictionary(centers, _covariance(covariance, inputs), width)
        eigenvalues = np.linalg.eigvalsh(dictionary.correlation)
        if not eigenvalues[0] > _ROUNDING * eigenvalues[-1]:
            raise UsageError("at this width, some centres are too alike or too far from the inputs")
        self._operators = operators = dictionary.operators()
        cross = targets @ dictionary.kernel_values(inputs) / len(targets)

        self.optimal_weights: Array = np.linalg.solve(dictionary.correlation, cross)
        self.least_error = max(float(np.mean(targets**2) - cross @ self.optimal_weights), 0.0)
        self.mean_bound = 2 / float(eigenvalues[-1])
        ratios = np.linalg.eigvals(np.linalg.solve(operators.decay, operators.growth))
        self.mean_square_bound = 1 / float(ratios.real.max())
        self._start = dictionary.coordinates(np.outer(self.optimal_weights, self.optimal_weights))

    def learning_curve(self, step_size: float, steps: int) -> Array:
        """The mean squared error after 0, 1, ... `steps` - 1 updates."""
        _check_step(step_size)
        if not isinstance(steps, int | np.integer) or steps < 0:
            raise UsageError(f"steps must be a count, got {steps!r}")
        correlation, decay, growth, excess = self._operators
        transition = np.eye(len(decay)) - step_size * decay + step_size**2 * growth
        drive = step_size**2 * self.least_error * correlation
        deviation, curve = self._start, np.empty(steps)
        for step in range(steps):
            curve[step] = self.least_error + excess @ deviation
            deviation = transition @ deviation + drive
        return curve

    def steady_state(self, step_size: float) -> float:
        """Where the learning curve ends: at infinity, from `mean_square_bound` on."""
        _check_step(step_size)
        if step_size >= self.mean_square_bound:
            return math.inf
        correlation, decay, growth, excess = self._operators
        deviation = np.linalg.solve(decay - step_size * growth, step_size * correlation)
        return self.least_error * (1 + float(excess @ deviation))


def _check_step(step_size: float) -> None:
    if not 0 < step_size < math.inf:
        raise UsageError(f"step_size must be above 0 and finite, got {step_size}")


def _covariance(given: ArrayLike | None, inputs: Array) -> Array:
    if given is None:
        return np.asarray(inputs.T @ inputs / len(inputs))
    matrix = real_rows(given, "covariance", inputs.shape[1])
    symmetric = len(matrix) == inputs.shape[1] and np.allclose(matrix, matrix.T)
    if not symmetric or not np.linalg.eigvalsh(matrix)[0] >= -_ROUNDING * matrix.max():
        raise UsageError("covariance must be symmetric, with no negative eigenvalue")
    return matrix


def _dictionary(
    centers: int | ArrayLike, covariance: Array, width: float
) -> FixedDictionary | RandomDictionary:
    if isinstance(centers, int | np.integer):
        if not 0 < centers <= _MOST_RANDOM:
            raise UsageError(f"centers must be from 1 to {_MOST_RANDOM:,}, got {centers}")
        return RandomDictionary(int(centers), covariance, width)
    points = real_rows(centers, "centers", len(covariance))
    if not 0 < len(points) <= _MOST_FIXED or not np.isfinite(points).all():
        raise UsageError(f"centers must be 1 to {_MOST_FIXED} rows of finite numbers")
    return FixedDictionary(points, covariance, width)
