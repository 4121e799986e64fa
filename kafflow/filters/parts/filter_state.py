"""The mutable state of a filter, and the lock that serialises calls on it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, cast

from kafflow.arguments import Labels
from kafflow.filters.parts.session import BUSY, Session

_FIRST_REVIEW = 200


@dataclass(slots=True)
class FilterState:
    """All that changes in a filter. Its settings never do."""

    lock: threading.RLock = field(default_factory=threading.RLock)
    call_depth: int = 0
    session: Session | None = None
    frozen: bool = False
    input_labels: Labels | None = None
    target_labels: Labels | None = None
    sample_rate: float | None = None
    next_review: float = _FIRST_REVIEW
    fast_update: Callable[[Any, Any], float] | None = None
    fast_calls_left: float = 0

    def clear(self) -> None:
        """Return to the initial state. The lock stays, as other threads may be waiting for it."""
        self.fast_calls_left = 0
        self.fast_update = None
        self.session = None
        self.frozen = False
        self.input_labels = None
        self.target_labels = None
        self.sample_rate = None
        self.next_review = _FIRST_REVIEW


def synchronized[F: Callable[..., Any]](method: F) -> F:
    """Run a filter's method under its lock, with the lock-free path of `update` disabled.

    This is not a context manager, because Ctrl-C could interrupt one before it releases the lock.
    """

    @wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        state = self._life
        with state.lock:
            depth = state.call_depth
            control = state.session.control if state.session else [0]
            try:
                state.call_depth = depth + 1
                control[BUSY] = 1
                return method(self, *arguments, **options)
            finally:
                control[BUSY] = depth
                state.call_depth = depth

    return cast(F, call)
