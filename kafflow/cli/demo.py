"""The command that shows what kafflow does, on a simulated echo."""

import os
from argparse import ArgumentParser
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from kafflow.cli.foreground import offer_report, run_in_foreground, start_report
from kafflow.errors import KafflowError


def _new_folder(name: str) -> Path:
    """A folder that did not exist, so that nobody's files are overwritten."""
    folder, number = Path(name), 1
    while os.path.lexists(folder):
        number += 1
        folder = Path(f"{name}-{number}")
    folder.mkdir()
    return folder


def demo_command(parser: ArgumentParser, arguments: Sequence[str]) -> int:
    """Run the shipped graph `demo`, and compare its cancellers."""
    offer_report(parser)
    path = parser.parse_args(arguments).report
    from kafflow.graph.graph import Graph
    from kafflow.graph.reading.template import shipped
    from kafflow.view.demo import describe, paragraphs

    folder = _new_folder("kafflow-demo")
    graph = Graph.from_yaml(shipped()["demo"], folder=folder)
    with ExitStack() as stack:
        try:
            report = path and start_report(stack, graph, path, "demo")
        except KafflowError:
            folder.rmdir()
            raise
        summary = run_in_foreground(graph, "demo")
        print(describe(summary, folder) if summary.complete else "Stopped early.", flush=True)
        if report and summary.complete:
            report.about += paragraphs(summary)
    return 0 if summary.complete else 1
