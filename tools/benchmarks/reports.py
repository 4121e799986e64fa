"""What recording costs each shipped graph, and what a report adds to the demo."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import kafflow as kf
from benchmarks.graphs import KINDS
from benchmarks.harness import Row, Timer, process_timer, race, timer

MOST_SHARE, MOST_ADDED_SECONDS = 0.03, 2


def _run_timer(graph: str, options: str, count: int, recorded: bool) -> Timer:
    """Times the run alone: making the graph, and attaching the recorder, come before."""
    words = options.format(count=count).split()
    params = {
        name[2:].replace("-", "_"): value
        for name, value in zip(words[::2], words[1::2], strict=True)
    }

    def measure() -> float:
        made = kf.Graph.from_yaml(graph, **params)
        made.compile()
        if recorded:
            made.record()
        return timer(made.run, count)()

    return measure


def rows(quick: bool) -> Iterator[Row]:
    """The time for a sample with and without a recorder; then a whole command's."""
    rounds = 3 if quick else 9
    for save, count, graphs in KINDS:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            save(Path(folder), count)
            for graph, options in graphs.items():
                timers = (_run_timer(graph, options, count, each) for each in (True, False))
                times = race(*timers, rounds=rounds)
                yield Row(f"{graph}, recorded", *times, "not recorded", must=1 / (1 + MOST_SHARE))
    with tempfile.TemporaryDirectory() as folder:
        demo = [sys.executable, "-m", "kafflow", "demo"]
        timers = (process_timer(demo + more, cwd=folder) for more in (["--report", "r.html"], []))
        reported, plain = race(*timers, rounds=rounds)
        yield Row(
            "what --report adds to the demo",
            reported - plain,
            MOST_ADDED_SECONDS,
            "the limit",
            must=1,
        )
