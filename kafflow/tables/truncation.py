"""Decides whether a last line without a line end was truncated inside its last cell.

Only the rows before it can tell: a truncated cell is a prefix of a cell in their format.
"""

import json
import re
from collections.abc import Sequence
from enum import Enum, auto

from kafflow.tables.cells import Markers
from kafflow.tables.heading import Row
from kafflow.tables.rows import split_line
from kafflow.tables.settings import SPACES

HISTORY_ROWS = 128

_NUMBER = re.compile(r"([-+−]?)(\d+)([.,]\d*|)((?:[eE][-+]?\d*)?(?:[^\d.,:/\-].*)?)", re.ASCII)
_MAGNITUDE_ROWS = 32
_MIN_MAGNITUDE_ROWS = 10
# A writer that omits trailing zeros shortens one cell in ten.
_MIN_DECIMALS_ROWS = 20


class _Verdict(Enum):
    COMPLETE = auto()
    UNKNOWN = auto()
    TRUNCATED = auto()


def check_last_line(
    line: str, history: Sequence[Row], delimiter: str, markers: Markers
) -> tuple[str, list[str]]:
    """Return `line` without its last cell if that is truncated, and notes for the summary.

    `history` holds the data rows before the line.
    """
    row = split_line(line, delimiter)
    if not row or not line[-1].strip() or not (cell := row[-1].strip()):
        return line, []
    separator = r"\s" if delimiter == SPACES else re.escape(delimiter)
    open_quote = re.search(rf'(?:^|(?<={separator})) ?"(?:[^"]|"")*$', line)
    if open_quote and line.count('"') % 2:
        verdict = _Verdict.TRUNCATED
        start = open_quote.start()
    elif line.endswith('"'):
        return line, []
    else:
        index = len(row) - 1
        column = [each[index].strip() for each in history if len(each) > index]
        verdict = _classify_cell(cell, column, markers)
        is_short = all(len(each) > len(row) for each in history if each)
        if verdict is _Verdict.UNKNOWN and is_short and column:
            verdict = _Verdict.TRUNCATED
        start = len(line) - len(row[-1])
    if verdict is _Verdict.TRUNCATED:
        note = f"the last line has no line end, and its truncated cell {cell[:40]!r} was ignored"
        return line[:start], [note]
    if verdict is _Verdict.UNKNOWN:
        note = (
            f"the last line has no line end, so its last cell {cell[:40]!r} may be truncated;"
            " it was read as it is"
        )
        return line, [note]
    return line, []


def check_last_json_line(line: str) -> tuple[str, list[str]]:
    """Return "" and a note if `line` is an incomplete object, and otherwise the line."""
    if not line.lstrip().startswith("{"):
        return line, []
    try:
        json.JSONDecoder().raw_decode(line.lstrip())
    except ValueError, RecursionError:
        return "", [f"the last line {line[:40]!r} is truncated, and was ignored"]
    return line, []


def _classify_cell(cell: str, column: Sequence[str], markers: Markers) -> _Verdict:
    if cell.upper() in markers.words:
        return _Verdict.COMPLETE
    column = [each for each in column if each.upper() not in markers.words]
    numbers = [match for each in column if (match := _NUMBER.fullmatch(each))]
    if 2 * len(numbers) <= len(column):
        return _classify_text(cell, column)
    if number := _NUMBER.fullmatch(cell):
        return _classify_number(number, numbers)
    is_prefix = any(word.startswith(cell.upper()) for word in ("+", "−", *markers.words))
    return _Verdict.TRUNCATED if is_prefix else _Verdict.COMPLETE


def _mask_digits(text: str) -> str:
    return re.sub(r"\d", "0", text).replace("+", "-")


def _is_proper_prefix(prefix: str, text: str) -> bool:
    return len(prefix) < len(text) and text.startswith(prefix)


def _classify_text(cell: str, column: Sequence[str]) -> _Verdict:
    """Classify a key or a timestamp."""
    pattern = _mask_digits(cell)
    patterns = set(map(_mask_digits, column))
    if not any(_is_proper_prefix(pattern, each) for each in patterns):
        return _Verdict.COMPLETE
    return _Verdict.UNKNOWN if pattern in patterns else _Verdict.TRUNCATED


def _classify_number(number: re.Match[str], column: Sequence[re.Match[str]]) -> _Verdict:
    _, _, fraction, suffix = number.groups()
    fractions = [each[3] for each in column]
    suffixes = {_mask_digits(each[4]) for each in column}
    # `%g` drops the exponent of 0.00012, which is no prefix of a normalized mantissa.
    is_small = number[2] == "0" and bool(fraction.strip(".,0"))
    if is_small and all(each[2] != "0" and re.match(r"[eE]-", each[4]) for each in column):
        return _Verdict.COMPLETE
    # The suffix is an exponent or a unit.
    suffix = _mask_digits(suffix)
    if any(_is_proper_prefix(suffix, each) for each in suffixes):
        if suffix not in suffixes and len(column) > 1:
            return _Verdict.TRUNCATED
        if suffix:
            return _Verdict.UNKNOWN
    if suffix:
        return _Verdict.TRUNCATED if suffix in ("e", "E", "e-", "E-") else _Verdict.COMPLETE
    min_length = min(map(len, fractions))
    max_length = max(map(len, fractions))
    if len(fraction) == 1 and 1 not in map(len, fractions):
        return _Verdict.TRUNCATED
    keeps_zeros = len(column) > 2 and any(each.endswith("0") for each in fractions)
    has_format = keeps_zeros or len(column) >= _MIN_DECIMALS_ROWS
    if has_format and len(fraction) < min_length - 2 * (max_length - min_length):
        return _Verdict.TRUNCATED
    if not fraction and (verdict := _classify_integer(number, column)) is not _Verdict.COMPLETE:
        return verdict
    return _Verdict.UNKNOWN if len(fraction) < max_length else _Verdict.COMPLETE


def _classify_integer(number: re.Match[str], column: Sequence[re.Match[str]]) -> _Verdict:
    """An integer is truncated if it is far too small, and would not be with more digits."""
    sign, digits, _, _ = number.groups()
    recent = [each[2] for each in column if each[1] == sign][-_MAGNITUDE_ROWS:]
    if all(len(each) <= len(digits) for each in recent):
        return _Verdict.COMPLETE
    if all(len(each) > len(digits) and each.startswith("0") for each in recent):
        return _Verdict.TRUNCATED
    value = float(digits)
    low = min(map(float, recent))
    high = max(map(float, recent))
    scales = {10.0 ** min(len(each) - len(digits), 300) for each in recent}
    if not value or not any(low / 2 <= value * scale <= 2 * high for scale in scales if scale > 1):
        return _Verdict.COMPLETE
    is_outlier = value < low / 2 and all(len(each) > len(digits) for each in recent)
    if len(recent) < _MIN_MAGNITUDE_ROWS:
        is_outlier &= len(recent) > 1 and low - value > 3 * (high - low)
    return _Verdict.TRUNCATED if is_outlier else _Verdict.UNKNOWN
