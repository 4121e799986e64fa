"""The command that searches a graph's filter settings."""

import math
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kafflow.cli.options import MOST_WORKERS, check_count, named_filters, parse_with_graph
from kafflow.errors import KafflowError, UsageError

if TYPE_CHECKING:
    from kafflow.tuner.tuning import Tuner

_EPILOG = "Give the graph's inputs as for `kafflow run`. Its outputs are not needed, or touched."
_MOST_TRIALS = 100_000


def tune_command(parser: ArgumentParser, arguments: Sequence[str]) -> None:
    """Search, print error against cost, and write the graph with the best filter."""
    parser.epilog = _EPILOG
    add = parser.add_argument
    add("--tuned", type=Path, metavar="FILE", help="a new file (default: GRAPH-tuned.yaml)")
    add("--block", metavar="NAME", help="the block to tune, if several have a filter")
    add("--max-us", type=float, default=math.inf, metavar="T", help="the most µs for a sample")
    add(
        "--filters", action="append", default=[], metavar="A,B", help="other types of filter to try"
    )
    add("--trials", type=int, default=96, metavar="N", help="how many to try (default: 96)")
    add("--workers", type=int, default=_cores(), metavar="N", help="threads (default: cores)")
    template, values, options = parse_with_graph(parser, arguments)
    destination = options.tuned or Path(f"{template.path.stem}-tuned.yaml")
    _check_new(destination)
    tuner = _tuner(options)
    from kafflow.tuner.bench import Bench
    from kafflow.tuner.rewriting import moved, with_filter
    from kafflow.view.progress import progress_view
    from kafflow.view.tuning import as_table

    with progress_view() as view:
        bench = Bench.of(template, values, options.block)
        outcome = tuner.tune(bench, partial(view.running, unit="filters"))
    print(as_table(outcome))
    if outcome.chosen is None:
        raise KafflowError(f"no filter took under {options.max_us:g} µs, so nothing was written")
    text = with_filter(template.path.read_bytes(), bench.name, outcome.chosen.trial.filter)
    with destination.open("x", encoding="utf-8") as file:
        file.write(moved(text, template.path.parent, destination.parent))
    print(f"\nWrote {destination}")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _check_new(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path} exists; name a new file with --tuned")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise UsageError(f"{path} is in a folder that does not exist or cannot be written")


def _tuner(options: Namespace) -> Tuner:
    check_count("--trials", options.trials, _MOST_TRIALS)
    check_count("--workers", options.workers, MOST_WORKERS)
    if not options.max_us > 0:
        raise UsageError(f"--max-us must be above 0, got {options.max_us}")
    from kafflow.tuner.tuning import Tuner

    filters = named_filters(options.filters)
    return Tuner(options.trials, options.workers, options.max_us / 1e6, filters)
