"""Reloads a running graph on SIGHUP, or when its files change."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from kafflow.errors import KafflowError
from kafflow.view.summary import cause

_GLANCE_SECONDS = 0.2
_STARTED_NS = time.time_ns()


def _has_terminal() -> bool:
    try:
        os.close(os.open(os.ctermid(), os.O_RDONLY | os.O_NONBLOCK))
    except OSError:
        return False
    return True


def _stamps(files: Sequence[Path]) -> dict[Path, tuple[int, ...]]:
    """What tells that a file has changed, also where an editor puts a new one in its place."""
    stamps: dict[Path, tuple[int, ...]] = {}
    for file in files:
        with suppress(OSError):
            status = file.stat()
            stamps[file] = status.st_ino, status.st_size, status.st_mtime_ns
    return stamps


class _Served(NamedTuple):
    reload: Callable[[], list[str]]
    files: Callable[[], Sequence[Path]]


class Reloader(threading.Thread):
    """Tells a wish to reload from a closed terminal, which sends SIGHUP too.

    That signal may come just before the terminal goes. So from then on the terminal is watched, and
    its loss stops the run, unless nohup has said otherwise.
    """

    def __init__(self) -> None:
        super().__init__(name="kafflow reloads", daemon=True)
        self._served: _Served | None = None
        self._had_terminal = _has_terminal()
        self._outlives_terminal = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        self._read: dict[Path, tuple[int, ...]] = {}
        self._starting, self._hangups = threading.Lock(), 0
        self.ended = threading.Event()

    @contextmanager
    def serving(
        self, reload: Callable[[], list[str]], watched: Callable[[], Sequence[Path]] | None
    ) -> Iterator[None]:
        """Call `reload` from a thread, after each SIGHUP and each change of a `watched` file."""
        files = watched or list
        # One that was saved while the graph compiled is still to be read.
        self._read = {file: s for file, s in _stamps(files()).items() if s[-1] < _STARTED_NS}
        self._served = _Served(reload, files)
        if watched:
            self._wake()
        try:
            yield
        finally:
            self._served = None

    def _wake(self) -> None:
        """Start the thread, which a run that is never reloaded does without."""
        if self._starting.acquire(blocking=False):
            self.start()

    def hang_up(self, *_: object) -> None:
        """Handle SIGHUP."""
        self._hangups += 1
        self._wake()

    def run(self) -> None:
        """A wish that comes while no graph is served waits for one."""
        answered, seen = 0, self._read
        while True:
            hangups, before = self._hangups, seen
            if self.ended.wait(_GLANCE_SECONDS):
                return None
            if hangups and self._had_terminal and not _has_terminal():
                if not self._outlives_terminal:
                    return os.kill(os.getpid(), signal.SIGTERM)
                self._had_terminal, answered = False, self._hangups
            if not (served := self._served):
                continue
            # A file that is still being written must not be taken for the whole.
            seen = _stamps(served.files())
            if hangups > answered or before == seen != self._read:
                answered = max(hangups, answered)
                self._tell(self._attempt(served.reload))
                self._read = {f: seen.get(f, stamp) for f, stamp in _stamps(served.files()).items()}

    def _attempt(self, reload: Callable[[], list[str]]) -> str:
        try:
            news = reload()
        except Exception as error:
            return f"Not reloaded; the graph goes on as it was.\n{cause(error)}"
        return f"Reloaded: {'; '.join(news) or 'nothing has changed'}."

    def _tell(self, text: str) -> None:
        with suppress(OSError):
            print(text, file=sys.stderr, flush=True)


def reload_nodes(count: int) -> list[str]:
    """Reload all the nodes that this process has started, or none."""
    from kafflow.net.control.client import Remote

    with Remote(os.getpid()) as remote:
        if len(remote.cards) < count:
            raise KafflowError("not all of its nodes are running")
        return remote.reload()


@contextmanager
def taking_hangups() -> Iterator[Reloader]:
    """Meanwhile SIGHUP does not kill the process, even as it compiles or writes its report."""
    reloader = Reloader()
    before = signal.signal(signal.SIGHUP, reloader.hang_up)
    try:
        yield reloader
    finally:
        reloader.ended.set()
        signal.signal(signal.SIGHUP, before)
