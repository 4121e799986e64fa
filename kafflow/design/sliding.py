"""The fully adaptive form of probabilistic initialisation."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from kafflow.arguments import Labels, align_columns, get_column_labels
from kafflow.design.initialization import SparseFit, SparsePrior
from kafflow.design.samples import pairs
from kafflow.errors import UsageError
from kafflow.native import Array


class SlidingFit:
    """After `every` rows, refits centres, weights and width to the latest `window` of them.

    The last fit, `fit`, is one of the next one's two starts. Until the first, predictions are 0.
    Results do not depend on how the rows are divided among calls.
    """

    def __init__(self, prior: SparsePrior, window: int = 500, every: int = 50) -> None:
        for name, value, least in ("window", window, prior.size + 1), ("every", every, 1):
            if not isinstance(value, int | np.integer) or value < least:
                raise UsageError(f"{name} must be an integer of at least {least}, got {value!r}")
        self.fit: SparseFit | None = None
        self._prior, self._window, self._every = prior, window, every
        self._recent: Array | None = None
        self._labels: Labels | None = None
        self._waiting = every

    def run(self, X: ArrayLike, y: ArrayLike) -> Array:
        """For each row, predict from the rows before it, and then learn."""
        rows = pairs(align_columns(X, self._labels, "X"), y)
        recent = rows[:0] if self._recent is None else self._recent
        if rows.shape[1] != recent.shape[1]:
            raise UsageError(f"X must have {recent.shape[1] - 1} columns, not {rows.shape[1] - 1}")
        self._labels = self._labels or get_column_labels(X)
        predictions = np.where(np.isfinite(rows[:, :-1]).all(axis=1), 0.0, np.nan)
        start = 0
        while len(piece := rows[start : start + self._waiting]):
            if self.fit is not None:
                predictions[start : start + len(piece)] = self.fit.predict(piece[:, :-1])
            whole = piece[np.isfinite(piece).all(axis=1)]
            self._recent = recent = np.concatenate([recent, whole])[-self._window :]
            start += len(piece)
            self._waiting -= len(piece)
            if not self._waiting:
                self._waiting = self._every
                self._refit(recent[:, :-1], recent[:, -1])
        return predictions

    def _refit(self, inputs: Array, targets: Array) -> None:
        # A stuck sensor says nothing about the width, so the last fit stands.
        if len(targets) > self._prior.size and np.ptp(inputs, axis=0).any():
            fit = self._prior.fit(inputs, targets, self.fit)
            self.fit = replace(fit, input_labels=self._labels)
