"""Recognises dates that are written as numbers: Unix times, spreadsheet days and 2026031401."""

import re
from collections.abc import Sequence
from datetime import datetime
from statistics import median
from typing import Literal

TimeUnit = Literal["s", "ms", "us", "ns", "excel", "none"]

_TICKS_PER_SECOND: dict[TimeUnit, int] = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_UNIT_WORDS: dict[str, TimeUnit] = {
    **dict.fromkeys(("s", "sec", "seconds"), "s"),
    **dict.fromkeys(("ms", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("us", "µs", "micros", "microseconds"), "us"),
    **dict.fromkeys(("ns", "nanos", "nanoseconds"), "ns"),
    **dict.fromkeys(("elapsed", "uptime", "duration", "min", "h"), "none"),
    **dict.fromkeys(("cpu", "total", "busy", "idle", "wait", "cumulative"), "none"),
}
_DATE_WORDS = frozenset(["date", "datetime", "datum", "fecha"])
_TIME_WORDS = _DATE_WORDS | {"time", "timestamp", "ts", "dt", "epoch", "unix", "unixtime", "utc"}
_TIME_WORDS |= {"zeit", "zeitstempel", "yyyymmdd", "yyyymmddhh", "yyyymmddhhmm", "yyyymmddhhmmss"}
# `created_at` and `last_updated` are times, but `rows_updated` and `freq_at_peak` are not.
_EVENT_TITLE = re.compile(r"(?:.+ at|(?:last )?(?:created|updated|changed)(?: on)?)(?: [mµun]?s)?")
_COUNTER_WORDS = frozenset(["id", "no", "nr", "number", "serial", "seq", "count", "counter"])
# From 1985 to 2103.
_MIN_UNIX_S = 5e8
_MAX_UNIX_S = 4.2e9
# From 1982 to 2064.
_MIN_EXCEL_DAYS = 30_000
_MAX_EXCEL_DAYS = 60_000
_EXCEL_DAYS_AT_1970 = 25_569
_COMPACT_FORMATS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def _split_words(title: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", title).lower())


def mentions_time(title: str) -> bool:
    """Return whether a word of `title` refers to time, as in `created_at` or `MESS_DATUM`."""
    words = _split_words(title)
    if words[-2:] == ["to", "date"]:
        return False
    return not _TIME_WORDS.isdisjoint(words) or bool(_EVENT_TITLE.fullmatch(" ".join(words)))


def mentions_counter(title: str) -> bool:
    """Return whether a word of `title` refers to an identifier or a count, as in `order_id`."""
    return not _COUNTER_WORDS.isdisjoint(_split_words(title))


def parse_number(cell: str) -> float:
    """Return the value of `cell` with either decimal mark, or NaN."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return float("nan")


def find_compact_format(cells: Sequence[str]) -> str | None:
    """Return the strptime format of `cells` if all are dates like 2026031401."""
    length = len(cells[0]) if cells else 0
    if length not in _COMPACT_FORMATS:
        return None
    for cell in cells:
        if len(cell) != length or not re.fullmatch(r"(?:1[89]|20)[0-9]+", cell):
            return None
        fields = [int(cell[:4]), *(int(cell[i : i + 2]) for i in range(4, length, 2))]
        try:
            datetime(*fields[:3])  # type: ignore[arg-type]
        except ValueError:
            return None
        if any(value > limit for value, limit in zip(fields[3:], (24, 59, 59), strict=False)):
            return None
    return _COMPACT_FORMATS[length]


def find_time_unit(title: str, cells: Sequence[str]) -> TimeUnit:
    """Return the unit in which `cells` are plausible dates, unless `title` names another."""
    value = _compute_median(cells)
    words = _split_words(title)
    named_units = {_UNIT_WORDS[word] for word in words if word in _UNIT_WORDS}
    for unit, tick_count in _TICKS_PER_SECOND.items():
        if _MIN_UNIX_S <= value / tick_count <= _MAX_UNIX_S and named_units <= {unit}:
            return unit
    if may_be_excel_days(title, cells) and not _DATE_WORDS.isdisjoint(words):
        return "excel"
    return "none"


def may_be_excel_days(title: str, cells: Sequence[str]) -> bool:
    """Return whether `cells` are in the range of a spreadsheet's dates, and have no other unit."""
    has_unit = not _UNIT_WORDS.keys().isdisjoint(_split_words(title))
    return not has_unit and _MIN_EXCEL_DAYS <= _compute_median(cells) <= _MAX_EXCEL_DAYS


def _compute_median(cells: Sequence[str]) -> float:
    return median([value for value in map(parse_number, cells) if value > 0] or [0])


def build_unix_seconds_sql(value: str) -> str:
    """Return SQL for the seconds of a Unix time whose unit is told by the magnitude of `value`."""
    cases = " ".join(
        f"WHEN {value} BETWEEN {_MIN_UNIX_S * count:e} AND {_MAX_UNIX_S * count:e} THEN {count}"
        for count in _TICKS_PER_SECOND.values()
    )
    return f"{value} / CASE {cases} ELSE 1 END"


def build_seconds_sql(value: str, unit: TimeUnit) -> str:
    """Return SQL for the seconds since 1970 of the SQL number `value`, which is in `unit`."""
    if unit == "excel":
        # A day count resolves about a microsecond, and is often written with fewer digits.
        return f"round(({value} - {_EXCEL_DAYS_AT_1970}) * 86400, 3)"
    return f"{value} / {_TICKS_PER_SECOND[unit]}"
