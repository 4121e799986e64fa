"""Ranks inputs by greedy forward selection."""

from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled

_RIDGE = 1e-7


class Ranking(Struct):
    """Sums of products of standardised inputs and targets, less what chosen inputs explain."""

    moments: Remembered[Array]
    samples: Remembered[float]
    inputs: int

    def __init__(self, inputs: int, targets: int) -> None:
        self.moments, self.inputs = aligned_zeros((inputs + targets,) * 2), inputs

    @inlined
    def clear(self) -> None:
        """Forget all samples."""
        self.moments[:], self.samples = 0, 0.0

    @inlined
    def add(self, row: Array) -> None:
        """Count a sample."""
        self.samples += 1
        for i in range(len(row)):
            add_scaled(self.moments[i], row[i], row, len(row))

    @compiled
    def best(self, order: Array, first: int) -> int:
        """The place, from `first` on, of the input that explains most of what is left."""
        moments, best, most = self.moments, first, 0.0
        for place in range(first, len(order)):
            column, explained = order[place], 0.0
            for target in range(self.inputs, len(moments)):
                explained += moments[column, target] ** 2 / (abs(moments[column, column]) + _RIDGE)
            # The margin keeps rounding, and so the units, from choosing between equals.
            if explained > most * (1 + 1e-6) + _RIDGE:
                best, most = place, explained
        return best

    @compiled
    def choose(self, column: int) -> float:
        """Regress every other column on this one. Returns the targets' mean residual variance."""
        moments, residual = self.moments, 0.0
        pivot = abs(moments[column, column]) + _RIDGE
        for i in range(len(moments)):
            if i != column:
                add_scaled(moments[i], -moments[i, column] / pivot, moments[column], len(moments))
        for target in range(self.inputs, len(moments)):
            residual += moments[target, target]
        return residual / (len(moments) - self.inputs) / max(self.samples, 1.0)
