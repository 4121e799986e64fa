"""Removes comments and repeated headers from the rows below a header, for files and pipes alike."""

import re
from collections import deque

from kafflow.tables.cells import Markers
from kafflow.tables.column_kinds import COMMENT_PREFIXES, Row, filled_width, is_similar_header
from kafflow.tables.heading import Heading
from kafflow.tables.rows import split_line, split_text
from kafflow.tables.titles import distinct
from kafflow.tables.truncation import HISTORY_ROWS, check_last_line

_MAX_SEARCHED_NAMES = 3
_MAX_NOTED_NAMES = 10


def _mask_numbers(row: Row) -> tuple[str, ...]:
    """The preambles of concatenated exports differ in their dates and serial numbers."""
    return tuple(re.sub(r"\d+", "0", cell) for cell in row[: filled_width(row)])


def _starts_with_digit(row: Row, index: int) -> bool:
    return index < len(row) and row[index].lstrip(" -")[:1].isdigit()


def _normalize_names(row: Row) -> list[str]:
    return distinct(cell.casefold() for cell in row[: filled_width(row)])


class RowFilter:
    """Splits data lines into rows. After a header with other names, it reorders cells by name."""

    def __init__(self, heading: Heading, delimiter: str, markers: Markers) -> None:
        self._heading = heading
        self._delimiter = delimiter
        self._markers = markers
        self._names = _normalize_names(heading.titles)
        self._heading_patterns = {_mask_numbers(row) for row in heading.skipped_rows if any(row)}
        # A digit at the start of a cell in one of these columns proves that a row is no header.
        self._probe_columns = [
            index
            for index in heading.column_kinds.value_columns
            if not any(_starts_with_digit(row, index) for row in heading.skipped_rows)
        ]
        self._source_indices: list[int | None] | None = None
        self._source_width = 0
        self._history: deque[Row] = deque(maxlen=HISTORY_ROWS)
        self._comment_count = 0
        self._header_count = 0
        self._added_names: dict[str, None] = {}
        self._last_line_notes: list[str] = []
        self.continuation_line_count = 0

    def build_search_terms(self, data: bytes) -> list[tuple[bytes, re.Pattern[bytes]]]:
        """Return (literal, pattern) pairs, of which one matches any text that needs this filter.

        `data` is typical text. A literal with a byte that it lacks is ruled out at memchr speed.
        """
        terms = [
            (prefix, re.compile(rb'\n[ "]*' + prefix))
            for prefix in map(str.encode, COMMENT_PREFIXES)
        ]
        titles = self._heading.titles
        common_bytes = set(data)
        names = [
            titles[i].encode() for i in self._heading.column_kinds.value_columns if i < len(titles)
        ]
        names = [name for name in names if re.search(rb"[^\d.,+-]", name) and b'"' not in name]
        names.sort(key=common_bytes.issuperset)
        for name in names[:_MAX_SEARCHED_NAMES]:
            literal = re.escape(name)
            terms.append((name, re.compile(literal + rb"(?<!\w" + literal + rb")(?!\w)")))
        return terms

    def split_lines(self, lines: list[str], ended: bool) -> tuple[list[list[str]], int]:
        """Return the data rows in `lines`, and how many lines they and the removed rows took."""
        has_open_line = ended and bool(lines) and not lines[-1].endswith(("\r", "\n"))
        if has_open_line:
            rows, line_count = self.split_lines(lines[:-1], ended=False)
            remaining = lines[line_count:]
            if len(remaining) == 1 and not self._is_comment_line(remaining[0]):
                line, self._last_line_notes = check_last_line(
                    remaining[0], self._history, self._delimiter, self._markers
                )
                if not line:
                    return rows, len(lines)
                remaining = [line]
            last_rows, last_count = self._split_complete_lines(remaining, ended)
            return rows + last_rows, line_count + last_count
        return self._split_complete_lines(lines, ended)

    def _is_comment_line(self, line: str) -> bool:
        row = [cell.strip() for cell in split_line(line, self._delimiter)]
        return self._heading.column_kinds.is_comment(row)

    def _split_complete_lines(self, lines: list[str], ended: bool) -> tuple[list[list[str]], int]:
        # Each of several concatenated files may start with a byte order mark.
        lines = [line.removeprefix("\ufeff") for line in lines]
        rows, line_count = split_text(lines, self._delimiter, ended)
        self.continuation_line_count += line_count - len(rows)
        data_rows = []
        for row in rows:
            if not self._is_plain_data(row) and self._consume_row([cell.strip() for cell in row]):
                continue
            self._history.append(row)
            data_rows.append(self._reorder_cells(row) if self._source_indices else row)
        return data_rows, line_count

    def _is_plain_data(self, row: Row) -> bool:
        """Return True for nearly all data rows, at little cost."""
        if row and not row[0].lstrip().startswith(COMMENT_PREFIXES):
            for index in self._probe_columns:
                if _starts_with_digit(row, index):
                    return True
        return False

    def _consume_row(self, row: Row) -> bool:
        """Return whether `row` is a comment or part of a header, and apply a new header."""
        kinds = self._heading.column_kinds
        word_count, value_count = kinds.count_cells(row)
        is_repeat = _mask_numbers(row) in self._heading_patterns
        if word_count and (is_repeat or not value_count):
            names = _normalize_names(row)
            if is_similar_header(names, self._names):
                self._apply_header(names)
                return True
        if is_repeat and (word_count or not value_count):
            return True
        if kinds.is_comment(row):
            self._comment_count += 1
            return True
        return False

    def _apply_header(self, names: list[str]) -> None:
        self._header_count += 1
        self._source_indices = None
        if names == self._names or names in map(_normalize_names, self._heading.skipped_rows):
            return
        indices = {name: index for index, name in enumerate(names)}
        self._source_indices = [indices.pop(name, None) for name in self._names]
        self._source_width = len(names)
        self._history.clear()
        self._added_names |= dict.fromkeys([*indices][: _MAX_NOTED_NAMES - len(self._added_names)])

    def _reorder_cells(self, row: list[str]) -> list[str]:
        if not row:
            return row
        indices = self._source_indices or ()
        cells = ["" if index is None or index >= len(row) else row[index] for index in indices]
        return cells + row[self._source_width :]

    def get_notes(self) -> list[str]:
        """Return what the summary should say about the lines so far."""
        notes = list(self._last_line_notes)
        if self._comment_count:
            notes.append(f"comment lines below the header, skipped: {self._comment_count:,}")
        if self._header_count:
            notes.append(f"repeated headers, skipped: {self._header_count:,}")
        if self._added_names:
            names = ", ".join(repr(name[:40]) for name in self._added_names)
            notes.append(f"columns that are not in the first header, ignored: {names}")
        return notes
