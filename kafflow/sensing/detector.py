"""Anomaly scores and alarms for one series."""

import math
from typing import NamedTuple

from kafflow.filters.tuning.scales import ROUNDING
from kafflow.native import Remembered, Struct, StructList, compiled, inlined
from kafflow.sensing.past import DOUBT_FADE, FIRST_ROWS, LAGS, is_wild

CAUSES = ("", "surprise", "range", "stuck")
_NONE, _SURPRISE, _RANGE, _STUCK = range(4)

_VALUE_MEMORIES, _ERROR_MEMORIES = (1, 5, 20), (1, 8)
_CENTER_MEMORY = 2000
_FADE = 0.9999
# Records are broken all the time at first, so the margin starts wide: this over the rows seen.
_EARLY_MARGIN = 20
_WARM_UP_ROWS = 50
_MOST_DOUBTS = 8
_SCORE_WIDTH = 0.1
_LEAST_SCORE_LOG = 20.0
_BELOW_ALARM = 0.499
_STUCK_RUNS, _LEAST_STUCK_ROWS = 3, 24


class Rules(NamedTuple):
    """When to raise an alarm. `stuck_rows` of 0 leaves that to the series' own habits."""

    margin: float
    low: float
    high: float
    stuck_rows: int
    hold_off_rows: int


class Envelope(Struct):
    """The range that a smoothed signal has kept to. Old records fade towards its mean."""

    memory: int
    rows: Remembered[int]
    level: Remembered[float]
    center: Remembered[float]
    low: Remembered[float]
    high: Remembered[float]

    def __init__(self, memory: int) -> None:
        self.memory = memory

    @compiled
    def excess(self, value: float) -> float:
        """Take a value, and return how far the signal is now outside, as a share of the range."""
        self.rows += 1
        level = self.level = self.level + (value - self.level) / min(self.rows, self.memory)
        center = self.center = self.center + (level - self.center) / min(self.rows, _CENTER_MEMORY)
        if self.rows == 1:
            self.low = self.high = level
        beyond, span = max(level - self.high, self.low - level), self.high - self.low
        self.low = min(center + (self.low - center) * _FADE, level)
        self.high = max(center + (self.high - center) * _FADE, level)
        # Rounding in the smoothing must not break the record of a signal that never moved.
        rounding = ROUNDING * abs(level)
        return (beyond - rounding) / (span + rounding) if beyond else -1.0 * (span == 0)


class Detector(Struct):
    """Surprise is a value or a forecast error, alone or in a run, beyond all seen before.

    The score passes 0.5 exactly where there is an alarm. A rule that stays broken raises one alarm,
    and after any alarm, surprises wait for `hold_off_rows` rows.
    """

    values: StructList[Envelope]
    errors: StructList[Envelope]
    margin: float
    low: float
    high: float
    stuck_rows: int
    hold_off_rows: int
    rows: Remembered[int]
    quiet_until: Remembered[int]
    side: Remembered[int]
    doubts: Remembered[float]
    distrust_until: Remembered[int]
    previous: Remembered[float]
    run: Remembered[int]
    longest_run: Remembered[int]

    def __init__(self, rules: Rules) -> None:
        self.values = StructList(map(Envelope, _VALUE_MEMORIES))
        self.errors = StructList(map(Envelope, _ERROR_MEMORIES))
        self.margin, self.low, self.high, self.stuck_rows, self.hold_off_rows = rules

    @compiled
    def forget_records(self) -> None:
        """Start the envelopes again."""
        for envelope in self.values:
            envelope.rows = 0
        for envelope in self.errors:
            envelope.rows = 0

    @compiled
    def step(self, value: float, error: float) -> tuple[float, int]:
        """A value's score, and the position in `CAUSES` of its alarm."""
        self.rows += 1
        excess = math.inf if self._is_glitch(value) else self._excess(value, error)
        margin = self.margin + _EARLY_MARGIN / self.rows
        score = 1 / (1 + math.exp(min((margin - excess) / _SCORE_WIDTH, _LEAST_SCORE_LOG)))
        cause = self._broken_rule(value)
        if cause != _NONE:
            score = 1.0
        elif score >= 0.5 and self.rows > max(self.quiet_until, _WARM_UP_ROWS):
            cause = _SURPRISE
        else:
            return min(score, _BELOW_ALARM), _NONE
        self.quiet_until = self.rows + self.hold_off_rows
        return score, cause

    @inlined
    def _is_glitch(self, value: float) -> bool:
        """A few wild values set no record, which would blind it; nor do the errors after them."""
        raw = self.values[0]
        wild = raw.rows >= FIRST_ROWS and is_wild(value, raw.low, raw.high)
        self.doubts = DOUBT_FADE * self.doubts + wild
        glitch = math.isinf(value) or (wild and self.doubts < _MOST_DOUBTS)
        if glitch:
            self.distrust_until = self.rows + LAGS
        return glitch

    @inlined
    def _excess(self, value: float, error: float) -> float:
        excess = -1.0
        for envelope in self.values:
            excess = max(excess, envelope.excess(value))
        trusted = math.isfinite(error) and self.rows > self.distrust_until
        for index in range(len(self.errors) if trusted else 0):
            excess = max(excess, self.errors[index].excess(error))
        return excess

    @inlined
    def _broken_rule(self, value: float) -> int:
        before, self.side = self.side, int(value > self.high) - int(value < self.low)
        usual = max(_STUCK_RUNS * self.longest_run, _LEAST_STUCK_ROWS)
        if value != self.previous:
            self.longest_run, self.run, self.previous = max(self.longest_run, self.run), 0, value
        self.run += 1
        if self.side and self.side != before:
            return _RANGE
        return _STUCK if self.run == (self.stuck_rows if self.stuck_rows else usual) else _NONE
