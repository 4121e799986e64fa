"""Classifies the rows of a text table by what its columns hold in the data rows."""

import re
from collections.abc import Collection, Sequence

from kafflow.tables.cells import Kind, Markers
from kafflow.tables.units import Unit, find_unit, split_unit

Row = Sequence[str]

COMMENT_PREFIXES = ("#", "//")
_KEY = re.compile(r"[#/]+\w\S*")
# Spreadsheets translate their errors, as in #WERT!, #¡VALOR! and #N/D.
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[\w/]+[!?]|#\w/\w")
_SAMPLE_ROWS = 32
_MAX_HEADERS = 16
_VALUE_KINDS = (Kind.NUMBER, Kind.TIME)


def filled_width(row: Row) -> int:
    """How many cells a row has, up to its last filled one."""
    return next((width for width in range(len(row), 0, -1) if row[width - 1]), 0)


def is_similar_header(names: Collection[str], other_names: Collection[str]) -> bool:
    """Return whether at least half of the names of the shorter header are in the other."""
    shared_count = len(set(names).intersection(other_names).difference([""]))
    return 2 * shared_count >= max(min(len(names), len(other_names)), 1)


def _has_value(row: Row, markers: Markers) -> bool:
    return any(markers.kind(split_unit(cell)[0]) in _VALUE_KINDS for cell in row)


def _select_first_table(rows: Sequence[Row], markers: Markers) -> list[Row]:
    """Return `rows` without repeated headers, up to a header that has other columns."""
    selected: list[Row] = []
    headers: dict[tuple[str, ...], int] = {}
    last_value_index = -1
    for index, row in enumerate(rows):
        if row[0][:1].isdigit() or _has_value(row, markers):
            last_value_index = index
        elif tuple(row) in headers:
            continue
        elif len(names := set(row).difference([""])) > 1:
            for header, header_index in headers.items():
                if header_index < last_value_index and is_similar_header(names, {*header} - {""}):
                    return selected
            if len(headers) < _MAX_HEADERS:
                headers[tuple(row)] = index
        selected.append(row)
    return selected


class ColumnKinds:
    """The columns that hold numbers or times in the second half of `rows`, which have one length.

    `sample` holds the rows that were examined, and `width` is their greatest `filled_width`.
    """

    def __init__(self, rows: Sequence[Row], markers: Markers) -> None:
        self.markers = markers
        filled = [row for row in rows if any(row)]
        uncommented = [row for row in filled if not row[0].startswith(COMMENT_PREFIXES)]
        if any(_has_value(row, markers) for row in uncommented):
            filled = uncommented
        filled = _select_first_table(filled, markers)
        self.sample = filled[len(filled) // 2 :][-_SAMPLE_ROWS:]
        self.width = max(map(filled_width, self.sample), default=0)
        self._units: dict[int, Unit] = {}
        self.value_columns: dict[int, Kind] = {}
        self._has_text_first = False
        self._has_prefixed_keys = all(row[0].startswith(COMMENT_PREFIXES) for row in self.sample)
        for index, column in enumerate(zip(*self.sample, strict=True)):
            if unit := find_unit(cell for cell in column if cell.upper() not in markers.words):
                self._units[index] = unit
            kinds = [self.classify_cell(row, index) for row in self.sample]
            if sum(map(kinds.count, _VALUE_KINDS)) >= max(kinds.count(Kind.WORD), 1):
                self.value_columns[index] = max(_VALUE_KINDS[::-1], key=kinds.count)
            elif index == 0:
                self._has_text_first = Kind.WORD in kinds

    def classify_cell(self, row: Row, index: int) -> Kind:
        """Return what the cell at `index` holds, given the unit of its column."""
        if index >= len(row):
            return Kind.NOTHING
        if index in self._units and self._units[index].matches(row[index]):
            return Kind.NUMBER
        return self.markers.kind(row[index])

    def count_cells(self, row: Row) -> tuple[int, int]:
        """Return how many words and how many values `row` has in the value columns.

        A number in a column of times, such as a station number, is neither.
        """
        word_count = value_count = 0
        for index, column_kind in self.value_columns.items():
            kind = self.classify_cell(row, index)
            word_count += kind is Kind.WORD
            value_count += kind in (Kind.TIME, column_kind)
        return word_count, value_count

    def is_comment(self, row: Row) -> bool:
        """Return whether `row` is a comment, as opposed to data that starts with `#N/A` or `#1`."""
        if not row or not row[0].startswith(COMMENT_PREFIXES):
            return False
        if len(row[0]) > 1 and row[0].upper() in self.markers.words:
            return False
        if _SPREADSHEET_ERROR.fullmatch(row[0]) and row[0].isupper():
            return False
        if row[0].strip("#") == "" and self.count_cells(row)[1]:
            # A spreadsheet shows ### for a value that is wider than its column.
            return row[0] == "#"
        word_count, value_count = self.count_cells(row)
        # Among keys such as `#12`, a row whose values are all missing is data too.
        is_key = self._has_prefixed_keys and not word_count and bool(_KEY.fullmatch(row[0]))
        return not (self._has_text_first and (value_count or is_key))
