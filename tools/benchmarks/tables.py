"""A graph that only reads and writes a table, against DuckDB copying it."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb

import kafflow as kf
from benchmarks.growth import KAFFLOW, Growth, of_command
from benchmarks.harness import Row, Timer, process_timer, race, timer

ROWS = 1_000_000
GRAPH = """
params: {input: {type: path}, out: {type: path}}
blocks:
  log: {type: table_source, path: "${input}"}
  save: {type: table_sink, path: "${out}", carry: log.carried, columns: {"*": log.values}}
"""
READINGS = "round(100 * random(), 2) AS a, round(random(), 4) AS b, round(1e3 * random(), 1) AS c"
TABLES = {
    "numbers": READINGS,
    "timestamps": f"TIMESTAMP '2020-01-01' + to_seconds(10 * range) AS time, {READINGS}",
}
COPY = "import duckdb, sys; duckdb.connect(config={'threads': 1}).sql(sys.argv[1])"


class Work:
    """The files of one table, and the ways to copy it."""

    def __init__(self, folder: Path, columns: str, count: int) -> None:
        self.graph, self.out = folder / "copy.yaml", folder / "out.csv"
        self.table = folder / f"{count}.csv"
        self.graph.write_text(GRAPH)
        duckdb.sql(f"COPY (SELECT {columns} FROM range({count})) TO '{self.table}'")  # noqa: S608
        self.arguments = ["run", self.graph, "--input", self.table, "--out", self.out]
        self.statement = f"COPY (FROM '{self.table}') TO '{self.out}'"

    def ours(self) -> None:
        """Check the graph, open the table and copy it."""
        kf.Graph.from_yaml(self.graph, input=self.table, out=self.out).run()

    def theirs(self) -> None:
        """The same by DuckDB alone."""
        duckdb.connect(config={"threads": 1}).sql(self.statement)

    def commands(self) -> tuple[Timer, Timer]:
        """Both as whole programs, with their imports."""
        copy = [sys.executable, "-c", COPY, self.statement]
        return process_timer([*KAFFLOW, *self.arguments]), process_timer(copy)


def rows(quick: bool) -> Iterator[Row]:
    """A million rows of CSV, with and without timestamps; then ten million."""
    rounds = 3 if quick else 7
    with tempfile.TemporaryDirectory() as folder:
        for name, columns in TABLES.items():
            work = Work(Path(folder), columns, ROWS)
            times = race(timer(work.ours), timer(work.theirs), rounds=rounds)
            yield Row(f"copy a million rows, {name}", *times, "DuckDB", must=1 / 2)
            whole = race(*work.commands(), rounds=rounds)
            yield Row("  as a whole command", *whole, "Python with DuckDB", aim=1 / 2)
        if quick:
            return
        large = Work(Path(folder), columns, 10 * ROWS)
        scaled = race(timer(large.ours, 10), timer(work.ours), rounds=2)
        yield Row("a million rows of ten million", *scaled, "a million alone", must=1 / 1.2)
        growth = Growth(of_command(*work.arguments), of_command(*large.arguments), binding=True)
        yield Row("  as a whole command", growth.tenfold.seconds / 10, growth=growth)
