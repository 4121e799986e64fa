"""Reads the columns that tell a table's time as seconds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kafflow.errors import DataError
from kafflow.tables import sql
from kafflow.tables.cells import Kind, Markers
from kafflow.tables.columns import Columns
from kafflow.tables.date_order import Evidence
from kafflow.tables.dates import (
    OFFSET_SUBSTITUTIONS,
    Spelling,
    first_date,
    is_time_of_day,
    spelling_of,
)
from kafflow.tables.grid import Grid
from kafflow.tables.settings import DateSettings
from kafflow.tables.zones import get_zone_offsets

DAY_S = 86400.0

_YEAR_1000 = -30_610_224_000


@dataclass(frozen=True)
class Reading:
    """SQL for a row's time. One that `wraps` is a time of day, which starts anew at midnight.

    The expression is `offset_s` ahead of UTC, where the table says so.
    """

    expression: str
    dated: bool = False
    wraps: bool = False
    offset_s: int = 0


class Times:
    """The text of the time columns, put together."""

    def __init__(
        self, grid: Grid, columns: Columns, markers: Markers, positions: Sequence[int]
    ) -> None:
        self._grid, self._label = grid, " with ".join(map(columns.label, positions))
        cells = [f"c{i}" for i in positions]
        self._text = " || ' ' || ".join(f"trim({c})" if cells[1:] else c for c in cells)
        self._empty = " OR ".join(map(markers.found_in, cells))
        rows = ([row[i] for i in positions] for row in grid.sample)
        self._sample = [
            " ".join(row) for row in rows if markers.words.isdisjoint(map(str.upper, row))
        ]
        self._numeric = len(positions) == 1 and columns.kind(positions[0]) is Kind.NUMBER

    def reading(self, settings: DateSettings) -> Reading | None:
        """How to read them, or None if they are plain numbers."""
        if settings.time_format:
            return Reading(
                self._checked(self._seconds([settings.time_format], self._text)), dated=True
            )
        if self._numeric and not all(map(spelling_of, self._sample)):
            return None
        example = first_date(self._sample or ["1970-01-01"])
        if spelling := spelling_of(example):
            return self._dates(spelling, settings.date_order)
        if not is_time_of_day(example):
            raise DataError(
                f"{self._label} holds {example[:60]}, which is not a time in a known spelling;"
                " set `time_format`, or set `time` to another column or to nothing"
            )
        halves = sql.listed(["%I:%M:%S %p", "%I:%M %p", "%H.%M.%S", "%H:%M:%S,%n"])
        seconds = f"""CASE WHEN regexp_full_match(trim({self._text}), '\\d+:[\\d:.]+')
            THEN epoch(try_cast({self._text} AS INTERVAL))
            ELSE epoch(try_strptime({self._text}, {halves})::TIME) END"""
        return Reading(self._checked(seconds), wraps=True)

    def build_fixed_width_reading(self, time_format: str, length: int) -> Reading:
        """Return the reading of dates that are `length` digits, such as 2026031401."""
        text = f"trim({self._text})"
        # Some loggers end the day at hour 24.
        midnight = f"regexp_replace({text}, '^(\\d{{8}})24(0*)$', '\\100\\2')"
        seconds = [
            f"epoch(try_strptime({each}, {sql.quoted(time_format)}))" for each in (text, midnight)
        ]
        # strptime would accept a field that has lost a digit.
        parsed = f"coalesce({seconds[0]}, {seconds[1]} + {DAY_S})"
        value = f"CASE WHEN strlen({text}) = {length} THEN {parsed} END"
        return Reading(self._checked(value), dated=True)

    def _checked(self, seconds: str) -> str:
        advice = ", which is not a time like the others; mend it, list it under `missing`, or set"
        refusal = sql.refusal(self._text, f"{advice} `time_format`", sql.quoted(self._label))
        return f"coalesce({seconds}, CASE WHEN {self._empty} THEN {sql.NAN} ELSE {refusal} END)"

    def _seconds(self, formats: Sequence[str], text: str) -> str:
        def parsed(expression: str) -> str:
            return f"epoch(try_strptime({expression}, {sql.listed(formats)}))"

        # Some loggers end the day at 24:00.
        midnight = parsed(f"regexp_replace({text}, '([ T])24:00', '\\100:00')")
        late = f"CASE WHEN contains({text}, '24:00') THEN {midnight} + {DAY_S} END"
        seconds = f"coalesce({parsed(text)}, {late})"
        # %Y would take the 24 of a cut-off or shortened year for the year 24.
        return f"nullif(greatest({seconds}, {_YEAR_1000}), {_YEAR_1000})"

    def _build_utc_seconds(self, spelling: Spelling, formats: Sequence[str]) -> str:
        """Return SQL for the seconds in UTC, or on the wall clock if there is no zone."""
        text = self._text
        for pattern, replacement in OFFSET_SUBSTITUTIONS if spelling.needs_substitutions else ():
            text = f"regexp_replace(trim({text}), {sql.quoted(pattern)}, {sql.quoted(replacement)})"
        seconds = self._seconds(formats, text)
        offsets = get_zone_offsets(spelling.zone)
        if not offsets:
            return seconds
        # The formats contain the first row's zone name, so any other name is replaced by that.
        pattern = sql.quoted(r"([A-Z]+)( \d{4})? *$")
        renamed = f"regexp_replace({text}, {pattern}, '{spelling.zone}\\2')"
        pairs = ", ".join(f"'{name}': {offset}" for name, offset in offsets.items())
        offset = f"MAP {{{pairs}}}[regexp_extract({text}, {pattern}, 1)]"
        renamed_seconds = self._seconds(formats, renamed)
        return f"coalesce({seconds} - ({spelling.offset_s}), {renamed_seconds} - {offset})"

    def _dates(self, spelling: Spelling, order: str | None) -> Reading:
        readings = {
            key: self._build_utc_seconds(spelling, formats)
            for key, formats in spelling.readings().items()
        }
        if order not in readings:
            order = self._order(readings) if len(readings) > 1 else next(iter(readings))
        # Times with offsets keep the first row's, so that they never jump with daylight saving.
        shifted = f"{self._checked(readings[order])} + {spelling.offset_s}"
        return Reading(shifted, dated=True, offset_s=spelling.offset_s)

    def _order(self, readings: dict[str, str]) -> str:
        """The one order of day, month and year that the table allows."""
        evidence = Evidence(list(readings))
        columns = [(f"coalesce({each}, {sql.NAN})", np.dtype(float)) for each in readings.values()]
        for piece in sql.pieces(self._grid.connection, columns, self._grid.rows):
            evidence.add(np.array(piece))
            if len(evidence.possible()) == 1:
                return evidence.possible()[0]
        if not evidence.matters and not self._grid.live:
            return evidence.possible()[0]
        if len(unbroken := evidence.unbroken()) == 1:
            self._grid.notes.append(
                f"its dates were read as {unbroken[0]}, the only order in which they run on"
                " without a break; if that is wrong, set `date_order`"
            )
            return unbroken[0]
        raise DataError(
            f"{self._label} holds dates such as {first_date(self._sample)[:60]}, whose order of day"
            f" and month is not clear; set `date_order` to {' or '.join(evidence.possible())}"
        )
