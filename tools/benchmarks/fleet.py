"""`kafflow fleet` with two workers against one, by the wall clock and with its start-up."""

import filecmp
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import duckdb

from benchmarks.harness import Row, Timer, race

KEYS = 32
ROWS = 4_000_000
READING = f"round(sin(range // {KEYS} / 9 + range % {KEYS}) ** 3 + random() / 9, 4)"


def _wall_timer(*arguments: object) -> Timer:
    def measure() -> float:
        start = time.perf_counter()
        command = [sys.executable, "-m", "kafflow", *map(str, arguments)]
        subprocess.run(command, check=True, capture_output=True)
        return time.perf_counter() - start

    return measure


def rows(quick: bool, count: int = ROWS) -> Iterator[Row]:
    """Forecast the keys of one table; then the same series, as a file each."""
    with tempfile.TemporaryDirectory() as name:
        folder, rounds = Path(name), 1 if quick else 2
        table = duckdb.sql(f"SELECT range % {KEYS} AS id, {READING} AS x FROM range({count})")  # noqa: S608
        table.to_csv(f"{folder}/all.csv")
        table.to_csv(f"{folder}/each", partition_by=["id"])
        forecast = "forecast", "--column", "x"
        keys = *forecast, "--input", folder / "all.csv", "--key", "id", "--out"
        _wall_timer("compile", *keys, folder / "unused.csv")()
        two, one, plain = race(
            _wall_timer("fleet", *keys, folder / "two.csv", "--workers", 2),
            _wall_timer("fleet", *keys, folder / "one.csv", "--workers", 1),
            _wall_timer("run", *keys, folder / "plain.csv"),
            rounds=rounds,
        )
        if not filecmp.cmp(folder / "two.csv", folder / "plain.csv", shallow=False):
            raise RuntimeError("the fleet's output is not that of one process")
        work = f"fleet of two, {count:,} rows in {KEYS}"
        yield Row(f"{work} keys", two, one, "one worker", must=1.6, aim=1.9)
        yield Row("  the same", two, plain, "kafflow run")
        if not quick:
            files = *forecast, "--input", folder / "each/*/*.csv", "--out", folder / "out"
            timers = (_wall_timer("fleet", *files, "--workers", workers) for workers in (2, 1))
            times = race(*timers, rounds=rounds)
            yield Row(f"{work} files", *times, "one worker", must=1.6, aim=1.9)
