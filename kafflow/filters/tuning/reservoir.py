"""A uniform random sample of a stream."""

from collections.abc import Mapping

from kafflow.filters.tuning.recent import LARGEST_COUNT, Recent
from kafflow.native import Array, Remembered, Struct, inlined
from kafflow.native.rows import copy_values

# The "minimal standard" Lehmer generator, whose products fit in int64.
_MULTIPLIER = 48271
_MODULUS = 2**31 - 1


class Reservoir(Struct):
    """Reservoir sampling that keeps `samples` shuffled, so that any prefix is a uniform sample."""

    samples: Recent
    seen_count: Remembered[int]
    random_state: Remembered[int]

    def __init__(self, capacity: int, inputs: int, targets: int) -> None:
        self.samples = Recent(capacity, inputs, targets)
        self.random_state = _MULTIPLIER

    def limits(self) -> Mapping[str, int]:
        """Both determine an index."""
        return {"seen_count": LARGEST_COUNT, "random_state": _MODULUS - 1}

    def consistent(self) -> bool:
        """No row is dropped until the capacity is reached."""
        return self.samples.count == min(self.seen_count, len(self.samples.rows))

    @inlined
    def add_row(self, row: Array) -> None:
        """Store `row` with probability capacity / `seen_count`."""
        samples = self.samples
        self.seen_count += 1
        self.random_state = self.random_state * _MULTIPLIER % _MODULUS
        index = int(self.random_state / _MODULUS * self.seen_count)
        if samples.count < len(samples.rows):
            copy_values(samples.rows[samples.count], 0, samples.rows[index], 0, len(row))
            samples.count += 1
        if index < samples.count:
            copy_values(samples.rows[index], 0, row, 0, len(row))
