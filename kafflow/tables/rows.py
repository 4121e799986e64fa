"""Splits lines of text or JSON into rows of cells, where DuckDB cannot read them itself."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from kafflow.errors import DataError
from kafflow.tables.settings import SPACES

SPACED_CELL = r'"[^"]*"|\S+'
# The csv module takes only one character, so this stands in for a longer delimiter.
_UNIT_SEPARATOR = "\x1f"


class _UnfinishedError(Exception):
    """The lines end within a row's quotes."""


def normalize_line_ends(text: str) -> str:
    """Replace each lone CR by LF. CR CR LF, from a doubly translated line end, becomes CRLF."""
    if "\r" not in text:
        return text
    return re.sub(r"\r(?!\n)", "\n", text.replace("\r\r\n", "\r\n"))


def split_text(lines: list[str], delimiter: str, ended: bool) -> tuple[list[list[str]], int]:
    """The whole rows in some lines, and how many lines they took."""
    if delimiter == SPACES:
        rows = [[cell.strip('"') for cell in re.findall(SPACED_CELL, line)] for line in lines]
        return rows, len(lines)
    if len(delimiter) > 1:
        lines = [line.replace(delimiter, _UNIT_SEPARATOR) for line in lines]
        rows, taken = split_text(lines, _UNIT_SEPARATOR, ended)
        return [[cell.replace(_UNIT_SEPARATOR, delimiter) for cell in row] for row in rows], taken

    rows, taken = [], 0
    spaced_quote = f'{delimiter} "'
    # Like DuckDB, allow one space before an opening quote.
    quoted_cell = re.compile(rf'(?:(?<={re.escape(delimiter)}) )?("[^"]*"?)')

    def feed() -> Iterator[str]:
        for line in lines:
            yield quoted_cell.sub(r"\1", line) if spaced_quote in line else line
        # Only a torn last line may end within quotes. More would be rows lost in one cell.
        if not ended or len(lines) - taken != 1:
            raise _UnfinishedError

    reader = csv.reader(feed(), delimiter=delimiter)
    try:
        with suppress(_UnfinishedError):
            for row in reader:
                is_multiline = reader.line_num > taken + 1
                rows.append(list(map(normalize_line_ends, row)) if is_multiline else row)
                taken = reader.line_num
    except csv.Error as error:
        raise DataError(f"{error}; check its quotes") from None
    return rows, taken


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of one `line`, or none if a cell is longer than the csv module allows."""
    with suppress(DataError):
        return split_text([line], delimiter, ended=True)[0][0]
    return []


def count_row_lines(
    lines: Iterable[str], delimiter: str, row_count: int, keeps_blank_lines: bool
) -> int:
    """Consume the first `row_count` rows of `lines`, and return how many lines they took."""
    line_count = 0
    pending: list[str] = []
    for line in lines if row_count else ():
        line_count += 1
        pending.append(line)
        rows, _ = split_text(pending, delimiter, ended=False)
        if rows:
            pending.clear()
            row_count -= bool(rows[0]) or keeps_blank_lines
        if not row_count:
            break
    return line_count


def starts_like_json(text: str) -> bool:
    """Return whether `text` starts with an object or an array of objects."""
    return bool(re.match(r'\s*(?:\[\s*$|(?:\[\s*)?\{\s*(?:["}]|$))', text))


def split_json_array(text: str) -> list[str]:
    """Return the elements of the JSON array `text` as lines."""
    try:
        return [json.dumps(element) + "\n" for element in json.loads(text)]
    except (ValueError, RecursionError) as error:
        raise DataError(f"it is not a valid JSON array: {error}") from None


def json_records(lines: list[str]) -> list[dict[str, Any]]:
    """The object in each line that is not empty."""
    records = []
    for line in filter(str.strip, lines):
        try:
            records.append(json.loads(line))
        except ValueError, RecursionError:
            records.append(None)
        if not isinstance(records[-1], dict):
            raise DataError(f"the row {line.strip()[:60]} is not a JSON object")
    return records


def json_cell(value: Any) -> str:
    """A value of an object as a cell."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
