"""Chooses KRLS-T's settings by the likelihood of the Gaussian process that it is.

The targets at times i and j have the covariance
variance · (forgetting^(|i - j| / 2) κ(xᵢ, xⱼ) + noise · [i = j]).
Van Vaerenbergh, Santamaría and Lázaro-Gredilla, IEEE MLSP 2012.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from kafflow.design.samples import pairs, whole_inputs
from kafflow.design.widths import (
    MOST_ROWS,
    RIDGES,
    WidthFit,
    best_near,
    best_width,
    fit_ridge,
    surprise,
)
from kafflow.errors import UsageError
from kafflow.filters.krlst import KRLST
from kafflow.kernels.base import Kernel
from kafflow.kernels.gaussian import Gaussian
from kafflow.native import Array

# The search for -ln(forgetting) covers about 1e-5 to 1 from here.
_MIDDLE_RATE, _RATE_FACTOR = 3e-3, 3.0
_ROUNDS = 2


def tracker_cost(X: ArrayLike, y: ArrayLike, model: KRLST, variance: float | None = None) -> float:
    """Minus the log likelihood of the last 400 rows. By default `variance` is the likeliest."""
    if not isinstance(model, KRLST):
        raise UsageError(f"model must be a KRLST, not {type(model).__name__}")
    if variance is not None and not 0 < variance < math.inf:
        raise UsageError(f"variance must be above 0 and finite, got {variance}")
    inputs, targets, gaps = _latest(X, y)
    values, vectors = np.linalg.eigh(model.kernel.gram(inputs) * model.forgetting ** (gaps / 2))
    return surprise(np.maximum(values, 0) + model.noise, vectors, targets, variance)


def likeliest_tracker(X: ArrayLike, y: ArrayLike, kernel: Kernel | None = None) -> KRLST:
    """The KRLS-T whose width, noise and forgetting make the last 400 rows likeliest."""
    inputs, targets, gaps = _latest(X, y)

    def fit_width(rate: float) -> WidthFit:
        fading = np.exp(-rate * gaps / 2)
        return best_width(inputs, targets, kernel or Gaussian(), surprise, RIDGES, fading)

    def fit_rate(gram: Array) -> float:
        def cost(rate: float) -> float:
            return fit_ridge(gram * np.exp(-rate * gaps / 2), targets, surprise, RIDGES)[0]

        return best_near(cost, _MIDDLE_RATE, _RATE_FACTOR)

    fit = fit_width(rate := _MIDDLE_RATE)
    for _ in range(_ROUNDS):
        fit = fit_width(rate := fit_rate(fit.kernel.gram(inputs)))
    return KRLST(kernel=fit.kernel, noise=fit.regularization, forgetting=math.exp(-rate))


def _latest(X: ArrayLike, y: ArrayLike) -> tuple[Array, Array, Array]:
    """The last whole rows' inputs and targets, and the time between any two of them."""
    rows = pairs(X, y)
    table = whole_inputs(np.c_[rows, np.arange(len(rows))])[-MOST_ROWS:]
    if not table[:, -2].any():
        raise UsageError("y is 0 throughout, so any settings fit it")
    return table[:, :-2], table[:, -2], abs(table[:, -1:] - table[:, -1])
