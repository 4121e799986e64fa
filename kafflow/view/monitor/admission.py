"""Who may use a monitor: a browser that has shown a ticket, and now holds the key.

A ticket travels in a link, and a link that is clicked goes onto a command line, which every user of
the machine can list. So a ticket works once, and the key never appears in a link.
"""

import secrets
import threading
from collections.abc import Callable


def _matches(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


class Admission:
    """`on_entry` is called each time that the `ticket` has been used and replaced."""

    def __init__(self, on_entry: Callable[[], object]) -> None:
        self.ticket, self._key = secrets.token_urlsafe(), secrets.token_urlsafe()
        self._on_entry, self._lock = on_entry, threading.Lock()

    def redeem(self, ticket: str) -> str | None:
        """The key, in exchange for the ticket."""
        with self._lock:
            if not _matches(ticket, self.ticket):
                return None
            self.ticket = secrets.token_urlsafe()
            self._on_entry()
        return self._key

    def admits(self, key: str) -> bool:
        """Whether this is the key."""
        return _matches(key, self._key)
