"""The grids of pipes. DuckDB gives nothing from a pipe until it ends, so Python splits the rows.

They then go through the same SQL as those of a file.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kafflow.errors import DataError, EmptyError, UsageError
from kafflow.tables.cells import Kind, Markers, normalize_name
from kafflow.tables.dialect import TextSource
from kafflow.tables.grid import SAMPLE_ROWS, ColumnNames, Grid
from kafflow.tables.heading import MOST_HEADING_ROWS, Heading, find_heading
from kafflow.tables.lines import Lines
from kafflow.tables.row_filter import RowFilter
from kafflow.tables.rows import (
    count_row_lines,
    json_cell,
    json_records,
    normalize_line_ends,
    split_json_array,
    split_text,
    starts_like_json,
)
from kafflow.tables.settings import TableSettings, format_of
from kafflow.tables.truncation import check_last_json_line
from kafflow.tables.unnamed_columns import align_header

# How many rows may come without a column that is asked for, before it is taken not to exist.
_PATIENCE = 5
_MOST_NEW_KEYS = 10
_MOST_AWAITED, _PATIENCE_S_A_COLUMN = 256, 5e-6


def open_pipe(settings: TableSettings, names: ColumnNames) -> Grid:
    """Wait for a pipe's first row of data, and give its grid."""
    kind = settings.format or format_of(settings.path)
    if kind in ("parquet", "xlsx") or settings.sheet:
        raise UsageError("Parquet and workbooks cannot be read from a pipe; give a file")
    lines = Lines.of(settings.path, settings.encoding)
    skipped = settings.skip_rows or 0
    while not (first := "".join(lines.waiting[skipped:]).lstrip()):
        if lines.ended:
            raise EmptyError("it is empty")
        lines.receive()
    is_json = kind == "jsonl" if kind else starts_like_json(first)
    if is_json and first.startswith("["):
        while not lines.ended:
            lines.receive()
        lines.waiting[skipped:] = split_json_array("".join(lines.waiting[skipped:]))
    return (_JSONPipe if is_json else _TextPipe)(lines, settings, names)


class _Pipe(Grid):
    live = True
    may_have_units = True
    rejects_invalid_digits = False

    def __init__(self, lines: Lines, settings: TableSettings, names: ColumnNames) -> None:
        super().__init__()
        self._lines, self._settings, self._names = lines, settings, names
        self._skipped_lines = settings.skip_rows or 0
        self._heading_line_count = 0
        self._batches: list[list[list[str]]] = []
        self._current_batch: list[list[str]] = []
        while not self._settle(lines.waiting[self._skipped_lines :]) and not lines.ended:
            lines.receive()
        self.rows = self.relation("first_rows", self.sample)

    def _settle(self, lines: list[str]) -> bool:
        """Set the titles and the sample. Returns whether these lines are enough to go by."""
        raise NotImplementedError

    def _split(self, lines: list[str]) -> tuple[list[list[str]], int]:
        """The whole rows in some lines, and how many lines they took."""
        raise NotImplementedError

    def _shows_the_names(self) -> bool:
        titles = set(map(normalize_name, self.titles))
        absent = [name for name in self._names.requested if normalize_name(name) not in titles]
        return all(map(str.isdigit, absent)) or len(self.sample) >= _PATIENCE

    def relations(self) -> Iterator[str | None]:
        lines = self._lines
        lines.consume()
        del lines.waiting[: self._skipped_lines + self._heading_line_count]
        while True:
            rows, taken = self._split(lines.waiting)
            del lines.waiting[:taken]
            self._batches = [rows] if rows else []
            while self._batches:
                self._current_batch = self._batches.pop()
                yield self.relation("latest", self._current_batch)
            if lines.ended and lines.waiting:
                raise DataError(
                    f"a quote in the row {lines.waiting[0].strip()[:60]} is never closed"
                )
            if lines.ended:
                return
            while not lines.ready(0):
                yield None
            self._receive()

    def split_failed_batch(self) -> bool:
        middle = len(self._current_batch) // 2
        if middle:
            self._batches += [self._current_batch[middle:], self._current_batch[:middle]]
        return middle > 0

    def _receive(self) -> None:
        """A query costs more with each column, so a wide table waits a little for more rows."""
        lines, patience = self._lines, _PATIENCE_S_A_COLUMN * len(self.titles)
        lines.receive()
        while len(lines.waiting) < min(len(self.titles), _MOST_AWAITED) and lines.ready(patience):
            lines.receive()

    def wait(self, seconds: float) -> None:
        self._lines.ready(seconds)


