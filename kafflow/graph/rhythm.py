"""When to do again a chore that holds the run up."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Rhythm:
    """Rests from `shortest` seconds, doubling up to `longest`; and longer if the chore is slow.

    The chore takes at most `share` of the time.
    """

    def __init__(self, shortest: float, longest: float, share: float) -> None:
        self._rest, self._longest, self._share = shortest, longest, share
        self._next_time = 0.0

    @property
    def due(self) -> bool:
        """Whether the rest is over."""
        return time.monotonic() >= self._next_time

    @contextmanager
    def beat(self) -> Iterator[None]:
        """Time the chore, and start the next rest."""
        started = time.monotonic()
        yield
        now = time.monotonic()
        self._next_time = now + max(self._rest, (now - started) * (1 / self._share - 1))
        self._rest = min(2 * self._rest, self._longest)
