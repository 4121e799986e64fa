"""The kernel Kalman filter."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field

from kafflow.arguments import Labels, align_columns, find_column_order, get_column_labels, real_rows
from kafflow.errors import UsageError
from kafflow.filters.batch.linear_algebra import find_leading_eigenpairs, multiply_matrices
from kafflow.filters.batch.state_space import System, filtered, first_guess, improved, smoothed
from kafflow.filters.parts.comparison import sized
from kafflow.kernels.base import Kernel, definite, kernel_field
from kafflow.kernels.parts.points import spread
from kafflow.native import Array
from kafflow.settings import Count, Index, Positive, Settings

_ROUNDING = 1e-10


@dataclass(frozen=True, eq=False)
class Dynamics:
    """What `KernelKalman` has learnt. Each method takes a series, and returns one of its shape.

    A row's coordinates are its kernel values with the `centers`, times `basis`. `read_out` maps
    coordinates, and a 1, back to a row. A row with NaN is a gap, which every method fills.
    """

    kernel: Kernel
    centers: Array
    basis: Array
    system: System
    read_out: Array
    log_likelihoods: tuple[float, ...]
    labels: Labels | None = None

    def filter(self, X: ArrayLike) -> Array:
        """Each row's estimate from that row and all before it."""
        return self._rows(filtered(self.system, self._observed(X))[1].means, X)

    def predict(self, X: ArrayLike) -> Array:
        """Each row's estimate from the rows before it."""
        return self._rows(filtered(self.system, self._observed(X))[0].means, X)

    def smooth(self, X: ArrayLike) -> Array:
        """Each row's estimate from the whole series."""
        before, after, _ = filtered(self.system, self._observed(X))
        return self._rows(smoothed(self.system, before, after)[0].means, X)

    def _observed(self, X: ArrayLike) -> Array:
        rows = real_rows(align_columns(X, self.labels, "X"), "X", self.centers.shape[1])
        return _coordinates(self.kernel, self.centers, self.basis, rows)

    def _rows(self, states: Array, like: ArrayLike) -> Array:
        rows: Array = states @ self.read_out[:-1] + self.read_out[-1]
        if (labels := get_column_labels(like)) is None:
            return np.reshape(rows, np.shape(like))
        order = find_column_order(self.labels, labels, "X")
        return rows if order is None else rows[:, order]


def _coordinates(kernel: Kernel, centers: Array, basis: Array, rows: Array) -> Array:
    coordinates = multiply_matrices(kernel.gram(rows, centers), basis)
    coordinates[~np.isfinite(rows).all(axis=1)] = np.nan
    return np.asarray(coordinates)


class KernelKalman(Settings):
    """The kernel Kalman filter: denoises a series whose dynamics are linear in feature space.

    It learns them from the noisy series alone, by expectation maximisation.
    Ralaivola and d'Alché-Buc, IJCNN 2005.

    >>> import kafflow as kf
    >>> clean = np.c_[np.cos(0.2 * np.arange(300)), np.sin(0.2 * np.arange(300))]
    >>> noisy = clean + 0.2 * np.random.default_rng(0).normal(size=clean.shape)
    >>> dynamics = kf.KernelKalman(components=8, rounds=10).fit(noisy)
    >>> bool(np.mean((dynamics.smooth(noisy) - clean) ** 2) < 0.2**2 / 2)
    True
    """

    kernel: Annotated[Kernel, AfterValidator(definite)] = kernel_field(
        "With no width, it gets 0.7 of the median distance between rows."
    )
    components: Count = Field(20, description="The most dimensions of feature space in the state.")
    rounds: Index = Field(30, description="Rounds of expectation maximisation.")
    budget: Count = Field(1024, description="The most rows, evenly spaced, that span the space.")
    regularization: Positive = Field(1e-3, description="The ridge of the map back to the data.")

    def fit(self, X: ArrayLike) -> Dynamics:
        """Learn from a series, as (samples, channels)."""
        rows = real_rows(X, "X")
        seen = np.asarray(np.isfinite(rows).all(axis=1))
        if (pairs := np.sum(seen[:-1] & seen[1:])) < self.components + 2:
            raise UsageError(
                f"X has {pairs} whole rows that follow another, too few for {self.components}"
                " components"
            )
        whole = rows[seen]
        centers = spread(whole, self.budget)
        kernel = sized(self.kernel, centers)
        values, vectors = find_leading_eigenpairs(kernel.gram(centers), self.components)
        leading = np.flatnonzero(values > _ROUNDING * values[-1])[::-1][: self.components]
        if not len(leading):
            raise UsageError("the kernel is 0 at every row of X")
        basis = vectors[:, leading] / np.sqrt(values[leading])
        observations = _coordinates(kernel, centers, basis, rows)
        system, likelihoods = first_guess(observations), []
        for _ in range(self.rounds):
            system, likelihood = improved(system, observations)
            likelihoods.append(likelihood)
        read_out = self._read_out(observations[seen], whole)
        labels = get_column_labels(X)
        return Dynamics(kernel, centers, basis, system, read_out, tuple(likelihoods), labels)

    def _read_out(self, observations: Array, rows: Array) -> Array:
        """Ridge regression that leaves the offset free, so the data's level does not matter."""
        middle, level = observations.mean(axis=0), rows.mean(axis=0)
        centered = observations - middle
        moments = centered.T @ centered + self.regularization * np.eye(len(middle))
        slopes = np.linalg.solve(moments, centered.T @ (rows - level))
        return np.vstack([slopes, level - middle @ slopes])
