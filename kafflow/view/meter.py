"""The meter of a live run: whatever each block's status gives."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from kafflow.graph.block import Report
from kafflow.graph.rhythm import Rhythm
from kafflow.graph.summary import Progress
from kafflow.view.progress import log_rhythm
from kafflow.view.summary import reading

Status = Mapping[str, Report]

_BAR_CELLS = 24
_BAR_RANGE_DB = 72
_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_BETWEEN_LOOKS = 1
_MOST_SECONDS_BETWEEN_ALARMS = 600


def _bar(name: str, value: float | int | str) -> str:
    """A level fills the bar as it nears 0 dB, and a reduction as it leaves 0 dB."""
    if isinstance(value, str) or not math.isfinite(value):
        return ""
    if name.endswith("_percent"):
        share = value / 100
    elif name.endswith("_db"):
        share = value / _BAR_RANGE_DB + (0 if name.endswith("reduction_db") else 1)
    else:
        return ""
    return ("█" * round(_BAR_CELLS * min(max(share, 0), 1))).ljust(_BAR_CELLS, "·")


def notes_of(status: Status) -> list[str]:
    """The notes, each after its block's name."""
    return [f"{block}: {note}" for block, report in status.items() for note in report.notes]


def as_panel(status: Status) -> str:
    """A line for each figure, and then the notes."""
    width, lines = max(map(len, status), default=0), []
    for block, report in status.items():
        for index, figure in enumerate(report.figures.items()):
            label, value = reading(*figure)
            owner = "" if index else block
            lines.append(f"{owner:<{width}}  {label:<16}{value:>11}  {_bar(*figure)}".rstrip())
    return "\n".join([*lines, *notes_of(status), "Ctrl-C stops."])


def as_line(status: Status) -> str:
    """The same on one line, for a log."""
    parts = [
        f"{block}: {', '.join(' '.join(reading(*each)) for each in report.figures.items())}"
        for block, report in status.items()
        if report.figures
    ]
    return " | ".join([*parts, *notes_of(status)])


def _now_and_then(show: Callable[[], object], seconds: float) -> Progress:
    rhythm = Rhythm(seconds, seconds, share=1)

    def progress(samples: int, total: int | None) -> None:
        if rhythm.due:
            with rhythm.beat():
                show()

    return progress


def _log(status: Callable[[], Status]) -> Callable[[], None]:
    """Prints a line ever more rarely, and sooner for new dropouts or notes."""
    routine, alarm = log_rhythm(), log_rhythm(_MOST_SECONDS_BETWEEN_ALARMS)
    told: object = None

    def look() -> None:
        nonlocal told
        now = status()
        troubles = notes_of(now), [report.figures.get("dropouts") for report in now.values()]
        if routine.due or (troubles != told and alarm.due):
            with (routine if routine.due else alarm).beat():
                told = troubles
                print(as_line(now), file=sys.stderr, flush=True)

    return look


@contextmanager
def meter(status: Callable[[], Status]) -> Iterator[Progress]:
    """Shows the status on standard error: as a panel on a terminal, and elsewhere as lines."""
    if not sys.stderr.isatty():
        yield _now_and_then(_log(status), _SECONDS_BETWEEN_LOOKS)
        return
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    screen = Console(stderr=True)
    with Live(console=screen, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield _now_and_then(
            lambda: live.update(Text(as_panel(status())), refresh=True), _SECONDS_BETWEEN_FRAMES
        )
