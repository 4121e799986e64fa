"""What calibration finds out about a stream."""

import math
from collections.abc import Mapping

import numpy as np

from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.selection import select

_FENCE_SPANS = 4
_OUTLIERS_ONE_IN = 64
# Below this share of its level, a column's variation is rounding.
ROUNDING = 1e-13


class Scales(Struct):
    """The centre and spread of each input and target, and how the standardised ones relate.

    `order` ranks the inputs, and `distances[k]` is the median distance between two samples in the
    first k + 1 of them. `noise` is the share of the targets' variance that a linear fit leaves.
    A constant column has a `gain` of 0, so it standardises to 0. Targets that are `labels` stay as
    they are, or the boundary between their classes would move from 0.
    """

    centers: Remembered[Array]
    spreads: Remembered[Array]
    gains: Remembered[Array]
    order: Remembered[Array]
    distances: Remembered[Array]
    noise: Remembered[float]
    labels: bool

    def __init__(self, inputs: int, targets: int) -> None:
        self.centers, self.spreads, self.gains = aligned_zeros((3, inputs + targets))
        self.order, self.distances = np.arange(inputs), np.ones(inputs)

    def limits(self) -> Mapping[str, int]:
        """The order holds positions of inputs."""
        return {"order": len(self.order) - 1}

    @inlined
    def standardized(self, column: int, value: float) -> float:
        """A value in spreads from its column's centre."""
        return float((value - self.centers[column]) * self.gains[column])

    @inlined
    def is_out_of_range(self, row: Array, spread_count: float) -> bool:
        """Whether any value in `row` is more than `spread_count` spreads from its centre."""
        is_outside = False
        for k in range(len(row)):
            limit = spread_count * self.spreads[k] + ROUNDING * abs(self.centers[k])
            is_outside |= abs(row[k] - self.centers[k]) > limit
        return is_outside

    @compiled
    def measure_growth(self, other: Scales) -> float:
        """The log of the largest factor by which `other` widens a column's kernel or spread.

        It is at least 0, and is finite for a column that only `other` sees vary.
        """
        input_count = len(self.distances)
        distance_ratio = other.distances[input_count - 1] / self.distances[input_count - 1]
        largest = 1.0
        for k in range(len(self.spreads)):
            if self.gains[k]:
                ratio = other.spreads[k] * self.gains[k]
                largest = max(largest, ratio * distance_ratio if k < input_count else ratio)
            elif other.gains[k]:
                largest = 1 / ROUNDING
        return math.log(largest)

    @compiled
    def measure(self, column: int, values: Array, count: int) -> tuple[float, float]:
        """Set a column's centre and spread, and return the fences beyond which lie its outliers.

        The fences stand well outside all but a few values, so that only wild ones are left out.
        """
        if self.labels and column >= len(self.order):
            self.centers[column], self.spreads[column], self.gains[column] = 0, 1, 1
            return -math.inf, math.inf
        outliers = min(2 + count // _OUTLIERS_ONE_IN, (count - 1) // 4)
        low, high = select(values, count, outliers), select(values, count, count - 1 - outliers)
        margin = _FENCE_SPANS * (high - low) if high > low else math.inf
        middle, low, high = (low + high) / 2, low - margin, high + margin
        kept, total, squares = 0, 0.0, 0.0
        for value in values[:count]:
            if low <= value <= high:
                gap = value - middle
                kept, total, squares = kept + 1, total + gap, squares + gap * gap
        center = self.centers[column] = middle + total / kept
        spread = math.sqrt(max(squares / kept - (total / kept) ** 2, 0.0))
        varies = ROUNDING * abs(center) < spread < math.inf
        self.spreads[column], self.gains[column] = (spread, 1 / spread) if varies else (0.0, 0.0)
        return low, high
