"""What the time of day and the weekday say about a series."""

import math

from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined

PHASES = 2
FEATURES = PHASES + 4

_DAY = 86_400
_SLOTS_A_DAY = 288
_MEMORY = 4


@inlined
def write_phases(time: float, features: Array) -> None:
    """The time of day, as a point on a circle."""
    angle = 2 * math.pi * (time % _DAY) / _DAY
    known = math.isfinite(angle)
    features[0], features[1] = (math.cos(angle), math.sin(angle)) if known else (0.0, 0.0)


class Calendar(Struct):
    """The usual value in each five minutes of the day, and then in each of the week."""

    means: Remembered[Array]
    counts: Remembered[Array]

    def __init__(self, dated: bool) -> None:
        self.means, self.counts = aligned_zeros((2, 8 * _SLOTS_A_DAY * dated))

    @compiled
    def describe(self, known_at: float, known: float, fresh: bool, time: float, x: Array) -> None:
        """Write the features for `time`, given the latest known value, and learn that if `fresh`.

        For the day and for the week, they are the usual change between the two times, and how far
        the known value lay from the usual one.
        """
        write_phases(time, x)
        x[PHASES:] = 0
        if not math.isfinite(time + known_at):
            return
        means, counts, change, anomaly = self.means, self.counts, 0.0, 0.0
        for cycle in range(2):
            then, now = _slot(known_at, cycle), _slot(time, cycle)
            # Until the week has come round, the day stands in for it.
            if counts[then] > 0 and counts[now] > 0:
                change, anomaly = means[now] - means[then], known - means[then]
            x[PHASES + 2 * cycle], x[PHASES + 2 * cycle + 1] = change, anomaly
            if fresh:
                counts[then] = min(counts[then] + 1, _MEMORY)
                means[then] += (known - means[then]) / counts[then]


@inlined
def _slot(time: float, weekly: int) -> int:
    slots = _SLOTS_A_DAY * (7 if weekly else 1)
    # Rounding keeps a sample that comes a second early in its slot.
    return weekly * _SLOTS_A_DAY + int((time * _SLOTS_A_DAY / _DAY + 0.5) % slots) % slots
