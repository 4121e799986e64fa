"""Any filter, driven one sample at a time."""

import math

import numpy as np

from kafflow.filters.base import Filter
from kafflow.native import Array, Remembered, Struct, aligned_zeros, inlined
from kafflow.native.calls import Entry

_FLOAT = np.dtype(float)


class Predictor(Struct):
    """A copy of a filter with one target. Its users compile once, whatever the filter is.

    It predicts NaN until its first target is known, which is `late` samples after it is given.
    """

    run: Entry
    x: Remembered[Array]
    cells: Array
    late: int
    lessons_due: Remembered[int]

    def __init__(self, template: Filter, inputs: int, late: int = 0) -> None:
        self.late, self.lessons_due = late, 0 if template.targets else late + 1
        self._template, self.runner = template, template.runner(inputs, 1, _FLOAT)
        runner, self.x, self.cells = self.runner, aligned_zeros(inputs), aligned_zeros((3, 1, 1))
        runner.inputs.samples = self.x[np.newaxis]
        runner.targets.samples, runner.predictions.samples, runner.linear.samples = self.cells
        self.run = Entry(runner.step)

    def filter(self) -> Filter:
        """A copy of the filter, with all that it has learnt."""
        return self._template.taught_as(self.runner.models[0], len(self.x), 1, _FLOAT)

    @inlined
    def step(self, target: float) -> tuple[float, float]:
        """Predict from `x`, with and without the kernels, and then learn. NaN teaches nothing."""
        self.cells[0, 0, 0] = target
        self.run.call(1)
        if self.lessons_due:
            started = math.isfinite(target + self.cells[1, 0, 0]) or self.lessons_due <= self.late
            self.lessons_due -= started
            return math.nan, math.nan
        return self.cells[1, 0, 0], self.cells[2, 0, 0]
