"""Hands messages from the thread that receives them to the graph."""

import threading
from collections import deque

MOST_INBOX_BYTES = 1 << 26
# About what Python needs for a message, beyond its payload.
_OVERHEAD_BYTES = 512
_BATCH_BYTES = 1 << 19


class Inbox[T]:
    """A queue that is bounded in bytes, and that can be closed under a thread which waits."""

    def __init__(self) -> None:
        self._items: deque[tuple[T, int]] = deque()
        self._changed, self._bytes, self._closed = threading.Condition(), 0, False

    def __len__(self) -> int:
        return len(self._items)

    def put(self, item: T, size: int, seconds: float | None = None) -> bool:
        """Wait at most so long for room. Returns whether there was any."""
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._bytes < MOST_INBOX_BYTES, seconds)
            if self._bytes >= MOST_INBOX_BYTES:
                return False
            self._items.append((item, size + _OVERHEAD_BYTES))
            self._bytes += size + _OVERHEAD_BYTES
            self._changed.notify_all()
        return True

    def take(self) -> list[T]:
        """The oldest items, as many as make a batch."""
        batch = []
        with self._changed:
            until = max(self._bytes - _BATCH_BYTES, 0)
            while self._bytes > until:
                item, size = self._items.popleft()
                batch.append(item)
                self._bytes -= size
            self._changed.notify_all()
        return batch

    def wait(self, seconds: float) -> None:
        """Return when there is an item, or when the time is up."""
        with self._changed:
            self._changed.wait_for(lambda: self._items, seconds)

    def close(self) -> None:
        """From now on `put` never waits."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()
