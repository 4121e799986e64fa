"""Reads the rows of an open table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kafflow.errors import DataError
from kafflow.graph.block import Report, Source
from kafflow.native import Array
from kafflow.tables import sql
from kafflow.tables.gaps import Gaps, notes_on
from kafflow.tables.spool import Spool
from kafflow.tables.table import NUMBER, Table
from kafflow.tables.timing import DAY_S

_MISSING_AT_A_TIME = 256


def _nothing(dtype: np.dtype[Any]) -> Array:
    return np.array(b"" if dtype.kind == "S" else np.nan, dtype)


class TableReader(Source):
    """Gives the outputs of a table that are `wanted`."""

    def __init__(self, table: Table, wanted: Collection[str]) -> None:
        # One output is always read, and one with a width if there is a time, to count the rows.
        first = "time" if "time" in table.outputs else next(iter(table.outputs))
        self._table, self.rows, self._empty_rows = table, table.rows, 0
        self._outputs = {
            port: each for port, each in table.outputs.items() if port in wanted or port == first
        }
        self._columns = {
            expression: each.stream.dtype
            for each in self._outputs.values()
            for expression in each.expressions
        }
        # The arrays of a piece are in the order of the columns.
        places = {expression: place for place, expression in enumerate(self._columns)}
        self._gaps = {places[each]: Gaps(each.label) for each in table.values if each in places}
        self._places = {
            port: [places[expression] for expression in each.expressions]
            for port, each in self._outputs.items()
        }
        self._last_time = np.zeros(0)

    def read(self) -> Iterator[Mapping[str, Array] | None]:
        """The rows, oldest first."""
        with self._table.explained():
            pieces = self._turned_round() if self._table.newest_first else self._as_they_stand()
            for arrays in pieces:
                if arrays and self._table.wraps and "time" in arrays:
                    self._count_days(arrays["time"][:, 0])
                yield arrays

    def wait(self, seconds: float) -> None:
        """Wait for a pipe."""
        self._table.grid.wait(seconds)

    def _count_days(self, times: Array) -> None:
        """Make times of day go on past midnight."""
        known = np.isfinite(times)
        unwrapped = np.unwrap(np.r_[self._last_time, times[known]], period=DAY_S)
        days = np.round((unwrapped[len(self._last_time) :] - times[known]) / DAY_S)
        times[known] += days * DAY_S
        self._last_time = unwrapped[-1:]

    def _turned_round(self) -> Iterator[dict[str, Array] | None]:
        spool = Spool()
        for arrays in filter(None, self._as_they_stand()):
            spool.add(arrays)
        return spool.backwards()

    def _as_they_stand(self) -> Iterator[dict[str, Array] | None]:
        """A row of empty cells is a gap, unless only such follow, as under a spreadsheet."""
        grid, count, waiting = self._table.grid, 0, 0
        columns = [(grid.is_data(), NUMBER), *self._columns.items()]
        for rows in grid.relations():
            if rows is None:
                yield None
                continue
            read_pieces = self._read_pipe_batch if grid.live else self._read_pieces
            for kinds, *values in read_pieces(columns, rows):
                kept, trailing = len(kinds), 0
                if kinds.min() <= 0:
                    end = np.flatnonzero(kinds > 0).max(initial=-1) + 1
                    values = [each[:end][kinds[:end] != 0] for each in values]
                    kept, trailing = (int(np.count_nonzero(k)) for k in np.split(kinds, [end]))
                gaps = waiting if kept else 0
                waiting, count = waiting - gaps + trailing, count + gaps + kept
                self._empty_rows += len(kinds) - kept - gaps
                yield from self._missing_rows(gaps)
                yield self._arrange(values, kept)
        grid.account_for(count + self._empty_rows)
        if count == 0:
            raise DataError("it has no rows of data")

    def _read_pipe_batch(
        self, columns: Sequence[tuple[sql.Expression, np.dtype[Any]]], rows: str
    ) -> Iterator[list[Array]]:
        """Yield all the pieces of `rows`, or none if the grid will give them again in parts."""
        try:
            pieces = list(self._read_pieces(columns, rows))
        except sql.QUERY_ERRORS:
            if not self._table.grid.split_failed_batch():
                raise
        else:
            yield from pieces

    def _read_pieces(
        self, columns: Sequence[tuple[sql.Expression, np.dtype[Any]]], rows: str
    ) -> Iterator[list[Array]]:
        """Yield the pieces of `rows`, without the last row of a file that is being written."""
        grid = self._table.grid
        pending: list[Array] = []
        for piece in sql.pieces(grid.connection, columns, rows):
            if pending:
                yield pending
            pending = piece
        if pending and grid.has_grown():
            grid.notes.append("the file grew while it was read, so its last row was ignored")
            pending = [column[:-1] for column in pending]
        if pending and len(pending[0]):
            yield pending

    def _missing_rows(self, count: int) -> Iterator[dict[str, Array]]:
        for start in range(0, count, _MISSING_AT_A_TIME):
            rows = min(count - start, _MISSING_AT_A_TIME)
            cells = [np.full(rows, _nothing(dtype)) for dtype in self._columns.values()]
            yield self._arrange(cells, rows)

    def _arrange(self, values: list[Array], count: int) -> dict[str, Array]:
        for place, gaps in self._gaps.items():
            column = values[place]
            for sentinel in self._table.markers.numbers:
                column[column == sentinel] = np.nan
            gaps.add(column)
        arrays = {}
        for port, output in self._outputs.items():
            stream = output.stream
            if places := self._places[port]:
                arrays[port] = np.stack([values[place] for place in places], axis=1)
            else:
                arrays[port] = np.broadcast_to(_nothing(stream.dtype), (count, stream.width))
        return arrays

    def report(self) -> Report:
        """What was missing, skipped or in doubt."""
        notes = list(notes_on(list(self._gaps.values())))
        if self._empty_rows:
            notes.append(f"blank lines and empty rows at the end, left out: {self._empty_rows:,}")
        if lines := self._table.grid.lines_in_cells:
            notes.append(f"{lines:,} lines lay within quotes, and were read as part of a cell")
        return Report(notes=notes + self._table.grid.get_notes())
