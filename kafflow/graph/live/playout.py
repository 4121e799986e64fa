"""Turns rows that arrive in bursts, late or on another clock into a steady stream."""

from kafflow.graph.live.drift import DriftTracker
from kafflow.graph.live.line import TAPS, Line
from kafflow.graph.running.schedule import ENDLESS
from kafflow.native import Array, Struct, compiled, inlined
from kafflow.native.sharing import observe

_REVIEW_SECONDS = 0.5
_PATIENCE_SECONDS = 0.1


class Playout(Struct):
    """Reads a line for a consumer that cannot wait, keeping `reserve` rows in hand.

    It gives silence until the reserve is there. When rows come too late it gives silence again,
    and then skips the rows that it `owed`, so that the latency is exactly what it was. If they
    never come, or it runs dry twice in a row, it starts afresh. Twice a second it reviews the
    `least_spare` rows that it had, drops any backlog, and if it `follows` another clock, adjusts
    its speed.
    """

    line: Line
    tracker: DriftTracker
    follows: bool
    reserve: int
    tolerance: int
    playing: bool
    flowing: bool
    owed: int
    overdue: int
    least_spare: int
    unreviewed: int
    reviews: int
    calm_from: int
    dropouts: int

    def __init__(self, line: Line, buffer: int, reserve_s: float, follows: bool) -> None:
        self.line, self.follows = line, follows
        # As two clocks slide past each other, a whole buffer may come just after it is due.
        self.reserve = round(reserve_s * line.rate) + (buffer + TAPS if follows else 0)
        self.tolerance = self.reserve // 2 + buffer
        self.tracker = DriftTracker(self.reserve / line.rate)
        self.flowing, self.least_spare, self.calm_from = True, ENDLESS, 1

    @compiled
    def pull(self, samples: Array, now: float) -> None:
        """Fill `samples`, at the time `now`."""
        line, count = self.line, len(samples)
        ended, waiting = observe(line, "ended"), line.ring.waiting()
        if ended:
            line.read(samples, min(waiting, count))
            _silence(samples, min(waiting, count))
            return
        spare = waiting - count
        if self.tracker.engaged:
            spare -= TAPS // 2 + 1 + int(count * abs(self.tracker.correction))
        if not self.playing:
            self._try_to_start(spare, count)
            # A block that works in hops may need all of the buffer in which its first rows came.
            self.flowing = waiting > 0
        elif spare < 0:
            self._run_dry(count)
        else:
            self.least_spare = min(self.least_spare, spare)
        if self.playing:
            self._play(samples, now)
        else:
            _silence(samples, 0)

    @inlined
    def _try_to_start(self, spare: int, count: int) -> None:
        if self.owed and spare >= self.owed + self.reserve // 2:
            self._start(self.owed)
            return
        if self.flowing and spare >= self.reserve:
            self.overdue += count
            if not self.owed or self.overdue > _PATIENCE_SECONDS * self.line.rate:
                stale = (self.follows or self.owed > 0) and spare > self.reserve + self.tolerance
                skipped = spare - self.reserve if stale else 0
                self._start(skipped)
                return
        self.owed += count if self.owed else 0

    @inlined
    def _start(self, skipped: int) -> None:
        self.line.ring.release(skipped)
        self.tracker.lose_track()
        self.playing, self.least_spare = True, ENDLESS
        self.owed = self.overdue = self.unreviewed = 0

    @inlined
    def _run_dry(self, count: int) -> None:
        self.playing = False
        self.owed = count if self.reviews >= self.calm_from else 0
        self._count_dropout()

    @inlined
    def _count_dropout(self) -> None:
        # Until the first review, the stream is still finding its latency.
        self.dropouts += self.reviews > 0
        self.calm_from = self.reviews + 1

    @inlined
    def _play(self, samples: Array, now: float) -> None:
        line, tracker = self.line, self.tracker
        tracker.note(observe(line, "origin"), now - (line.ring.first + line.phase) / line.rate)
        if tracker.engaged:
            line.read_at(samples, 1 + tracker.correction)
        else:
            line.read(samples, len(samples))
        self.unreviewed += len(samples)
        if self.unreviewed >= _REVIEW_SECONDS * line.rate:
            self._review()

    @inlined
    def _review(self) -> None:
        if self.reserve + self.tolerance < self.least_spare < ENDLESS:
            self._count_dropout()
            self._start(self.least_spare - self.reserve)
        elif self.follows and self.reviews > 0:
            self.tracker.update(self.unreviewed / self.line.rate)
        else:
            self.tracker.lose_track()
        self.reviews += 1
        self.least_spare, self.unreviewed = ENDLESS, 0


@inlined
def _silence(samples: Array, start: int) -> None:
    for t in range(start, len(samples)):
        for channel in range(samples.shape[1]):
            samples[t, channel] = 0
