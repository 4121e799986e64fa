"""Weighs the orders of day, month and year in which a column of dates could be read."""

from collections.abc import Sequence

import numpy as np

from kafflow.native import Array

_SHORT_S = 6 * 3600
_YEAR_S = 365 * 86400


class Evidence:
    """What the rows so far say for each order."""

    def __init__(self, orders: Sequence[str]) -> None:
        self._orders = np.array(orders)
        self._failures, self._short_steps = np.zeros((2, len(orders)), int)
        self._furthest_on, self._furthest_back = np.zeros((2, len(orders)))
        self._last = np.zeros((len(orders), 0))
        self.matters = False

    @property
    def _fit(self) -> Array:
        return np.flatnonzero(self._failures == self._failures.min())

    def add(self, times: Array) -> None:
        """Take (orders, rows) seconds, which are NaN where a cell is no date in that order."""
        self._failures += np.isnan(times).sum(axis=1)
        times = np.hstack([self._last, times[:, ~np.isnan(times[self._fit]).any(axis=0)]])
        steps, self._last = np.diff(times), times[:, -1:]
        self._short_steps += (np.abs(steps) <= _SHORT_S).sum(axis=1)
        self._furthest_on = np.fmax(self._furthest_on, steps.max(axis=1, initial=0))
        self._furthest_back = np.fmax(self._furthest_back, -steps.min(axis=1, initial=0))
        self.matters |= bool(np.ptp(times[self._fit], axis=0).any())

    def possible(self) -> list[str]:
        """The orders in which the most cells are dates."""
        return [str(order) for order in self._orders[self._fit]]

    def unbroken(self) -> list[str]:
        """Those of them in which rows run on through midnight, and do not leap years to and fro."""
        fit = self._fit
        leaps = np.minimum(self._furthest_on, self._furthest_back)[fit] >= _YEAR_S
        steady = fit if leaps.all() else fit[~leaps]
        steps = self._short_steps[steady]
        return [str(order) for order in self._orders[steady[steps == steps.max()]]]
