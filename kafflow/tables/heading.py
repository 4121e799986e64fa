"""Finds the row of names among the first rows of a text table, and where the data begin."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kafflow.tables.cells import Kind, Markers, is_time_name, normalize_name
from kafflow.tables.column_kinds import ColumnKinds, filled_width
from kafflow.tables.column_kinds import Row as Row
from kafflow.tables.settings import TableSettings
from kafflow.tables.units import Unit, split_unit

MOST_HEADING_ROWS = 100
_MOST_UNIT_ROWS = 3
_DASHES = ("-", "–", "—")


@dataclass
class Heading:
    """The `skipped_rows` above the data, of which one may hold the `titles`."""

    column_kinds: ColumnKinds
    titles: list[str] = field(default_factory=list)
    skipped_rows: Sequence[Row] = ()
    notes: list[str] = field(default_factory=list)


def find_heading(rows: Sequence[Row], names: Sequence[str], settings: TableSettings) -> Heading:
    """The heading of rows of one length. `names` are columns that the table is said to have."""
    kinds = ColumnKinds(rows, Markers(settings.missing))
    if settings.header is False or not rows:
        return Heading(kinds)
    top = _Top(rows, kinds)
    if settings.header and settings.skip_rows is not None:
        header: int | None = 0
    elif (header := top.row_with(names)) is None:
        header = top.likeliest_header(0 if settings.header else None)
    if header is None:
        return Heading(kinds)
    heading = Heading(kinds, list(rows[header][: filled_width(rows[header])]))
    if heading.titles[:1] == ["#"] and len(heading.titles) == kinds.width + 1:
        # In "# a b", as numpy.savetxt and gnuplot write it, the comment mark is not a column.
        del heading.titles[0]
    if header:
        heading.notes.append(f"{header} lines above the table were taken for a title, and skipped")
    end = header + 1
    while end <= header + _MOST_UNIT_ROWS and top.holds_units(end):
        shown = " ".join(filter(None, rows[end]))[:40]
        heading.notes.append(f"the row {shown!r} under the names was taken for units, and skipped")
        end += 1
    heading.skipped_rows = rows[:end]
    return heading


class _Top:
    """The first rows, judged by the columns that hold numbers or times further down."""

    def __init__(self, rows: Sequence[Row], kinds: ColumnKinds) -> None:
        self._rows = rows
        self._kinds = kinds
        self._markers = kinds.markers
        self._columns = kinds.value_columns
        self._times = [i for i, kind in self._columns.items() if kind is Kind.TIME]

    def row_with(self, names: Sequence[str]) -> int | None:
        """The likeliest of the rows with most of the names, if any row has one."""
        requested = {normalize_name(name) for name in names if not name.isdigit()}
        if not requested:
            return None
        top = self._rows[:MOST_HEADING_ROWS]
        counts = [len(requested.intersection(map(normalize_name, row))) for row in top]
        # A header below the first data row is that of a later table.
        first = next((i for i, count in enumerate(counts) if count), 0)
        end = next((i for i in range(first + 1, len(top)) if self._is_data(top[i])), len(top))
        if max(counts[:end]) == max(counts):
            del counts[end:]
        return self._best([i for i, count in enumerate(counts) if count == max(counts) > 0], None)

    def _is_data(self, row: Row) -> bool:
        word_count, value_count = self._kinds.count_cells(row)
        is_complete = 2 * value_count > len(self._columns)
        return not word_count and is_complete and not self._kinds.is_comment(row)

    def likeliest_header(self, default: int | None) -> int | None:
        """The row most like a header, above the first that is plainly data."""
        if not self._columns:
            return 0 if Kind.WORD in map(self._markers.kind, self._rows[0]) else default
        candidates = []
        for index, row in enumerate(self._rows[:MOST_HEADING_ROWS]):
            if self._is_data(row):
                break
            if self._kinds.is_comment(row) and filled_width(row) < self._kinds.width:
                continue
            words, values = self._kinds.count_cells(row)
            timed = any(self._markers.kind(row[i]) is Kind.WORD for i in self._times)
            if words > values or (words and (timed or any(map(is_time_name, row)))):
                candidates.append(index)
        return self._best(candidates, default)

    def _best(self, candidates: Sequence[int], default: int | None) -> int | None:
        return max(candidates, key=lambda i: self._likeness(self._rows[i]), default=default)

    def _likeness(self, row: Row) -> tuple[int, ...]:
        """Names cover the data and little else, and differ from one another, as units need not."""
        width = self._kinds.width
        words = {cell for cell in row[:width] if self._markers.kind(cell) is Kind.WORD}
        overhang = max(filled_width(row) - width, 0)
        covers = filled_width(row) >= width
        remark = row[0].startswith("# ") or ": " in row[0] or row[0].endswith(":")
        return covers, len(words) - overhang, any(map(is_time_name, row)), not remark

    def holds_units(self, index: int) -> bool:
        """Whether a row has only words where values belong, and none that marks a gap later."""
        if index >= len(self._rows) - 1:
            return False
        rows = self._rows
        row = rows[index]
        words, values = self._kinds.count_cells(row)
        # A dash stands for "no unit" here, and for a missing value elsewhere.
        if values or not (words or any(row[i].startswith(_DASHES) for i in self._columns)):
            return False
        units = {i: Unit(name) for i in self._columns if (name := split_unit(row[i])[1])}
        if any(unit.matches(other[i]) for other in rows[index + 1 :] for i, unit in units.items()):
            return False
        # The row also recurs wherever the header above it is repeated.
        later = (
            rows[i]
            for i in range(index + _MOST_UNIT_ROWS, len(rows))
            if rows[i - 1] != rows[index - 1]
        )
        return not any(row[i] and row[i] == other[i] for other in later for i in self._columns)
