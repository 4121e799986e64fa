"""Opens a table, and works out the streams that a block asks of it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kafflow.errors import DataError, EmptyError, UsageError
from kafflow.graph.block import Stream
from kafflow.native.memory import round_up
from kafflow.tables import sql
from kafflow.tables.cells import Markers
from kafflow.tables.columns import Columns
from kafflow.tables.grid import ColumnNames
from kafflow.tables.numbers import Numbers
from kafflow.tables.numeric_times import (
    TimeUnit,
    build_seconds_sql,
    find_compact_format,
    find_time_unit,
    may_be_excel_days,
)
from kafflow.tables.opening import open_grid
from kafflow.tables.settings import LAYOUT_SETTINGS, TableSettings, TimeSettings, format_of
from kafflow.tables.time_columns import find_time, steps_within_keys
from kafflow.tables.timing import DAY_S, Reading, Times
from kafflow.tables.titles import distinct

KEY_BYTES = 64
MOST_CELL_BYTES = 4096
PIPE_CELL_BYTES = 256

NUMBER = np.dtype(float)
_ORDER_ROWS = 1 << 14

Selection = Sequence[int | str]


def _get_names(selection: Selection) -> list[str]:
    return [column for column in selection if isinstance(column, str)]


@dataclass
class Output:
    """A stream, and SQL for each of its channels. With no SQL, its cells are all missing."""

    stream: Stream
    expressions: Sequence[sql.Expression]


@dataclass(frozen=True)
class _Text:
    """The rule for cells that stay text, of at most so many bytes."""

    most: int
    what: str

    def __call__(self, cell: str, label: str) -> str:
        refusal = sql.refusal(cell, f"; {self.what} may have at most {self.most:,} bytes", label)
        return (
            f"CASE WHEN strlen({cell}) > {self.most} THEN {refusal} ELSE coalesce({cell}, '') END"
        )


class Table:
    """An open table, and the streams that it has been asked for.

    `names` are columns that it should have; they show which row is its header. `numeric_names` are
    those of them that are read as numbers.
    """

    def __init__(self, settings: TableSettings, names: Selection, numeric_names: Selection) -> None:
        self._settings = settings
        self.markers = Markers(settings.missing)
        self.outputs: dict[str, Output] = {}
        self.rows: int | None = None
        self.wraps = self.newest_first = False
        self.values: list[sql.Conversion] = []
        with self.explained():
            self.grid = open_grid(
                settings, ColumnNames(_get_names(names), _get_names(numeric_names))
            )
            if not self.grid.sample:
                raise EmptyError("it has no rows of data")
        self.columns = Columns(self.grid, self.markers)
        self._names = distinct(t or f"column_{i + 1}" for i, t in enumerate(self.grid.titles))

    def explained(self) -> AbstractContextManager[None]:
        """A context in which errors name the table."""
        is_text = (self._settings.format or format_of(self._settings.path) or "csv") == "csv"
        advice = f"Check the file, or set {LAYOUT_SETTINGS if is_text else '`format`'}"
        return sql.explained(self._settings.path, advice)

    def streams(self) -> dict[str, Stream]:
        """The stream of each output."""
        outputs = self.outputs.items()
        return {
            port: replace(each.stream, newest_first=self.newest_first) for port, each in outputs
        }

    def _add(
        self,
        port: str,
        dtype: np.dtype[Any],
        positions: Sequence[int],
        expressions: list[sql.Conversion],
    ) -> None:
        names = tuple(self._names[i] for i in positions)
        self.outputs[port] = Output(Stream(dtype, len(names), names=names), expressions)

    def _numbers(self, positions: Sequence[int]) -> Numbers:
        return Numbers(self.grid, self.columns, self.markers, positions, self._settings.decimal)

    def add_numbers(self, ports: Mapping[str, Sequence[int]]) -> None:
        """Make an output of each list of columns."""
        numbers = self._numbers(sorted({i for positions in ports.values() for i in positions}))
        for port, positions in ports.items():
            expressions = [numbers.expression(i) for i in positions]
            self._add(port, NUMBER, positions, expressions)
            self.values += expressions

    def other_numbers(self, taken: Collection[int]) -> list[int]:
        """Every column of numbers that is not taken. Codes, which float64 would spoil, are not."""
        free = [i for i in range(len(self._names)) if i not in taken]
        found = [
            i for i in free if self.columns.holds_numbers(i) and not self.columns.holds_codes(i)
        ]
        found = [i for i in found if not self.columns.holds_labels(i)] or found
        if not found:
            raise DataError(f"it has no column of numbers; {self.columns.advice()}")
        unused = sorted({*free} - {*found})
        if left := [repr(self._names[i]) for i in unused if self.grid.titles[i]]:
            self.grid.notes.append(f"not numbers, and so not used: {', '.join(left)[:200]}")
        return found

    def add_key(self, positions: Sequence[int]) -> None:
        """Make the output `key`, of one column or none."""
        rule = _Text(KEY_BYTES, "a key")
        texts = [sql.Conversion(rule, f"trim(c{i})", self.columns.label(i)) for i in positions]
        stream = Stream(np.dtype(f"S{KEY_BYTES}"), names=tuple(self._names[i] for i in positions))
        self.outputs["key"] = Output(stream, texts)

    def add_time(
        self, settings: TimeSettings, key: Sequence[int], taken: Collection[int]
    ) -> list[int]:
        """Make the output `time`, after `key`, and see which way it runs. Returns its columns."""
        if settings.time is None:
            positions = find_time(self.grid, self.columns, key, taken, settings.time_unit)
        else:
            positions = self.columns.find(settings.time)
        if not positions:
            self.outputs["time"] = Output(Stream(NUMBER), [])
            return []
        first = positions[0]
        if not any(self.grid.titles) and len(positions) == 1:
            self._names[first] = "time"
        reading = self._build_time_reading(settings, positions)
        stream = Stream(NUMBER, names=(self._names[first],), dated=reading.dated)
        self.outputs["time"], self.wraps = Output(stream, [reading.expression]), reading.wraps
        if self._runs_backwards():
            self.newest_first = not self.grid.live
            self.grid.notes.append(
                "its rows seem to run newest first, but a pipe is read as it comes"
                if self.grid.live
                else "its rows run newest first, and were taken oldest first"
            )
        return positions

    def _build_time_reading(self, settings: TimeSettings, positions: Sequence[int]) -> Reading:
        times = Times(self.grid, self.columns, self.markers, positions)
        first = positions[0]
        title = self.grid.titles[first]
        cells = list(self.columns.filled(first))
        unit: TimeUnit | None = settings.time_unit
        if not (unit or settings.time_format or positions[1:]):
            time_format = find_compact_format(cells)
            if time_format:
                return times.build_fixed_width_reading(time_format, len(cells[0]))
        if reading := times.reading(settings):
            if unit not in (None, "none"):
                raise UsageError(
                    f"`time_unit` is {unit}, but {self.columns.label(first)} holds dates"
                )
            return reading
        # As plain SQL it is apart from the same column as values, whose sentinels are replaced.
        value = str(self._numbers(positions).expression(first))
        unit = unit or find_time_unit(title, cells)
        if unit != "none":
            return Reading(build_seconds_sql(value, unit), dated=True)
        if not settings.time_unit and may_be_excel_days(title, cells):
            self.grid.notes.append(
                f"{self.columns.label(first)} was read as numbers; if they are a spreadsheet's"
                " dates, set `time_unit` to excel"
            )
        return Reading(value)

    def _runs_backwards(self) -> bool:
        """Whether, within each key of the first rows, time goes back more often and further."""
        time, key = self.outputs["time"], self.outputs["key"]
        seconds = f"CASE WHEN {self.grid.is_data()} THEN {time.expressions[0]} ELSE {sql.NAN} END"
        columns = [(seconds, NUMBER), ((key.expressions or ["''"])[0], key.stream.dtype)]
        rows = f"FROM ({self.grid.rows}) LIMIT {_ORDER_ROWS}"
        pieces = sql.pieces(self.grid.connection, columns, rows)
        times, keys = map(np.concatenate, zip(*pieces, strict=True))
        steps = steps_within_keys(times, keys)
        if self.wraps:
            steps = (steps + DAY_S / 2) % DAY_S - DAY_S / 2
        return bool(np.sign(steps).sum() < 0 and steps.sum() < 0)

    def add_carried(self, positions: Sequence[int]) -> None:
        """Make the output `carried`, with room for the longest of its cells."""
        longest = 0
        if positions:
            lengths = ", ".join(f"strlen(c{i})" for i in positions)
            [(longest, rows)] = sql.fetch_rows(
                self.grid.connection,
                f"SELECT coalesce(max(greatest({lengths})), 0), count(*) FROM ({self.grid.rows})",
            )
            self.rows = None if self.grid.live else rows
        room = max(2 * longest, PIPE_CELL_BYTES) if self.grid.live else max(longest, 1)
        room = min(round_up(room, 8), MOST_CELL_BYTES)
        rule = _Text(room, "a carried cell here")
        texts = [sql.Conversion(rule, f"c{i}", self.columns.label(i)) for i in positions]
        self._add("carried", np.dtype(f"S{room}"), positions, texts)
