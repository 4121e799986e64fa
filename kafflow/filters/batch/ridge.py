"""Batch kernel ridge regression."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field

from kafflow.arguments import (
    Labels,
    align_columns,
    check_lengths,
    get_column_labels,
    read_table,
    real_rows,
    table,
)
from kafflow.errors import MemoryLimitError, UsageError
from kafflow.filters.batch.linear_algebra import (
    multiply_matrices,
    solve_positive_definite,
    solve_upper_triangular,
    split_range,
)
from kafflow.filters.parts.comparison import dictionary_of, sized
from kafflow.kernels.base import Kernel, definite, kernel_field
from kafflow.native import Array, aligned_zeros
from kafflow.settings import Count, Positive, Settings

_ROUNDING = 1e-12
_ROWS_AT_A_TIME = 1024


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """f(x) = Σ weight · κ(centre, x). A filter's `warm_start` takes the centres and weights."""

    kernel: Kernel
    centers: Array
    weights: Array
    input_labels: Labels | None = field(default=None, kw_only=True)

    def predict(self, X: ArrayLike) -> Array:
        """f at each row of `X`, or NaN where an input is missing."""
        inputs = real_rows(align_columns(X, self.input_labels, "X"), "X", self.centers.shape[1])
        pieces = np.array_split(inputs, 1 + len(inputs) // _ROWS_AT_A_TIME)
        values = (self.kernel.gram(piece, self.centers) @ self.weights for piece in pieces)
        found = np.concatenate(list(values))
        found[~np.isfinite(inputs).all(axis=1)] = np.nan
        return found


class KernelRidge(Settings):
    """The f that minimises Σ |y - f(x)|² + regularization ‖f‖²: what adaptive filters approach.

    >>> import kafflow as kf
    >>> x = np.linspace(-3, 3, 200)
    >>> fit = kf.KernelRidge(kernel=kf.Gaussian(width=1.0), budget=12).fit(x, np.sin(x))
    >>> model = kf.QKLMS(kernel=fit.kernel)
    >>> model.warm_start(fit.centers, fit.weights)
    >>> model.predict([np.pi / 2]).round(2)
    array([1.])
    """

    kernel: Annotated[Kernel, AfterValidator(definite)] = kernel_field(
        "With no width, it gets 0.7 of the median distance between inputs."
    )
    regularization: Positive = Field(0.01, description="The weight of ‖f‖².")
    budget: Count | None = Field(None, description="The most centres; else every input is one.")

    def fit(self, X: ArrayLike, y: ArrayLike) -> RidgeFit:
        """Solve for the rows that have nothing missing."""
        inputs, targets = real_rows(X, "X"), read_table(y, "y")
        check_lengths(inputs, table(targets, "y"))
        whole = np.isfinite(np.c_[inputs, targets]).all(axis=1)
        if not whole.any():
            raise UsageError("X and y have no row without a missing value")
        try:
            fit = self._fit(inputs[whole], targets[whole])
        except MemoryLimitError as error:
            raise MemoryLimitError(
                f"KernelRidge on {len(inputs):,} rows {error}; give it a smaller budget"
            ) from None
        except np.linalg.LinAlgError:
            raise UsageError(
                f"the Gram matrix is not positive definite with regularization"
                f" {self.regularization:g}; increase regularization, or check the kernel"
            ) from None
        return replace(fit, input_labels=get_column_labels(X))

    def _fit(self, inputs: Array, targets: Array) -> RidgeFit:
        kernel = sized(self.kernel, inputs)
        if self.budget is None or self.budget >= len(inputs):
            return RidgeFit(kernel, inputs, self._solve(kernel.gram(inputs, inputs), targets))
        chosen, factor = _pivoted_cholesky(kernel, inputs, self.budget)
        coordinates = self._solve(multiply_matrices(factor, factor.T), factor @ targets)
        weights = solve_upper_triangular(factor[:, chosen], coordinates)
        return RidgeFit(kernel, inputs[chosen], weights)

    def _solve(self, gram: Array, right: Array) -> Array:
        gram[np.diag_indices_from(gram)] += max(self.regularization, _ROUNDING * gram.max())
        return solve_positive_definite(gram, right)


def _pivoted_cholesky(kernel: Kernel, inputs: Array, most: int) -> tuple[list[int], Array]:
    """Pick the input that those picked explain worst, in turn. K is close to factorᵀ factor."""
    # A dictionary of all inputs would take one uninterruptible call, of quadratic duration.
    chunks = (inputs[rows] for rows in split_range(0, len(inputs), _ROWS_AT_A_TIME))
    norms = np.concatenate([dictionary_of(kernel, each).norms[: len(each)] for each in chunks])
    if not norms.any():
        raise UsageError("the kernel is 0 at every row of X")
    unexplained, factor = norms.copy(), aligned_zeros((most, len(inputs)))
    chosen: list[int] = []
    while len(chosen) < most and unexplained.max() > _ROUNDING * norms.max():
        pivot, done = int(unexplained.argmax()), factor[: len(chosen)]
        column = kernel.gram(inputs[[pivot]], inputs)[0] - done[:, pivot] @ done
        factor[len(chosen)] = column / np.sqrt(unexplained[pivot])
        unexplained -= factor[len(chosen)] ** 2
        chosen.append(pivot)
    return chosen, factor[: len(chosen)]
