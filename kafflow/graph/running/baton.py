"""The right to touch a graph, which its own thread lends to others between buffers."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kafflow.errors import BusyError

_PATIENCE_SECONDS = 10


class Baton:
    """A lock that the thread which moves the samples holds, as `with baton`, and others borrow.

    A borrower waits in a turnstile, through which that thread must also pass. It could otherwise
    take the lock back at once, every time.
    """

    def __init__(self) -> None:
        self._lock, self._turnstile = threading.RLock(), threading.Lock()
        self._mover: int | None = None
        self.is_wanted = self._turnstile.locked
        # For a call that is too short to lend it. Nobody waits long, so no turnstile is needed.
        self.mutex = self._lock

    def __enter__(self) -> None:
        self._take()
        self._mover = threading.get_ident()

    def __exit__(self, *_: object) -> None:
        self._mover = None
        with suppress(RuntimeError):  # Ctrl-C may strike while it is lent.
            self._lock.release()

    def _take(self) -> None:
        with self._turnstile:
            self._lock.acquire()

    @property
    def is_held(self) -> bool:
        """Whether some thread is moving samples, though it may have lent the baton."""
        return self._mover is not None

    @property
    def is_mine(self) -> bool:
        """Whether this is the thread that moves the samples, perhaps in the middle of a turn."""
        return self._mover == threading.get_ident()

    def lend(self, seconds: float = 0) -> None:
        """Let whoever waits have it, and whoever comes within some time."""
        with self.lent():
            time.sleep(seconds)

    @contextmanager
    def lent(self) -> Iterator[None]:
        """If this thread has it, let others have it meanwhile."""
        if is_mine := self.is_mine:
            self._lock.release()
        try:
            yield
        finally:
            if is_mine:
                self._take()

    @contextmanager
    def borrowed(self, patience_s: float = _PATIENCE_SECONDS) -> Iterator[None]:
        """Hold it for a moment, from any thread."""
        if not (held := self._lock.acquire(blocking=False)):
            with self._turnstile:
                held = self._lock.acquire(timeout=patience_s)
        if not held:
            raise BusyError(
                f"the graph has been in one step for {patience_s:g} s, so nothing was done;"
                " does it wait for a pipe?"
            )
        try:
            yield
        finally:
            self._lock.release()
