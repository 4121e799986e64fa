"""Converts a sheet of an Excel or OpenDocument workbook to tab-separated text."""

import csv
from collections.abc import Sequence
from datetime import timedelta
from itertools import islice
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from kafflow.errors import DataError, EmptyError, UsageError, suggestion
from kafflow.tables.cells import Kind, Markers, normalize_name
from kafflow.tables.heading import MOST_HEADING_ROWS

_MAX_EXACT_INTEGER = 2**53


def convert_sheet(path: Path, sheet: str | None, names: Sequence[str], target: Path) -> list[str]:
    """Write `sheet`, or else the sheet with the columns `names`, to `target`. Return notes."""
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        sheet_name = _find_sheet(workbook, sheet) if sheet else _choose_sheet(workbook, names)
        cells = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
    except CalamineError as error:
        raise DataError(f"the workbook cannot be read: {error}") from None
    if not cells.height:
        raise EmptyError(f"its sheet {sheet_name!r} is empty")
    with target.open("w", encoding="utf-8", newline="") as output:
        # An empty spreadsheet row is a blank line, and not a row of missing values.
        rows = (list(map(_format_cell, row)) for row in cells.iter_rows())
        csv.writer(output, delimiter="\t").writerows(row if any(row) else [] for row in rows)
    if sheet or len(workbook.sheet_names) == 1:
        return []
    others = ", ".join(repr(name) for name in workbook.sheet_names if name != sheet_name)
    return [f"the sheet {sheet_name!r} was read; set `sheet` for another: {others[:200]}"]


def _find_sheet(workbook: CalamineWorkbook, sheet: str) -> str:
    """Return the name of the sheet that has the name or the position `sheet`."""
    names = workbook.sheet_names
    for name in names:
        if name.casefold() == sheet.casefold():
            return name
    if sheet.isdecimal() and 0 < int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise UsageError(f"it has no sheet {sheet!r}{suggestion(sheet, names)}")


def _choose_sheet(workbook: CalamineWorkbook, names: Sequence[str]) -> str:
    """Return the first visible sheet with the most `names` and with two rows of numbers."""
    requested = {normalize_name(name) for name in names if not name.isdigit()}
    markers = Markers(())
    scores = {}
    for metadata in workbook.sheets_metadata:
        if metadata.typ == SheetTypeEnum.WorkSheet and metadata.visible == SheetVisibleEnum.Visible:
            scores[metadata.name] = (0, 0)
    if len(scores) == 1:
        return next(iter(scores))
    for name in scores:
        cells = workbook.get_sheet_by_name(name, load_merged_cells=False)
        top = islice(cells.iter_rows(), MOST_HEADING_ROWS + 2) if cells.height else ()
        rows = [[_format_cell(cell).strip() for cell in row] for row in top]
        name_count = max((len(requested & {*map(normalize_name, row)}) for row in rows), default=0)
        row_count = sum(Kind.NUMBER in map(markers.kind, row) for row in rows)
        scores[name] = name_count, min(row_count, 2)
        if scores[name] == (len(requested), 2):
            break
    return max(scores, key=scores.__getitem__, default=workbook.sheet_names[0])


def _format_cell(value: object) -> str:
    match value:
        case bool():
            return str(int(value))
        case float() if value.is_integer() and abs(value) < _MAX_EXACT_INTEGER:
            return str(int(value))
        case timedelta() if value >= timedelta(0):
            minutes, seconds = divmod(value.total_seconds(), 60)
            return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(value)
