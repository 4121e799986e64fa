"""Checks an open sound device periodically, from a thread."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kafflow.native.callback import Callback

_INTERVAL_S = 0.1


@contextmanager
def supervise_device(check: Callable[[], None], callback: Callback) -> Iterator[None]:
    """Call `check` every 0.1 s while the context lasts. An exception from it ends the run."""
    stop_requested = threading.Event()

    def run_checks() -> None:
        try:
            while not stop_requested.wait(_INTERVAL_S):
                check()
        except Exception as error:
            callback.error = error

    thread = threading.Thread(target=run_checks, name="kafflow device supervisor", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_requested.set()
        thread.join()