class _TextPipe(_Pipe):
    spare = 1

    def _settle(self, lines: list[str]) -> bool:
        settings = self._settings
        ended = self._lines.ended and len(lines) <= SAMPLE_ROWS
        is_last_attempt = self._lines.ended or len(lines) > MOST_HEADING_ROWS
        lines = lines[:SAMPLE_ROWS]
        delimiter = self.delimiter = settings.delimiter or self._sniff(lines)
        if len(delimiter) > 1:
            raise UsageError("in a pipe, `delimiter` must be one character")
        top = _pad_rows(split_text(lines, delimiter, ended)[0])
        heading = find_heading(top, self._names.requested, settings)
        self._heading_line_count = count_row_lines(
            lines, delimiter, len(heading.skipped_rows), keeps_blank_lines=True
        )
        data_lines = lines[self._heading_line_count :]
        try:
            align_header(heading, self._names.numeric, "".join(data_lines[:1]), delimiter)
        except DataError:
            # The lines so far may be a preamble, or too few to show which column is the time.
            if is_last_attempt:
                raise
            return False
        markers = Markers(settings.missing)
        sample, _ = RowFilter(heading, delimiter, markers).split_lines(data_lines, ended)
        self.notes = []
        self._take_heading(heading, _pad_rows(sample, len(heading.titles)))
        self._row_filter = RowFilter(heading, delimiter, markers)
        return is_last_attempt or (self._has_data_row(heading) and self._shows_the_names())

    def _has_data_row(self, heading: Heading) -> bool:
        """Return whether the last row is data, as opposed to units beside a station number."""
        row = next(filter(any, reversed(self.sample)), [])
        kinds = [heading.column_kinds.classify_cell(row, i) for i in range(len(row))]
        numeric_names = set(map(normalize_name, self._names.numeric))
        has_word = any(
            kind is Kind.WORD and normalize_name(title) in numeric_names
            for kind, title in zip(kinds, self.titles, strict=False)
        )
        if has_word and len(self.sample) < _PATIENCE:
            return False
        return Kind.NUMBER in kinds or Kind.TIME in kinds

    def _sniff(self, lines: list[str]) -> str:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "top")
            path.write_text(normalize_line_ends("".join(lines)), "utf-8", newline="")
            return TextSource(self.connection, path).sniff(None)[0]

    def _split(self, lines: list[str]) -> tuple[list[list[str]], int]:
        result = self._row_filter.split_lines(lines, self._lines.ended)
        self.lines_in_cells = self._row_filter.continuation_line_count
        return result

    def get_notes(self) -> list[str]:
        return self.notes + self._row_filter.get_notes()


def _pad_rows(rows: list[list[str]], min_width: int = 0) -> list[list[str]]:
    """Return `rows` with equal lengths, and without the spaces around cells."""
    width = max([min_width, *map(len, rows)])
    return [[cell.strip() for cell in row] + [""] * (width - len(row)) for row in rows]


class _JSONPipe(_Pipe):
    """Its columns are the keys of the first rows."""

    def _settle(self, lines: list[str]) -> bool:
        lines = lines[:SAMPLE_ROWS]
        self._new_keys: set[str] = set()
        self.titles = list({key: None for record in self._parse_records(lines) for key in record})
        self.sample = [[cell.strip() for cell in row] for row in self._split(lines)[0]]
        return bool(self.titles) and self._shows_the_names()

    def _split(self, lines: list[str]) -> tuple[list[list[str]], int]:
        records = self._parse_records(lines)
        unknown = set().union(*records).difference(self.titles, self._new_keys)
        for key in sorted(unknown)[: _MOST_NEW_KEYS - len(self._new_keys)]:
            self._new_keys.add(key)
            self.notes.append(f"the key {key[:40]!r} was not in the first rows, and was left out")
        rows = [[json_cell(record.get(key)) for key in self.titles] for record in records]
        return rows, len(lines)

    def _parse_records(self, lines: list[str]) -> list[dict[str, Any]]:
        if lines and not lines[-1].endswith(("\r", "\n")):
            line, notes = check_last_json_line(lines[-1])
            self.notes += [note for note in notes if note not in self.notes]
            lines = [*lines[:-1], line]
        return json_records(lines)
