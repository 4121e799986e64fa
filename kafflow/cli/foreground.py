"""Runs a graph at a terminal: its progress, signals, steering and report."""

import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from kafflow.cli.reloading import taking_hangups
from kafflow.errors import KafflowError

if TYPE_CHECKING:
    from kafflow.graph.graph import Graph
    from kafflow.graph.summary import Progress, Summary
    from kafflow.view.report import ReportFile

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stopping_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal stops the run between buffers. A second interrupts whatever it waits for."""

    def handle(*_: object) -> None:
        stop()
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.default_int_handler)

    before = {number: signal.signal(number, handle) for number in _STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _steerable(graph: Graph, name: str, options: Namespace | None) -> Iterator[None]:
    """Let the control socket, signals and a watched file reach a run."""
    node, local = (options.node, options.local) if options else (None, None)
    # Local nodes are reloaded together, by the process that started them.
    watched = (lambda: graph.files) if options and options.watch and not local else None
    with ExitStack() as stack:
        stack.enter_context(stopping_on_signals(graph.stop))
        reloader = options.reloader if options else stack.enter_context(taking_hangups())
        stack.enter_context(reloader.serving(graph.reload, watched))
        try:
            stack.enter_context(graph.listen(name, node=node, pid=local and os.getppid()))
        except (KafflowError, OSError) as error:
            print(f"This run cannot be steered: {error}", file=sys.stderr)
        yield


def _both(first: Progress, second: Progress | None) -> Progress:
    return first if second is None else lambda *counts: (first(*counts), second(*counts))


def run_in_foreground(
    graph: Graph,
    name: str,
    options: Namespace | None = None,
    state: Path | None = None,
    also: Progress | None = None,
) -> Summary:
    """Compile and run, with a progress bar or a live meter. Progress is `also` told to another."""
    from kafflow.view.progress import progress_view

    with progress_view(plain=bool(options and options.local)) as view:
        graph.compile(starting=True)
        if not graph.is_live:
            with _steerable(graph, name, options):
                return graph.run(_both(view.running, also), state=state)
    from kafflow.view.meter import meter

    with meter(graph.status) as show, _steerable(graph, name, options):
        return graph.run(_both(show, also), state=state)


def offer_report(parser: ArgumentParser) -> None:
    """Add the option that `start_report` serves."""
    parser.add_argument(
        "--report", type=Path, metavar="FILE.html", help="write a page that shows what the run did"
    )


def start_report(
    stack: ExitStack, graph: Graph, path: Path, title: str, about: str = ""
) -> ReportFile:
    """Record a graph. Its report is written as the stack closes, and so after the summary."""
    from kafflow.view.progress import progress_view
    from kafflow.view.report import reporting

    with progress_view():
        report = stack.enter_context(reporting(graph, path, title, about))
        graph.compile(starting=True)
    return report
