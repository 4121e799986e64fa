"""Finds the `Scales` of recent samples, a little at a time."""

import math
from collections.abc import Mapping

from kafflow.filters.tuning.ranking import Ranking
from kafflow.filters.tuning.recent import LARGEST_COUNT, Recent
from kafflow.filters.tuning.scales import Scales
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.rows import all_finite
from kafflow.native.selection import select

_PAIRS = 256
_ROWS_A_STEP = 64
_LEAST_NOISE = 1e-9
# Normally distributed inputs seldom have a higher ratio of weighted to median distance.
_NORMAL_RATIO = 1.3
# Multiples of these two, modulo 1, cover the unit square evenly (the plastic number's powers).
_STRIDES = (0.7548776662466927, 0.5698402909980532)


class Calibration(Struct):
    """Works through `count` samples from number `first`, in steps that each take microseconds.

    It measures a column in each step, then adds up the moments, then ranks an input in each step.
    Unless `ranks`, the inputs keep the order that they have.

    In data that is mostly quiet, the median distance is far too small for the loud samples, which
    make most of the error. `uses_weighted_distance` raises it towards their distance.
    """

    ranking: Ranking
    ranks: bool
    uses_weighted_distance: bool
    first: Remembered[int]
    count: Remembered[int]
    measured: Remembered[int]
    added: Remembered[int]
    ranked: Remembered[int]
    fences: Remembered[Array]
    squared_distances: Remembered[Array]
    values: Array
    row: Array

    def __init__(self, window: int, inputs: int, targets: int, ranks: bool) -> None:
        self._window = window
        self.ranking, self.ranks, self.ranked = Ranking(inputs, targets), ranks, inputs
        self.fences, self.row = (
            aligned_zeros((inputs + targets, 2)),
            aligned_zeros(inputs + targets),
        )
        self.squared_distances = aligned_zeros(_PAIRS)
        self.values = aligned_zeros(max(window, _PAIRS))

    @staticmethod
    def most_steps(window: int, inputs: int, targets: int) -> int:
        """How many steps a whole window takes."""
        return 2 * inputs + targets + window // _ROWS_A_STEP + 1

    def limits(self) -> Mapping[str, int]:
        """Each counts through an array."""
        columns = {"measured": len(self.row), "ranked": self.ranking.inputs}
        return {"first": LARGEST_COUNT, "count": self._window, "added": self._window, **columns}

    def consistent(self) -> bool:
        """Work in hand has samples to work on."""
        return self.count > 0 or self.ranked == self.ranking.inputs

    @inlined
    def start(self, first: int, count: int) -> None:
        """Begin on these samples."""
        self.first, self.count, self.measured, self.added, self.ranked = first, count, 0, 0, 0
        self.ranking.clear()
        self.squared_distances[:] = 0

    @inlined
    def finished(self) -> bool:
        """Whether the scales are whole."""
        return self.ranked == self.ranking.inputs

    @compiled
    def step(self, recent: Recent, scales: Scales) -> None:
        """Do the next part of unfinished work."""
        if self.measured < len(self.row):
            present = self._gather(recent, self.measured)
            fences = self.fences[self.measured]
            fences[0], fences[1] = scales.measure(self.measured, self.values, present)
            self.measured += 1
        elif self.added < self.count:
            for n in range(self.added, min(self.added + _ROWS_A_STEP, self.count)):
                for column in range(len(self.row)):
                    self.row[column] = self._value(recent, scales, n, column)
                if all_finite(self.row):
                    self.ranking.add(self.row)
                self.added += 1
        else:
            self._rank(recent, scales)

    @inlined
    def _gather(self, recent: Recent, column: int) -> int:
        """Put a column's values in `values`, and count them. With none, a 0 stands in."""
        values, present = self.values, 0
        for n in range(self.count):
            values[present] = recent.rows[recent.slot(self.first + n), column]
            present += not math.isnan(values[present])
        if present == 0:
            values[0] = 0
        return max(present, 1)

    @compiled
    def _value(self, recent: Recent, scales: Scales, n: int, column: int) -> float:
        """A standardised value, or NaN for an outlier."""
        value = recent.rows[recent.slot(self.first + n), column]
        within = self.fences[column, 0] <= value <= self.fences[column, 1]
        return scales.standardized(column, value) if within else math.nan

    @inlined
    def _rank(self, recent: Recent, scales: Scales) -> None:
        order, place = scales.order, self.ranked
        best = self.ranking.best(order, place) if self.ranks else place
        order[place], order[best] = order[best], order[place]
        # A fit's residuals are smaller than its errors on samples left out, by about this factor.
        optimism = (1 - (place + 2) / max(self.ranking.samples, place + 2)) ** 2
        residual = max(self.ranking.choose(order[place]), _LEAST_NOISE)
        scales.noise = residual / optimism if residual < optimism else 1.0
        distinct = 0
        for pair in range(_PAIRS):
            difference = self._measure_difference(recent, scales, pair, order[place])
            self.squared_distances[pair] += difference**2
            self.values[distinct] = self.squared_distances[pair]
            distinct += self.squared_distances[pair] > _LEAST_NOISE
        median = select(self.values, distinct, distinct // 2) if distinct else 1.0
        scales.distances[place] = math.sqrt(median)
        if self.uses_weighted_distance:
            ratio = self._measure_weighted_distance(recent, scales) / math.sqrt(median)
            scales.distances[place] *= max(min((ratio / _NORMAL_RATIO) ** 2, ratio), 1.0)
        self.ranked += 1

    @compiled
    def _measure_weighted_distance(self, recent: Recent, scales: Scales) -> float:
        """The geometric mean of the distances, weighted by the targets' squared differences."""
        log_sum = 0.0
        weight_sum = 0.0
        for pair in range(_PAIRS):
            weight = 0.0
            for column in range(recent.inputs, len(self.row)):
                weight += self._measure_difference(recent, scales, pair, column) ** 2
            if weight > 0 and self.squared_distances[pair] > _LEAST_NOISE:
                log_sum += weight * math.log(self.squared_distances[pair])
                weight_sum += weight
        return math.exp(log_sum / weight_sum / 2) if weight_sum else 0.0

    @inlined
    def _measure_difference(self, recent: Recent, scales: Scales, pair: int, column: int) -> float:
        """The standardised difference between the two samples of a pair, or NaN for an outlier."""
        one = self._value(recent, scales, int(pair * _STRIDES[0] % 1 * self.count), column)
        other = self._value(recent, scales, int(pair * _STRIDES[1] % 1 * self.count), column)
        return one - other
