"""The latest samples, kept for calibration and replay."""

from collections.abc import Mapping

from kafflow.native import Array, Remembered, Struct, aligned_zeros, inlined

LARGEST_COUNT = 1 << 60


class Recent(Struct):
    """A ring of samples, numbered from 0: each one's inputs, then its targets."""

    rows: Remembered[Array]
    count: Remembered[int]
    inputs: int

    def __init__(self, capacity: int, inputs: int, targets: int) -> None:
        self.rows, self.inputs = aligned_zeros((capacity, inputs + targets)), inputs

    def limits(self) -> Mapping[str, int]:
        """The count must not be negative."""
        return {"count": LARGEST_COUNT}

    @inlined
    def slot(self, number: int) -> int:
        """The row of a sample that is still in the ring."""
        return number % len(self.rows)

    @inlined
    def push(self, x: Array, targets: Array) -> None:
        """Add a sample."""
        row = self.rows[self.slot(self.count)]
        for k in range(len(x)):
            row[k] = x[k]
        for i in range(len(targets)):
            row[len(x) + i] = targets[i]
        self.count += 1
