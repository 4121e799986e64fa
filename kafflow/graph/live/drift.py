"""Finds how much faster one device's clock runs than another's."""

import math

from kafflow.native import Struct, inlined

_MOST_DRIFT = 2e-3
_MOST_LEEWAY_SECONDS = 0.015
_JUMP_SHARE = 0.6
_MOST_READINGS = 1200
_RETURN_SECONDS = 120.0


class DriftTracker(Struct):
    """Fits a line to how long rows wait in a queue, and gives the speed that holds the wait steady.

    A buffer is handled late at times, but never early. So each reading takes the earliest of both
    sides' `origin`s: the time at which a side would have begun, had it always kept its present
    pace. The fit is least squares, and turns into an alpha-beta filter as its memory fills.

    A sound server makes the wait wander by milliseconds, in ramps that look like drift. So
    `correction` is exactly 0 until the wait has moved by `leeway`, and two devices on one clock
    pass their samples unchanged. A sudden move by most of `leeway` is lost audio, and not drift.
    """

    leeway: float
    drift: float
    correction: float
    engaged: bool
    writer_origin: float
    reader_origin: float
    anchor: float
    anchored: bool
    excess: float
    readings: int

    def __init__(self, reserve_s: float) -> None:
        self.leeway = min(reserve_s / 3, _MOST_LEEWAY_SECONDS)
        self.writer_origin = self.reader_origin = math.inf

    @inlined
    def note(self, writer_origin: float, reader_origin: float) -> None:
        """Take in one buffer's timing."""
        self.writer_origin = min(self.writer_origin, writer_origin)
        self.reader_origin = min(self.reader_origin, reader_origin)

    @inlined
    def lose_track(self) -> None:
        """The wait has changed for a reason other than drift."""
        self.writer_origin = self.reader_origin = math.inf
        self.anchored = False

    @inlined
    def update(self, seconds: float) -> None:
        """Make a reading of the buffers noted in the last `seconds`."""
        wait = self.reader_origin - self.writer_origin
        self.writer_origin = self.reader_origin = math.inf
        if not math.isfinite(wait):
            return
        self.excess += (self.drift - self.correction) * seconds
        surprise = wait - self.anchor - self.excess
        if not self.anchored or abs(surprise) > _JUMP_SHARE * self.leeway:
            self.anchor, self.anchored = wait - self.excess, True
            self.readings = max(self.readings, 1)
            return
        n = self.readings = min(self.readings + 1, _MOST_READINGS)
        self.excess += surprise * 2 * (2 * n - 1) / (n * (n + 1))
        self.drift += surprise * 6 / (n * (n + 1)) / seconds
        if not self.engaged and abs(self.excess) > self.leeway:
            # Holding the wait where it now is spares the pitch a detour.
            self.engaged, self.anchor, self.excess = True, self.anchor + self.excess, 0.0
        if self.engaged:
            wanted = self.drift + self.excess / _RETURN_SECONDS
            self.correction = min(max(wanted, -_MOST_DRIFT), _MOST_DRIFT)
