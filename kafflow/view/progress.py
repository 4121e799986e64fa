"""Progress on standard error: a live bar on a terminal, and a few plain lines elsewhere."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kafflow.graph.rhythm import Rhythm
from kafflow.native.compiler import watch_compiling

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS = 0.25


def log_rhythm(longest: float = 3600) -> Rhythm:
    """The pace of lines in a log. They grow rare, so that a service does not fill its journal."""
    return Rhythm(10, longest, share=1)


class ProgressView:
    """Stays silent, and leaves rich unimported, through a run too short to need it."""

    def __init__(self, plain: bool) -> None:
        self._terminal = sys.stderr.isatty() and not plain
        self._bar: Progress | None = None
        self._compiled = 0
        self._rhythm = Rhythm(_QUIET_SECONDS, _QUIET_SECONDS, 1) if self._terminal else log_rhythm()
        self._shown: int | None = None

    def compiling(self, name: str) -> None:
        """Tell that a function is being compiled."""
        self._compiled += 1
        if self._terminal:
            self._draw(f"Compiling, first run only: {self._compiled} functions ({name})", 0, None)
        elif self._compiled == 1:
            print("Compiling; later runs will start at once.", file=sys.stderr, flush=True)

    def running(self, samples: int, total: int | None, unit: str = "samples") -> None:
        """Tell how far a run has come."""
        if not self._rhythm.due:
            return
        text = f"{samples:,} of {total:,} {unit}" if total else f"{samples:,} {unit}"
        with self._rhythm.beat():
            if self._shown is None:
                self._shown = 0
            elif self._terminal:
                self._draw(text, samples, total)
            elif samples != self._shown:
                self._shown = samples
                print(text, file=sys.stderr, flush=True)

    def _draw(self, text: str, done: int, total: int | None) -> None:
        if self._bar is None:
            from rich import console, progress

            columns = progress.BarColumn(), progress.TimeElapsedColumn(), "{task.description}"
            screen = console.Console(stderr=True)
            self._bar = progress.Progress(
                *columns, console=screen, transient=True, redirect_stdout=False
            )
            self._bar.add_task(text, total=None)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=text, completed=done, total=total)

    def close(self) -> None:
        """Clear the bar."""
        if self._bar is not None:
            self._bar.stop()


@contextmanager
def progress_view(plain: bool = False) -> Iterator[ProgressView]:
    """A view that follows compiling by itself. One that shares the screen must be `plain`."""
    view = ProgressView(plain)
    try:
        with watch_compiling(view.compiling):
            yield view
    finally:
        view.close()
