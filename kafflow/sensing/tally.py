"""The figures of a run, over all its keys."""

import math

from kafflow.native import Remembered, Struct, compiled


class Tally(Struct):
    """Squared errors of a prediction, of its linear part and of persistence, on the same rows."""

    rows: Remembered[int]
    model: Remembered[float]
    linear: Remembered[float]
    persistence: Remembered[float]
    intervals: Remembered[int]
    covered: Remembered[int]

    @compiled
    def add(self, value: float, prediction: float, linear: float, previous: float) -> None:
        """Count a row, if it has a value and both predictions."""
        if math.isfinite(value + prediction + previous):
            self.rows += 1
            self.model += (value - prediction) ** 2
            self.linear += (value - linear) ** 2
            self.persistence += (value - previous) ** 2

    @compiled
    def add_interval(self, error: float, half_width: float) -> None:
        """Count whether an interval held its value."""
        if math.isfinite(error + half_width):
            self.intervals += 1
            self.covered += abs(error) <= half_width
