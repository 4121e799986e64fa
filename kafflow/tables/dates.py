"""Recognises the common spellings of dates and times, and gives their strptime formats."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kafflow.tables.zones import get_zone_offsets

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)"

# Each spelling of a date, with its format in each order that it may have.
_DATES = [
    (re.compile(pattern, re.I), formats if isinstance(formats, dict) else {"certain": str(formats)})
    for pattern, formats in [
        (r"\d{4}([-/. ])\d\d?\1\d\d?(?!\d)", r"%Y\1%m\1%d"),
        (r"\d\d?([-/. ])\d\d?\1\d{4}(?!\d)", {"dmy": r"%d\1%m\1%Y", "mdy": r"%m\1%d\1%Y"}),
        (
            r"\d\d?([-/.])\d\d?\1\d\d(?!\d)",
            {"dmy": r"%d\1%m\1%y", "mdy": r"%m\1%d\1%y", "ymd": r"%y\1%m\1%d"},
        ),
        (r"(?:19|20)\d\d[01]\d[0-3]\d", "%Y%m%d"),
        (r"\d{4}-[01]\d$", "%Y-%m"),
        (rf"\d{{4}}([-/ ]){_MONTH}\1\d\d?(?!\d)", r"%Y\1%b\1%d"),
        (rf"\d\d?(\.?[-/ ]?){_MONTH}([-/ ]?)\d{{4}}", r"%d\1%b\2%Y"),
        (rf"\d\d?([-/ ]){_MONTH}\1\d\d(?!\d)", r"%d\1%b\1%y"),
        (rf"{_MONTH} +\d\d?(,?) \d{{4}}", r"%b %d\1 %Y"),
        (rf"{_MONTH} +\d\d? \d\d:\d\d:\d\d((?: [a-z]+)?) \d{{4}}", r"%b %d %H:%M:%S\1 %Y"),
    ]
]
_DAY_NAME = re.compile(rf"{_WEEKDAY}([a-z]*)(,? +)", re.IGNORECASE)
_CLOCK = re.compile(
    r"""(?P<joint>[T_\-:]|,?\ *)
    (?: \d\d?(?P<mark>[:.\- ])\d\d?(?:(?P=mark)\d\d?(?:[.,]\d+)?)?
      | (?P<packed>\d{4}|\d{6})(?:\.\d+)?
      | (?<=\D)(?P<hour>\d\d?) )
    (?P<half>\ ?[ap]m)?
    (?: (?P<offset>\ ?(?:UTC|GMT)?(?P<hours>[-+]\d\d):?(?P<minutes>\d\d)?)
      | (?P<zone>\ ?[a-z]{1,5}|\ [a-z]+(?:/[a-z_\-]+)+) )?
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Substitutions, valid in Python and DuckDB, that give a UTC offset a form that strptime reads.
# They remove a zone name after the offset, and pad the hour of GMT+1.
OFFSET_SUBSTITUTIONS = (
    (r"(:\d\d[\d.]* ?(?:UTC|GMT)?[-+]\d\d:?\d\d)(?: [A-Z]{3,5}| ?\(.*\)|\[.*\])$", r"\1"),
    (r"((?:UTC|GMT)[-+])(\d(?::\d\d)?)$", r"\10\2"),
)
_TIME_OF_DAY = re.compile(r"\d+:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?|\d\d?\.\d\d\.\d\d", re.IGNORECASE)


@dataclass(frozen=True)
class Spelling:
    """How an example writes a timestamp. Formats are made on demand, as most cells need none."""

    weekday: str
    date: re.Match[str]
    templates: Mapping[str, str]
    clock: re.Match[str]
    has_clock: bool
    needs_substitutions: bool

    def readings(self) -> dict[str, list[str]]:
        """The formats to try, for each possible order of day, month and year."""
        endings = [""] * (not self.has_clock) + _endings(self.clock)
        dates = {order: self.date.expand(each) for order, each in self.templates.items()}
        return {
            order: _with_either_month([self.weekday + date + ending for ending in endings])
            for order, date in dates.items()
        }

    @property
    def zone(self) -> str:
        """The example's zone name, such as CEST, or an empty string."""
        name = re.search(r":\d\d ([A-Z]+) \d{4}$", self.date[0])
        return name[1] if name else (self.clock["zone"] or "").strip()

    @property
    def offset_s(self) -> int:
        """How far the example's clock is ahead of UTC, where it says so."""
        if self.zone:
            return get_zone_offsets(self.zone).get(self.zone, 0)
        hours, minutes = self.clock["hours"] or "0", self.clock["minutes"] or "0"
        return (-60 if hours.startswith("-") else 60) * (60 * abs(int(hours)) + int(minutes))


def is_time_of_day(cell: str) -> bool:
    """Whether a cell is like 13:45 or 13.45.00."""
    return bool(_TIME_OF_DAY.fullmatch(cell))


def spelling_of(cell: str) -> Spelling | None:
    """The spelling of a cell that is a date, with or without a time of day."""
    original = cell
    if ":" in cell:
        for offset_pattern, replacement in OFFSET_SUBSTITUTIONS:
            cell = re.sub(offset_pattern, replacement.replace(r"\1", r"\g<1>"), cell)
    needs_substitutions = cell != original
    weekday = ""
    if day := _DAY_NAME.match(cell):
        weekday, cell = ("%A" if day[1] else "%a") + day[2], cell[day.end() :]
    for pattern, templates in _DATES:
        if date := pattern.match(cell):
            rest = cell[date.end() :]
            if clock := _CLOCK.fullmatch(rest or " 00:00"):
                return Spelling(weekday, date, templates, clock, bool(rest), needs_substitutions)
    return None


def first_date(cells: Sequence[str]) -> str:
    """The first cell that is a date, or else the first."""
    return next(filter(spelling_of, cells), cells[0])


def _with_either_month(formats: list[str]) -> list[str]:
    """The formats, with months' names both cut short and in full."""
    return formats + [each.replace("%b", "%B") for each in formats if "%b" in each]


def _endings(clock: re.Match[str]) -> list[str]:
    """The formats of a time of day, the example's first. Writers leave out parts that are 0."""
    mark = clock["mark"] or ("" if clock["packed"] else ":")
    hour = "%I" if clock["half"] else "%H"
    minute, second = f"{hour}{mark}%M", f"{hour}{mark}%M{mark}%S"
    forms = [hour, minute, second, f"{second}.%n", f"{second},%n"]
    digits = clock[0][len(clock["joint"]) : clock.start("offset") if clock["offset"] else None]
    fields = len(re.findall(r"\d+", digits)) + len(clock["packed"] or "00") // 2 - 1
    forms = [forms[fields - 1], *forms[1:]]
    half = (clock["half"] or "")[:-2] + "%p" * bool(clock["half"])
    if clock["offset"]:
        zones = [clock["offset"].rstrip("+-:0123456789") + "%z", "Z"]
    else:
        zones = ["Z", "%z"] if clock["zone"] == "Z" else [clock["zone"] or ""]
    joints = [clock["joint"], *" T" * (clock["joint"] in (" ", "T"))]
    endings = [joint + form + half + zone for joint in joints for zone in zones for form in forms]
    return list(dict.fromkeys(endings + [""] * (zones == [""])))
