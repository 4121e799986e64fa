"""Makes sense of a series' timestamps."""

import math

from kafflow.native import Remembered, Struct, compiled

_MEMORY = 32
_COARSE_SHARE = 0.3


class Clock(Struct):
    """Tells rows that carry a series on from those that are late or repeated.

    Two late rows in order mean that the clock was set back, and it is then followed. Where many
    rows share their time with the last, the clock is only coarse, and none counts as repeated.
    """

    started: Remembered[bool]
    latest: Remembered[float]
    last_late: Remembered[float]
    last_value: Remembered[float]
    steps: Remembered[float]
    log_interval: Remembered[float]
    shared: Remembered[float]

    def __init__(self) -> None:
        self.last_late = math.nan

    @compiled
    def advance(self, time: float, value: float) -> float:
        """The usual intervals since the last row, and at least 1; or 0 for a row out of turn.

        `value` is any number that differs between rows with different values.
        """
        if not math.isfinite(time):
            return 1.0
        step = time - self.latest if self.started else -1.0
        if step < 0 and self.started and not time > self.last_late:
            self.last_late = time
            return 0.0
        repeated = step == 0 and value == self.last_value and self.shared < _COARSE_SHARE
        self.shared += ((step == 0) - self.shared) / 4
        self.started, self.latest, self.last_late, self.last_value = True, time, math.nan, value
        if step <= 0:
            return 0.0 if repeated else 1.0
        self.steps = min(self.steps + 1, _MEMORY)
        self.log_interval += (math.log(step) - self.log_interval) / self.steps
        return max(step / math.exp(self.log_interval), 1.0)
