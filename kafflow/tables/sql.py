"""The way to DuckDB and back: connections, SQL text, results as arrays, and errors."""

import glob
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import nanoarrow
import numpy as np

from kafflow.errors import DataError, KafflowError
from kafflow.native import Array
from kafflow.tables.decoding import ENCODING_ADVICE

Connection = duckdb.DuckDBPyConnection
# An error in a streamed result arrives through Arrow, as a RuntimeError.
QUERY_ERRORS = (duckdb.Error, RuntimeError)
NAN = "'NaN'::DOUBLE"

_CONFIG: dict[str, Any] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "enable_external_file_cache": False,
    "temp_directory": "",
}
_PIECE_BYTES = 1 << 20
_MOST_APART = 32
_MAX_MEMORY_LIMIT_BYTES = 1 << 33


Rule = Callable[[str, str], str]
"""Makes the SQL of a value from that of a cell and that of its column's label."""


@dataclass(frozen=True)
class Conversion:
    """What becomes of a column's cells.

    DuckDB's time to plan a query grows faster than the query, so many columns with equal rules
    are converted together.
    """

    rule: Rule
    cell: str
    label: str

    def __str__(self) -> str:
        return self.rule(self.cell, quoted(self.label))


Expression = str | Conversion


def connect() -> Connection:
    """A database in memory that uses one thread, and never the network."""
    connection = duckdb.connect(config=_CONFIG)
    connection.sql("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return connection


def limit_memory(connection: Connection, size: int) -> None:
    """DuckDB keeps what it has read of a text file for as long as its limit allows."""
    connection.sql(f"SET memory_limit = '{size} bytes'; SET VARIABLE memory_limit_bytes = {size}")


def _raise_memory_limit(connection: Connection, error: Exception) -> None:
    """Quadruple the limit if `error` is due to it, and otherwise raise `error`.

    The limit is derived from the first rows, and later rows may be longer.
    """
    if not re.match(r"[^\n]{0,200}Out of Memory Error", str(error)) or "kafflow: " in str(error):
        raise error
    [(size,)] = connection.sql("SELECT getvariable('memory_limit_bytes')").fetchall()
    if size is None or size >= _MAX_MEMORY_LIMIT_BYTES:
        raise error
    limit_memory(connection, 4 * size)


def fetch_rows(connection: Connection, query: str) -> list[tuple[Any, ...]]:
    """Return all rows of `query`, raising the memory limit as needed."""
    while True:
        try:
            return connection.sql(query).fetchall()
        except duckdb.Error as error:
            _raise_memory_limit(connection, error)


def _stream_batches(connection: Connection, selected: str, rows: str) -> Iterator[Any]:
    """Yield Arrow batches of the expressions `selected`, raising the memory limit as needed."""
    row_count = 0
    while True:
        remaining = f"FROM ({rows}) OFFSET {row_count}" if row_count else rows
        try:
            query = f"SELECT {selected} FROM ({remaining})"
            for batch in nanoarrow.c_array_stream(connection.sql(query)):
                row_count += batch.length
                yield batch
        except QUERY_ERRORS as error:
            _raise_memory_limit(connection, error)
        else:
            return


def quoted(value: object) -> str:
    """A value as SQL text."""
    return "'" + str(value).replace("'", "''") + "'"


def listed(values: Sequence[object]) -> str:
    """Values as an SQL list of text."""
    return f"[{', '.join(map(quoted, values))}]"


def arguments(path: Path, **options: object) -> str:
    """What a function that reads a file takes. The name is never a pattern or an address."""
    given = (f"{key}={quoted(value)}" for key, value in options.items() if value is not None)
    return ", ".join([quoted(glob.escape(str(path.absolute()))), *given])


def refusal(cell: str, after: str, label: str | None = None) -> str:
    """SQL that ends the query with a message about a row, or about a cell if `label` is given.

    `cell` and `label` are SQL.
    """
    before = f"{label} || ' holds '" if label else "'the row '"
    shown = f"replace(({cell})[:60], chr(10), ' ')"
    return f"error('kafflow: ' || {before} || {shown} || {quoted(after)})"


@contextmanager
def explained(path: Path | None, advice: str = "") -> Iterator[None]:
    """Name the file in every error, and turn DuckDB's into kafflow's."""
    place = f"{path}: " if path else ""
    try:
        yield
    except KafflowError as error:
        raise type(error)(f"{place}{error}") from None
    except QUERY_ERRORS as error:
        if str(error) == "Query interrupted":
            # DuckDB takes Ctrl-C for itself while a query runs.
            raise KeyboardInterrupt from None
        if own := re.search(r"kafflow: (.*)", str(error)):
            raise DataError(f"{place}{own[1]}") from None
        if re.search(r"not utf-8 encoded|invalid utf-8", str(error), re.IGNORECASE):
            raise DataError(f"{place}it is not utf-8; {ENCODING_ADVICE}") from None
        if longest := re.search(r"Maximum line size of (\d+) bytes", str(error)):
            raise DataError(
                f"{place}it has a line of more than {int(longest[1]) >> 10} KiB"
            ) from None
        lines = str(error).split("Error: ", 1)[-1].partition("Possible")[0].split("\n")
        reason = " ".join(line[:200] for line in lines[:3] if line)
        raise DataError(f"{place}{reason} {advice}".rstrip()) from None


def stacked(positions: Sequence[int], rows: str) -> str:
    """SQL for some columns of `rows` as one: each `cell`, with its `position` and its `row`."""
    cells = ", ".join(f"c{position}" for position in positions)
    return f"""SELECT unnest(cells) AS cell, unnest({list(positions)}) AS position, row
        FROM (SELECT [{cells}] AS cells, row_number() OVER () AS row FROM ({rows}))"""


def pieces(
    connection: Connection, columns: Sequence[tuple[Expression, np.dtype[Any]]], rows: str
) -> Iterator[list[Array]]:
    """Arrays of each expression over `rows`, about a megabyte at a time.

    An expression gives DOUBLE, or text that fits its type, and never NULL.
    """
    texts, groups = zip(*_grouped(columns), strict=True)
    order = np.argsort(np.concatenate(groups)).tolist()
    step = max(_PIECE_BYTES // sum(dtype.itemsize for _, dtype in columns), 64)
    for batch in _stream_batches(connection, ", ".join(texts), rows):
        views = [child.view() for child in batch.children]
        for start in range(0, batch.length, step):
            count, arrays = min(step, batch.length - start), list[Array]()
            for view, group in zip(views, groups, strict=True):
                dtype, width = columns[group[0]][1], len(group)
                if width == 1:
                    arrays.append(_array(view, dtype, start, count))
                else:
                    cells = _array(view.child(0), dtype, start * width, count * width)
                    arrays.extend(cells.reshape(count, width).T.copy())
            yield [arrays[place] for place in order]


def _grouped(
    columns: Sequence[tuple[Expression, np.dtype[Any]]],
) -> Iterator[tuple[str, list[int]]]:
    """What to select, each with the indices of the columns that it gives: one, or a list."""
    alike = defaultdict[Rule, dict[int, Conversion]](dict)
    for index, (expression, _) in enumerate(columns):
        if isinstance(expression, Conversion):
            alike[expression.rule][index] = expression
        else:
            yield expression, [index]
    for rule, group in alike.items():
        if len(group) <= _MOST_APART:
            yield from ((str(each), [index]) for index, each in group.items())
            continue
        cells = ", ".join(each.cell for each in group.values())
        labels = listed([each.label for each in group.values()])
        each_cell = rule("cell", f"({labels})[place]")
        yield f"list_transform([{cells}], lambda cell, place: {each_cell})", list(group)


def _array(view: Any, dtype: np.dtype[Any], start: int, count: int) -> Array:
    """A copy of part of an Arrow array, whose text lies end to end behind a list of offsets."""
    if dtype.kind != "S":
        return np.frombuffer(view.buffer(1), dtype, count, start * dtype.itemsize).copy()
    offsets = np.frombuffer(view.buffer(1), np.int32, count + 1, start * 4)
    lengths, padded = np.diff(offsets), np.zeros((count, dtype.itemsize), np.uint8)
    if longest := lengths.max():
        text = np.frombuffer(view.buffer(2), np.uint8)[offsets[0] : offsets[-1]]
        if lengths.min() == longest:
            padded[:, :longest] = text.reshape(count, longest)
        else:
            padded[np.arange(dtype.itemsize, dtype=np.int32) < lengths[:, None]] = text
    return padded.view(dtype)[:, 0]
