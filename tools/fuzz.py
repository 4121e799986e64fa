"""Feeds kafflow's parsers damaged graph files, messages, saved filters and saved state.

Each must be used or refused with one of kafflow's own errors, within a cap on time and memory.
Compiled code runs with bounds checks, so the first run compiles it all again. The targets are in
tests/fuzzing, where the tests run a few examples of each.
"""

import argparse
import faulthandler
import logging
import multiprocessing
import os
import resource
import sys
import tempfile
import time
import traceback
import warnings
from contextlib import chdir
from pathlib import Path
from typing import Any

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
sys.path.insert(0, str(Path(__file__).parents[1]))

import hypothesis

from kafflow.native.compiler import watch_compiling
from tests.fuzzing import TARGETS

MOST_MEMORY = 4 << 30
MOST_SECONDS = 20
_COMPILING_SECONDS = 300


def _allow(seconds: float) -> None:
    """End the process after so long, even from within compiled code."""
    faulthandler.dump_traceback_later(seconds, exit=True)


def _fuzz(name: str, seconds: float, seed: int, sweep: bool, latest: Path) -> None:
    """Print each kind of failure once. The example in hand is in `latest`, in case of a crash."""
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    faulthandler.enable()
    logging.disable()
    warnings.simplefilter("ignore")
    target, failures, count = TARGETS[name](), set[str](), 0

    def attempt(example: Any) -> None:
        nonlocal count
        count += 1
        latest.write_text(repr(example))
        _allow(MOST_SECONDS)
        try:
            target.check(example)
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} at {place.filename}:{place.lineno}"
            if kind not in failures or isinstance(error, IndexError):
                print(f"FAIL {name}: {kind}: {error!s:.200}\n     {example!r:.600}", flush=True)
            failures.add(kind)
        faulthandler.cancel_dump_traceback_later()

    settings = hypothesis.settings(
        max_examples=200,
        deadline=None,
        database=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    with watch_compiling(lambda _: _allow(_COMPILING_SECONDS)):
        for example in target.sweep() if sweep else ():
            attempt(example)
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            batch = hypothesis.given(target.examples())(lambda example: attempt(example))
            hypothesis.seed(seed + count)(settings(batch))()
    print(f"{name}: {count:,} examples, {len(failures)} kinds of failure", flush=True)
    sys.exit(2 if failures else 0)


def survives(name: str, seconds: float, seed: int, sweep: bool) -> bool:
    """Fuzz one target in a process and a folder of its own."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        latest = Path(folder, "latest example")
        process = multiprocessing.get_context("spawn").Process(
            target=_fuzz, args=(name, seconds, seed, sweep, latest)
        )
        process.start()
        process.join()
        if process.exitcode not in (0, 2) and latest.exists():
            print(f"FAIL {name}: it crashed or hung on\n     {latest.read_text():.2000}")
    return process.exitcode == 0


def main() -> int:
    """Exit with status 1 if anything fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--seconds", type=float, default=60, help="of random examples, for each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--no-sweep", action="store_true", help="do not first try every saved field"
    )
    options = parser.parse_args()
    terms = options.seconds, options.seed, not options.no_sweep
    failed = [name for name in options.only if not survives(name, *terms)]
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
