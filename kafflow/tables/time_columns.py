"""Finds the columns that tell a table's time."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from kafflow.native import Array
from kafflow.tables.cells import Kind, is_time_name
from kafflow.tables.columns import Columns
from kafflow.tables.dates import first_date, is_time_of_day, spelling_of
from kafflow.tables.grid import Grid
from kafflow.tables.numeric_times import (
    TimeUnit,
    find_compact_format,
    find_time_unit,
    mentions_counter,
    mentions_time,
    parse_number,
)

_CLOCK_TITLE = re.compile(r"time(?:[ _]*[(\[]?utc[)\]]?)?|hhmm(?:ss)?")
# Without a title, a Unix time after 2038 is more likely a frequency in the 2.4 GHz band.
_MAX_UNTITLED_UNIX_S = 2**31
_MIN_UNIX_MS = 5e11
_CALENDAR = (
    ("year", "yyyy", "yy", "yr"),
    ("month", "mm", "mo"),
    ("day", "dd", "dy"),
    ("hour", "hh", "hr"),
    ("minute", "mm", "mn", "min"),
    ("second", "ss", "sec"),
)


def find_time(
    grid: Grid,
    columns: Columns,
    key: Sequence[int],
    taken: Collection[int],
    time_unit: TimeUnit | None,
) -> list[int]:
    """The columns that seem to tell the time. None may be the key, or `taken` for other use."""
    free = (i for i in range(len(grid.titles)) if i not in taken and i not in key)
    firsts = {i: cell for i in free if (cell := next(columns.filled(i), ""))}
    times = [i for i in firsts if columns.kind(i) is Kind.TIME]
    named = [i for i in firsts if is_time_name(grid.titles[i])]
    dates = [i for i in sorted({*times, *named}) if i in times or spelling_of(firsts[i])]
    for i in sorted(dates, key=lambda i: i not in named):
        if spelling := spelling_of(first_date(list(columns.filled(i)))):
            clocks = [j for j in (i + 1, i - 1) if j in times and is_time_of_day(firsts[j])]
            if not clocks and time_unit != "none" and i + 1 in firsts:
                clocks = [i + 1] if _holds_compact_clock(grid, columns, i + 1) else []
            return [i] if spelling.has_clock else [i, *clocks[:1]]
    # A column that is called time but cannot be read is chosen too, so that the run says why.
    plain = [i for i in named if columns.kind(i) is not Kind.NUMBER or _is_orderly(grid, i, key)]
    plain = [i for i in plain if columns.kind(i) is not Kind.WORD or _has_digits(firsts[i])]
    if calendar := _calendar(grid.titles):
        return calendar
    if time_unit != "none":
        # Dates take precedence over elapsed times, as they give the calendar features.
        for i in sorted(firsts, key=lambda i: i not in named):
            if not _holds_numeric_dates(grid, columns, i, key, time_unit):
                continue
            if i in named or time_unit:
                return [i]
            # Another column must hold the readings, and a weak candidate yields to a named one.
            has_values = bool(taken) or any(columns.holds_numbers(j) for j in firsts if j != i)
            cells = list(columns.filled(i))
            is_constant = len(cells) > 1 and len(set(cells)) == 1
            is_weak = is_constant or not mentions_time(grid.titles[i])
            if has_values and not (is_weak and plain):
                return [i]
    return (plain + times)[:1]


def _holds_compact_clock(grid: Grid, columns: Columns, position: int) -> bool:
    """Return whether a column beside a date holds hours, or times of day like 0630 or 063000."""
    title = grid.titles[position].lower()
    if title in _CALENDAR[3]:
        pattern = r"[01]?\d|2[0-3]"
    elif _CLOCK_TITLE.fullmatch(title):
        pattern = r"(?:[01]\d|2[0-3])(?:[0-5]\d){1,2}"
    else:
        return False
    return all(re.fullmatch(pattern, cell) for cell in columns.filled(position))


def _holds_numeric_dates(
    grid: Grid, columns: Columns, position: int, key: Sequence[int], time_unit: TimeUnit | None
) -> bool:
    title = grid.titles[position]
    first_cell = next(columns.filled(position))
    is_candidate = mentions_time(title) or is_time_name(title) or (not title and position == 0)
    if not (is_candidate or find_compact_format([first_cell])):
        return False
    cells = list(columns.filled(position))
    if time_unit:
        is_date = is_candidate and columns.kind(position) is Kind.NUMBER
    elif find_compact_format(cells):
        # A serial number may look like a date too, but is constant.
        is_date = is_candidate or (len(set(cells)) > 2 and not mentions_counter(title))
    elif not title and _MAX_UNTITLED_UNIX_S < parse_number(first_cell) < _MIN_UNIX_MS:
        is_date = False
    else:
        is_date = is_candidate and find_time_unit(title, cells) != "none"
    return is_date and _is_orderly(grid, position, key)


def _has_digits(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def steps_within_keys(times: Array, keys: Array) -> Array:
    """How far each known time is from the one before it of the same key."""
    known = np.flatnonzero(np.isfinite(times))
    order = known[np.argsort(keys[known], kind="stable")]
    return np.diff(times[order]).compress(keys[order][1:] == keys[order][:-1])


def _is_orderly(grid: Grid, position: int, key: Sequence[int]) -> bool:
    """Whether a column's numbers mostly go one way, as those of a duration or a reading do not."""
    times = np.array([parse_number(row[position]) for row in grid.sample])
    keys = np.array(["".join(row[i][:100] for i in key) for row in grid.sample])
    signs = np.sign(steps_within_keys(times, keys))
    return bool(abs(signs.sum()) >= np.count_nonzero(signs) / 2)


def _calendar(titles: Sequence[str]) -> list[int]:
    """Neighbouring columns for the year, the month, the day and perhaps more."""
    names = [title.lower().lstrip("#") for title in titles]
    for start in range(len(names)):
        fits = [name in known for name, known in zip(names[start:], _CALENDAR, strict=False)]
        if (count := [*fits, False].index(False)) >= 3:
            return list(range(start, start + count))
    return []
