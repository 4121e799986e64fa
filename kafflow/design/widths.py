"""Four ways to choose a kernel's width."""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kafflow.design.samples import whole_inputs, whole_pairs
from kafflow.errors import UsageError
from kafflow.kernels.base import Kernel
from kafflow.kernels.gaussian import Gaussian
from kafflow.kernels.parts.points import median_distance
from kafflow.native import Array

MOST_ROWS = 400
RIDGES = np.logspace(-8, 2, 41)
_COARSE_STEPS = range(-5, 6)
_HALVINGS = 4

# The cost of a ridge, from the eigenvalues of K + ridge · I, its eigenvectors, and the targets.
_Criterion = Callable[[Array, Array, Array], float]


class WidthFit(NamedTuple):
    """The best kernel, and the ridge that goes with it: a filter's `noise` or `regularization`."""

    kernel: Kernel
    width: float
    regularization: float
    cost: float


def silverman_width(X: ArrayLike) -> float:
    """Silverman's rule of thumb. It is made for densities, and is narrow for regression."""
    points = whole_inputs(X)
    count, inputs = points.shape
    deviation = _nonzero(math.sqrt(points.var(axis=0, ddof=1).mean()))
    return float(deviation * (4 / ((inputs + 2) * count)) ** (1 / (inputs + 4)))


def median_width(X: ArrayLike) -> float:
    """The median distance between two different inputs.

    >>> median_width([0.0, 1.0, 3.0])
    2.0
    """
    return _nonzero(median_distance(whole_inputs(X), MOST_ROWS))


def cross_validated_width(
    X: ArrayLike, y: ArrayLike, kernel: Kernel | None = None, folds: int = 5
) -> WidthFit:
    """The least mean squared error of ridge regression on folds that it has not seen.

    A fold is a stretch of consecutive rows, as neighbours in time would give each other away.
    """
    inputs, targets = whole_pairs(X, y, MOST_ROWS)
    if folds not in range(2, len(targets) + 1):
        raise UsageError(f"folds must be from 2 to {len(targets)}, got {folds!r}")
    stretches = np.array_split(np.arange(len(targets)), int(folds))

    def error(values: Array, vectors: Array, targets: Array) -> float:
        # A fold's errors follow from the fit to all rows, through its block of the inverse.
        scaled = vectors / values
        weights = scaled @ (targets @ vectors)
        errors = [np.linalg.solve(scaled[s] @ vectors[s].T, weights[s]) for s in stretches]
        return float(np.mean(np.square(np.concatenate(errors))))

    return best_width(inputs, targets, kernel or Gaussian(), error, RIDGES[::4])


def likeliest_width(X: ArrayLike, y: ArrayLike, kernel: Kernel | None = None) -> WidthFit:
    """The highest marginal likelihood of a Gaussian process of mean 0. `cost` is minus its log."""
    return best_width(*whole_pairs(X, y, MOST_ROWS), kernel or Gaussian(), surprise, RIDGES)


def surprise(values: Array, vectors: Array, targets: Array, variance: float | None = None) -> float:
    """The criterion of a Gaussian process, whose variance is by default the likeliest."""
    likeliest = float(np.mean(np.square(targets @ vectors) / values))
    variance = variance or likeliest
    each = math.log(2 * math.pi * variance) + likeliest / variance
    return float(np.log(values).sum() + len(targets) * each) / 2


def fit_ridge(
    gram: Array, targets: Array, criterion: _Criterion, ridges: Array
) -> tuple[float, float]:
    """The least cost, and the ridge that gives it."""
    values, vectors = np.linalg.eigh(gram)
    values = np.maximum(values, 0)
    return min((criterion(values + ridge, vectors, targets), float(ridge)) for ridge in ridges)


def best_near(cost: Callable[[float], float], middle: float, factor: float) -> float:
    """Steps of a factor about a positive number, and then ever finer steps about the best."""
    cost = cache(cost)
    best = min((middle * factor**power for power in _COARSE_STEPS), key=cost)
    for _ in range(_HALVINGS):
        factor = math.sqrt(factor)
        best = min(best, best / factor, best * factor, key=cost)
    return best


def best_width(
    inputs: Array,
    targets: Array,
    kernel: Kernel,
    criterion: _Criterion,
    ridges: Array,
    fading: Array | float = 1.0,
) -> WidthFit:
    """Search about the median distance. `fading` multiplies the Gram matrix."""
    if not (kernel.radial and kernel.positive_definite):
        raise UsageError(f"the kernel must fall with distance, which {kernel.type_name()} does not")
    if not targets.any():
        raise UsageError("y is 0 throughout, so every width fits it")

    def fit(width: float) -> WidthFit:
        sized = kernel.changed({("width",): width})
        cost, ridge = fit_ridge(fading * sized.gram(inputs), targets, criterion, ridges)
        return WidthFit(sized, width, ridge, cost)

    return fit(best_near(lambda width: fit(width).cost, median_width(inputs), 2.0))


def _nonzero(scale: float) -> float:
    if not scale:
        raise UsageError("all rows of X are equal, so they have no width")
    return scale
