"""The command that runs a graph over many files or keys."""

import json
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from kafflow.cli.options import MOST_WORKERS, check_count, offer_buffer, parse_with_graph

if TYPE_CHECKING:
    from kafflow.fleet.running import Result

_EPILOG = """Give an input several files, a folder or a quoted pattern, and each output a folder or
a pattern with {name}: each file is then a job. Or give one table and its --key: its keys are then
shared out, and the output is that of `kafflow run`."""


def _set_apart(arguments: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """The arguments with one value to an option, and the further values, as from a shell's *."""
    kept, more = list(arguments[:1]), dict[str, list[str]]()
    for argument in arguments[1:]:
        follows_value = len(kept) > 2 and kept[-2].startswith("--") and kept[-1][:1] != "-"
        if follows_value and not argument.startswith("-") and not kept[0].startswith("-"):
            more.setdefault(kept[-2][2:].replace("-", "_"), []).append(argument)
        else:
            kept.append(argument)
    return kept, more


def fleet_command(parser: ArgumentParser, arguments: Sequence[str]) -> int:
    """Run a graph on Dask's workers, and print the summary."""
    parser.epilog = _EPILOG
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="local processes (default: cores)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask cluster instead")
    offer_buffer(parser)
    parser.add_argument("--json", action="store_true", help="print every job's summary as JSON")
    arguments, more = _set_apart(arguments)
    template, values, options = parse_with_graph(parser, arguments, accumulate_paths=True)
    for name in values:
        if template.parameters[name].type == "path":
            values[name], *other_paths = dict.fromkeys([*values[name], *more.pop(name, ())])
            if other_paths:
                more[name] = other_paths
    check_count("--workers", options.workers, MOST_WORKERS)
    from kafflow.fleet.files import FileJobs
    from kafflow.fleet.keys import KeyJobs
    from kafflow.fleet.running import Fleet
    from kafflow.view.progress import progress_view
    from kafflow.view.summary import as_text

    files, screen = FileJobs(template, values, more), sys.stdout
    # The workers and the scratch files are then cleared away, as after Ctrl-C.
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with progress_view() as view:
            progress = partial(view.running, unit="jobs")
            fleet = Fleet(options.scheduler, options.workers, options.buffer, progress)
            if files.are_wanted:
                result = fleet.over_files(files)
            else:
                keys = KeyJobs(template.blocks(values), template.problems)
                screen = sys.stderr if keys.writes_standard_output else screen
                result = fleet.over_keys(keys)
    finally:
        signal.signal(signal.SIGTERM, before)
    print(_as_json(result) if options.json else as_text(result.summary), file=screen)
    for name, failure in result.failures.items():
        print(f"{name} failed: {failure.message}", file=sys.stderr)
    mistakes = [failure for failure in result.failures.values() if failure.mistake]
    return 2 if len(mistakes) == len(result.jobs) else int(not result.summary.complete)


def _as_json(result: Result) -> str:
    from kafflow.fleet.jobs import Failure
    from kafflow.view.summary import as_data

    jobs = {
        name: {"error": each.message} if isinstance(each, Failure) else as_data(each)
        for name, each in result.jobs.items()
    }
    return json.dumps(as_data(result.summary) | {"jobs": jobs})
