"""Audio on its way from one thread to another."""

import numpy as np

from kafflow.graph.interpolation import windowed_sincs
from kafflow.native import Array, Struct, compiled, inlined
from kafflow.native.rows import copy_values
from kafflow.native.sharing import SharedRing, publish

TAPS = 48
_PHASES = 256


def _fractional_delays() -> Array:
    """Windowed sincs that read from 0 to 1 row ahead, in `_PHASES` steps."""
    lags = np.arange(TAPS) - (TAPS // 2 - 1) - np.linspace(0, 1, _PHASES + 1)[:, np.newaxis]
    return windowed_sincs(lags).astype(np.float32)


class Line(Struct):
    """A shared ring of float32 rows, which its reader may take at a slightly different speed.

    The writer publishes its `origin` for a `DriftTracker`, and sets `ended` after its last row.
    `phase` is how far the reader stands past the first waiting row.
    """

    ring: SharedRing
    rows: Array
    rate: float
    origin: float
    ended: int
    phase: float
    delays: Array

    def __init__(self, ring: SharedRing, rate: float, rows: Array) -> None:
        self.ring, self.rate, self.rows = ring, rate, rows
        self.origin, self.delays = np.inf, _fractional_delays()

    @compiled
    def write(self, samples: Array) -> bool:
        """Add all the rows or none, and say which."""
        ring, width, count = self.ring, self.rows.shape[1], len(samples)
        if ring.room() < count:
            return False
        start, room = ring.writable()
        before_end = min(count, room)
        copy_values(self.rows, start * width, samples, 0, before_end * width)
        copy_values(self.rows, 0, samples, before_end * width, (count - before_end) * width)
        ring.commit(count)
        return True

    @inlined
    def stamp(self, now: float) -> None:
        """Tell the reader that the rows so far were there at this time."""
        publish(self, "origin", now - self.ring.last / self.rate)

    @inlined
    def read(self, samples: Array, count: int) -> None:
        """Take `count` rows as they are."""
        ring, rows = self.ring, self.rows
        for t in range(count):
            for channel in range(rows.shape[1]):
                samples[t, channel] = rows[ring.place(ring.first + t), channel]
        ring.release(count)

    @inlined
    def read_at(self, samples: Array, speed: float) -> None:
        """Fill `samples`, moving `speed` rows for each. It looks `TAPS // 2` rows ahead."""
        ring, rows, delays = self.ring, self.rows, self.delays
        # The rows just behind the reader are intact unless the ring is full, when audio is lost.
        oldest, position = ring.first - (TAPS // 2 - 1), self.phase
        for t in range(len(samples)):
            row, steps = int(position), position % 1 * _PHASES
            step, share = int(steps), steps % 1
            for channel in range(rows.shape[1]):
                early = late = 0.0
                for tap in range(TAPS):
                    value = rows[ring.place(oldest + row + tap), channel]
                    early += value * delays[step, tap]
                    late += value * delays[step + 1, tap]
                samples[t, channel] = early + share * (late - early)
            position += speed
        self.phase = position % 1
        ring.release(int(position))
