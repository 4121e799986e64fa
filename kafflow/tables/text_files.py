"""The grid of a CSV file. DuckDB reads a regular file in place; any other is filtered first."""

import csv
import re
from collections.abc import Sequence
from itertools import chain, islice

from kafflow.errors import DataError
from kafflow.tables import sql
from kafflow.tables.cells import Markers
from kafflow.tables.column_kinds import filled_width
from kafflow.tables.dialect import BUFFER_BYTES, TextSource
from kafflow.tables.files import FileGrid
from kafflow.tables.grid import SAMPLE_ROWS, ColumnNames
from kafflow.tables.heading import Heading, find_heading
from kafflow.tables.row_filter import RowFilter
from kafflow.tables.rows import SPACED_CELL, count_row_lines, split_line
from kafflow.tables.settings import SPACES, TableSettings
from kafflow.tables.staging import StagedFile
from kafflow.tables.truncation import HISTORY_ROWS, check_last_line
from kafflow.tables.unnamed_columns import align_header

_TYPICAL_BYTES = 1 << 12


class TextFile(FileGrid):
    """CSV and its kin. Short rows are padded, so that a truncated line costs only its own cells."""

    spare = 1
    delimiter: str

    def __init__(self, file: StagedFile, settings: TableSettings, names: ColumnNames) -> None:
        super().__init__(file)
        self._text = TextSource(self.connection, file.path, skip=settings.skip_rows)
        self._quote_count = 0
        if settings.delimiter == SPACES:
            self.delimiter = SPACES
            self._width = self._count_spaced_cells() + 1
        else:
            self.delimiter, cell_count = self._text.sniff(settings.delimiter)
            self._width = cell_count + 1
        self._select_cells(self.delimiter)
        heading = find_heading(self.sample, names.requested, settings)
        data_rows = self.sample[len(heading.skipped_rows) :]
        data_rows = [row for row in data_rows if not heading.column_kinds.is_comment(row)]
        if max(map(filled_width, [heading.titles, *data_rows])) <= 1:
            self._width = 1
            self._select_cells(self.delimiter)
            heading = find_heading(self.sample, names.requested, settings)
        self._heading_rows = len(heading.skipped_rows)
        offset = self._find_data_offset(settings.skip_rows or 0)
        first_line = next(self._file.read_blocks(offset), b"").decode(errors="replace")
        align_header(heading, names.numeric, first_line, self.delimiter)
        self._prepare_data(heading, offset, Markers(settings.missing))
        longest = max((sum(map(len, row)) for row in self.sample), default=0)
        self._take_heading(heading, self.sample[self._heading_rows :])
        self.spare = self._width - len(self.titles)
        self.rows = f"{self.rows} OFFSET {self._heading_rows}"
        row_bytes = longest + 64 * self._width
        sql.limit_memory(self.connection, 8 * BUFFER_BYTES + 4 * 2048 * row_bytes)

    def _select_cells(self, delimiter: str) -> None:
        """Set `rows` and `sample` from the text, whose cells are separated by `delimiter`."""
        if self._width == 1:
            # With a second column declared, DuckDB would skip the empty lines of a lone one.
            self._select([f"rtrim(c0, {sql.quoted(delimiter)})"], self._text.lines(quote='"'))
        elif delimiter == SPACES:
            cells = [f"""trim(row[{i + 1}], '"')""" for i in range(self._width)]
            self._select(cells, self._build_spaced_rows())
        else:
            cells = [f"c{i}" for i in range(self._width)]
            self._select(cells, self._text.cells(self._width, delimiter))

    def _build_spaced_rows(self) -> str:
        pattern = sql.quoted(SPACED_CELL)
        return f"(SELECT regexp_extract_all(c0, {pattern}) AS row FROM {self._text.lines()})"

    def _count_spaced_cells(self) -> int:
        rows = f"FROM {self._build_spaced_rows()} LIMIT {SAMPLE_ROWS}"
        [(count,)] = sql.fetch_rows(self.connection, f"SELECT max(len(row)) FROM ({rows})")
        return int(count or 0)

    def _find_data_offset(self, skipped_line_count: int) -> int:
        """Return the byte offset of the first line below the heading."""
        keeps_blank_lines = self._width == 1 or self.delimiter == SPACES
        with self._file.path.open("rb") as file:
            for _ in islice(file, skipped_line_count):
                pass
            lines = (line.decode("utf-8-sig", "replace") for line in file)
            count_row_lines(lines, self.delimiter, self._heading_rows, keeps_blank_lines)
            return file.tell()

    def _prepare_data(self, heading: Heading, offset: int, markers: Markers) -> None:
        """Replace the file by a copy if its lines from byte `offset` are not all complete data."""
        row_filter = RowFilter(heading, self.delimiter, markers)
        delimiter = self.delimiter
        if self._scan_data(row_filter, offset):
            self._write_filtered_rows(row_filter, offset)
            delimiter = "\t"
        elif not self._remove_truncated_cell(offset, markers):
            return
        self._select_cells(delimiter)

    def _scan_data(self, row_filter: RowFilter, offset: int) -> bool:
        """Return whether the data needs `row_filter`. Otherwise, count its quotes."""
        terms: Sequence[tuple[bytes, re.Pattern[bytes]]] = ()
        may_have_invalid_digits = False
        for block in self._file.read_blocks(offset):
            terms = terms or row_filter.build_search_terms(block[:_TYPICAL_BYTES])
            for literal, pattern in terms:
                if _contains(block, literal) and pattern.search(b"\n" + block):
                    self._quote_count = 0
                    return True
            if b'"' in block:
                self._quote_count += block.count(b'"')
            may_have_invalid_digits |= b"_" in block or _contains(block, b"+-")
        self.may_have_invalid_digits = may_have_invalid_digits
        return False

    def _write_filtered_rows(self, row_filter: RowFilter, offset: int) -> None:
        """Copy the data rows as tab-separated text, which has no heading."""
        pending: list[str] = []
        with (
            self._file.replace_content() as target,
            target.open("w", encoding="utf-8", newline="") as output,
        ):
            writer = csv.writer(output, delimiter="\t")
            for lines in chain(self._file.read_lines(offset), [[]]):
                pending += lines
                has_open_line = bool(lines) and not lines[-1].endswith("\n")
                rows, line_count = row_filter.split_lines(pending, has_open_line or not lines)
                writer.writerows(rows)
                del pending[:line_count]
        if pending:
            raise DataError(f"a quote in the row {pending[0].strip()[:60]} is never closed")
        self.lines_in_cells = row_filter.continuation_line_count
        self.notes += row_filter.get_notes()
        self._text = TextSource(self.connection, self._file.path)
        self._heading_rows = 0

    def _remove_truncated_cell(self, offset: int, markers: Markers) -> bool:
        """Return whether the last cell was truncated, and so the file was replaced."""
        lines, last_offset = self._file.read_tail(offset, HISTORY_ROWS)
        last_quote_count = lines[-1].count('"') if lines else 0
        closes_multiline_cell = last_quote_count % 2 and not self._quote_count % 2
        if not lines or closes_multiline_cell:
            return False
        history = [split_line(line, self.delimiter) for line in lines[:-1]]
        line, notes = check_last_line(lines[-1], history, self.delimiter, markers)
        self.notes += notes
        if line == lines[-1]:
            return False
        self._quote_count -= last_quote_count - line.count('"')
        self._file.truncate(last_offset + len(line.encode()))
        self._text = self._text.with_path(self._file.path)
        return True

    def account_for(self, rows: int) -> None:
        """DuckDB says nothing of the lines that a quote swallows if it is left open."""
        if self.delimiter == SPACES or not self._quote_count or self.has_grown():
            return
        counted = "c0 <> ''" if len(self.titles) > 1 else "true"
        query = f"SELECT count(*) FROM {self._text.lines()} WHERE {counted}"
        [(lines,)] = sql.fetch_rows(self.connection, query)
        self.lines_in_cells = max(lines - self._heading_rows - rows, 0)
        if self.lines_in_cells and self._quote_count % 2:
            raise DataError(f"a quote is never closed, and hides {self.lines_in_cells:,} lines")


def _contains(block: bytes, literal: bytes) -> bool:
    """A search for one byte is ten times as fast, and usually rules the literal out."""
    return all(byte in block for byte in literal) and literal in block
