"""Notices when a stream leaves what was measured and learnt of it."""

from kafflow.filters.tuning.recent import Recent
from kafflow.filters.tuning.scales import Scales
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled

OUT_OF_RANGE_SPREADS = 6
OUT_OF_RANGE_SAMPLES = 16
_STILL_SPREADS, _STILL_SAMPLES = 0.02, 128
_WRONG_RATIO, _WRONG_SAMPLES = 2.5, 48
_MISS_MEMORY = 1024
_SHRUNK_SPREADS, _SHRUNK_PROBES = 0.25, 64


@compiled
def has_shrunk(scales: Scales, recent: Recent, first: int, count: int) -> bool:
    """Whether, in some samples, every target varies far less than its scale allows for.

    Errors then fall too, so nothing else shows that a kernel has become much too wide.
    """
    for column in range(recent.inputs, len(scales.gains)):
        total = squares = 0.0
        for probe in range(_SHRUNK_PROBES):
            row = recent.rows[recent.slot(first + probe * count // _SHRUNK_PROBES)]
            value = scales.standardized(column, row[column])
            total, squares = total + value, squares + value * value
        variance = squares / _SHRUNK_PROBES - (total / _SHRUNK_PROBES) ** 2
        if not 0 < variance < _SHRUNK_SPREADS**2:
            return False
    return True


@compiled
def measure_deviation(recent: Recent, first: int, count: int) -> float:
    """The sum of the targets' mean absolute deviations in `count` samples from number `first`."""
    deviation = 0.0
    for column in range(recent.inputs, recent.rows.shape[1]):
        mean = 0.0
        for number in range(first, first + count):
            mean += recent.rows[recent.slot(number), column] / count
        for number in range(first, first + count):
            deviation += abs(recent.rows[recent.slot(number), column] - mean) / count
    return deviation


class Watch(Struct):
    """Counts how long some column has lain far out, all have kept still, or errors have been large.

    Columns keep still while they stay near where they last moved to. The other two counts fall
    again with each ordinary sample, so that bursts do not add up.
    """

    anchors: Remembered[Array]
    usual_miss: Remembered[float]
    misses: Remembered[float]
    outside: Remembered[int]
    still: Remembered[int]
    wrong: Remembered[int]

    def __init__(self, columns: int) -> None:
        self.anchors = aligned_zeros(columns)

    @compiled
    def change_age(self, scales: Scales, row: Array, miss: float) -> int:
        """How many of the latest samples surely follow a change; 0 if there has been none."""
        far = scales.is_out_of_range(row, OUT_OF_RANGE_SPREADS)
        moved, anchors = False, self.anchors
        for k in range(len(row)):
            moved |= abs(row[k] - anchors[k]) * scales.gains[k] > _STILL_SPREADS
        for k in range(len(row) if moved else 0):
            anchors[k] = row[k]
        large = _WRONG_RATIO * self.usual_miss
        self.misses = min(self.misses + 1, _MISS_MEMORY)
        counted = min(miss, 4 * large) if self.misses > 1 and large > 0 else miss
        self.usual_miss += (counted - self.usual_miss) / self.misses
        self.outside = self.outside + 1 if far else max(self.outside - 1, 0)
        self.wrong = self.wrong + 1 if miss > large else max(self.wrong - 1, 0)
        self.still = 0 if moved else self.still + 1
        if self.outside >= OUT_OF_RANGE_SAMPLES or self.wrong >= _WRONG_SAMPLES:
            age = (
                OUT_OF_RANGE_SAMPLES
                if self.outside >= OUT_OF_RANGE_SAMPLES
                else _WRONG_SAMPLES // 2
            )
            self.outside, self.wrong, self.misses = 0, 0, 0.0
            return age
        return _STILL_SAMPLES if self.still == _STILL_SAMPLES else 0
