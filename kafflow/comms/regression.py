"""Penalised least squares from sums of products, and how well it will predict new data."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kafflow.native import Array


class Fit(NamedTuple):
    """Weights as (features, targets), and the mean squared error to expect on new samples."""

    weights: Array
    error: float


@dataclass(frozen=True)
class Regression:
    """Tables of real features side by side, of which some `columns` are in use, and the targets.

    `gram` and `moments` hold the products of those columns with one another and with the targets.
    """

    tables: tuple[Array, ...]
    columns: Array
    targets: Array
    gram: Array
    moments: Array

    @classmethod
    def of(cls, features: Array, targets: Array) -> Regression:
        """The regression of the targets on all the features."""
        columns = np.arange(features.shape[1])
        return cls((features,), columns, targets, features.T @ features, features.T @ targets)

    def _products(self, table: Array) -> Array:
        return np.vstack([each.T @ table for each in self.tables])[self.columns]

    def only(self, chosen: Array) -> Regression:
        """The same on some of the features."""
        gram = self.gram[np.ix_(chosen, chosen)]
        return Regression(
            self.tables, self.columns[chosen], self.targets, gram, self.moments[chosen]
        )

    def compacted(self) -> Regression:
        """The same without the unused columns, which `beside` would multiply for nothing."""
        table = np.hstack(self.tables).take(self.columns, axis=1)
        return Regression(
            (table,), np.arange(len(self.gram)), self.targets, self.gram, self.moments
        )

    def beside(self, more: Array) -> Regression:
        """The same on further features too."""
        cross, first = self._products(more), sum(each.shape[1] for each in self.tables)
        return Regression(
            (*self.tables, more),
            np.r_[self.columns, first + np.arange(more.shape[1])],
            self.targets,
            np.block([[self.gram, cross], [cross.T, more.T @ more]]),
            np.vstack([self.moments, more.T @ self.targets]),
        )

    def towards(self, targets: Array) -> Regression:
        """The same features, for other targets."""
        return Regression(self.tables, self.columns, targets, self.gram, self._products(targets))

    def predict(self, weights: Array) -> Array:
        """The estimates of the targets."""
        ends = np.cumsum([each.shape[1] for each in self.tables])
        spread = np.zeros((ends[-1], weights.shape[1]))
        spread[self.columns] = weights
        return np.sum(
            list(map(np.matmul, self.tables, np.split(spread, ends[:-1]), strict=True)), axis=0
        )

    def solve(self, penalty: Array) -> Fit:
        """Minimise ‖error‖² + wᵀ penalty w. The error is by generalised cross-validation.

        Golub, Heath and Wahba, Technometrics 21(2), 1979.
        """
        count, energy = len(self.targets), np.sum(self.targets**2)
        solved = np.linalg.solve(self.gram + penalty, np.hstack([self.moments, self.gram]))
        weights, influence = np.split(solved, [self.targets.shape[1]], axis=1)
        residual = energy + np.sum(weights * (self.gram @ weights - 2 * self.moments))
        freedom = max(1 - np.trace(influence) / count, 1e-3)
        return Fit(weights, float(max(residual, 1e-12 * energy) / count / freedom**2))
