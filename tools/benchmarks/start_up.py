"""The time to the first sample, with the cache warm and cold."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Row, process_timer, race

COLD_SECONDS = 30
ONE_FUNCTION = "import numba\n@numba.njit(cache=True)\ndef f(x):\n    return x + 1\nf(1.0)\n"


def rows(quick: bool) -> Iterator[Row]:
    """A whole `kafflow run` of KRLS-T on a table of three rows, exit included."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "one.py").write_text(ONE_FUNCTION)
        Path(folder, "in.csv").write_text("u,y\n0.1,0.2\n0.3,0.4\n0.5,0.6\n")
        options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": f"{folder}/cache"}}
        arguments = ["run", "track", "--input", "in.csv", "--out", "out.csv", "--width", "1"]
        ours = process_timer([sys.executable, "-m", "kafflow", *arguments], **options)
        theirs = process_timer([sys.executable, "one.py"], **options)
        yield Row("kafflow run, cache cold", ours(), COLD_SECONDS, "the limit", must=1)
        times = race(ours, theirs, rounds=4 if quick else 10)
        yield Row("kafflow run, cache warm", *times, "one cached Numba function", 1 / 2, 1 / 1.3)
