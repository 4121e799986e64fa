"""Turns cells into numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from kafflow.errors import DataError
from kafflow.tables import sql
from kafflow.tables.cells import Markers
from kafflow.tables.columns import Columns
from kafflow.tables.grid import Grid
from kafflow.tables.units import Unit, split_unit

_EITHER = ".,"
# For each decimal mark, SQL that gives a cell a point. The other mark must not be readable.
_WITH_POINT = {
    ".": "{}",
    ",": "replace(replace({}, '.', '?'), ',', '.')",
    _EITHER: "replace({}, ',', '.')",
}
_OTHER_MARK = {".": ",", ",": ".", _EITHER: ""}
_GAPS = "'’\xa0\u202f"


def _grouped(separators: str, marks: str) -> str:
    """The pattern of a number whose thousands are set apart, with decimals."""
    return rf"[-+−]?[1-9]\d{{0,2}}(?:[{separators}]\d{{3}})+(?:[{marks}]\d+)"


_WITH_COMMA = re.compile(rf"[-+−\d]*,[-+\deE]+|{_grouped(f'. {_GAPS}', ',')}")
_GROUPED_BY_COMMAS = re.compile(_grouped(",", "."))
_AMBIGUOUS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


class Numbers:
    """Reads the columns at `positions`, which together show the table's decimal mark."""

    def __init__(
        self,
        grid: Grid,
        columns: Columns,
        markers: Markers,
        positions: Sequence[int],
        decimal: str | None,
    ) -> None:
        self._grid, self._columns, self._markers, self._given = grid, columns, markers, decimal
        cells = [split_unit(row[i])[0] for row in grid.sample for i in positions if "," in row[i]]
        self._commas = [] if decimal else list(filter(_WITH_COMMA.fullmatch, cells))
        may_group = grid.delimiter != ";" or any(map(_GROUPED_BY_COMMAS.fullmatch, cells))
        if may_group and self._commas and all(map(_AMBIGUOUS.fullmatch, self._commas)):
            raise DataError(
                f"the comma in {self._commas[0]} may mark decimals or thousands;"
                ' set `decimal` to "," or to "."'
            )

    def _mark(self, position: int) -> str:
        """A column's decimal mark."""
        if self._given or not (self._commas or self._grid.delimiter == ";"):
            return self._given or "."
        sample = [row[position] for row in self._grid.sample]
        if self._columns.find_unit(position):
            sample = [split_unit(cell)[0] for cell in sample]
        points = [each for each in sample if "." in each]
        if not self._commas:
            return "." if points else _EITHER
        # A column with points of its own, such as one that a program has added, keeps them.
        has_commas = all(map(_AMBIGUOUS.fullmatch, points)) or any("," in each for each in sample)
        return "," if has_commas else "."

    def _grouping(self, mark: str) -> str:
        """The pattern of the grouped numbers that can be read in only one way."""
        # In a lone column, a space more likely stands between two cells.
        gaps, other = _GAPS + " " * (len(self._grid.titles) > 1), _OTHER_MARK[mark]
        patterns = [f"{_grouped(gaps, mark)}?"]
        if other:
            patterns.append(_grouped(other, mark) + "?" * bool(self._given))
        return "|".join(patterns)

    def expression(self, position: int) -> sql.Conversion:
        """A column's cells as numbers."""
        grid, label = self._grid, self._columns.label(position)
        if position in grid.typed:
            return sql.Conversion(_from_number, f"n{position}", label)
        unit = self._columns.find_unit(position)
        expected = f"a number in the column's unit, {unit.name}" if unit else "a number"
        note = f"{label} has a unit suffix, and was read in {unit.name}" if unit else None
        if note and note not in grid.notes:
            grid.notes.append(note)
        advice = f", which is not {expected}; mend it, list it under `missing`, or "
        advice += self._columns.advice() if len(grid.titles) == 1 else f"set {grid.number_settings}"
        mark = self._mark(position)
        grouping = self._grouping(mark) if grid.may_group_digits else None
        rule = _FromText(
            mark,
            grouping,
            self._markers,
            advice,
            unit,
            grid.may_have_invalid_digits,
            grid.rejects_invalid_digits,
        )
        return sql.Conversion(rule, f"c{position}", label)


def _from_number(cell: str, label: str) -> str:
    return f"coalesce({cell}, {sql.NAN})"


@dataclass(frozen=True)
class _FromText:
    """The common case costs one conversion."""

    mark: str
    grouping: str | None
    markers: Markers
    advice: str
    unit: Unit | None
    checks_digits: bool
    rejects_invalid_digits: bool

    def __call__(self, cell: str, label: str) -> str:
        missing = f"CASE WHEN {self.markers.found_in(cell)} THEN {sql.NAN} END"
        plain = f"try_cast({_WITH_POINT[self.mark].format(cell)} AS DOUBLE)"
        if self.unit:
            number = self._build_formatted_cast(self.unit.build_number_sql(cell))
            # A sentinel or an infinity has no unit, whatever the other cells have.
            sentinels = "".join(f", {sql.quoted(each)}::DOUBLE" for each in self.markers.numbers)
            unitless = (
                f"CASE WHEN NOT isfinite({plain}) OR {plain} IN (0{sentinels}) THEN {plain} END"
            )
            value = f"coalesce({missing}, {unitless}, {self.unit.build_scaled_sql(cell, number)})"
        else:
            value = f"coalesce({plain}, {missing}, {self._build_formatted_cast(cell)})"
        if self.checks_digits:
            # DuckDB's cast reads 21_4 as 214, and +-1 as -1.
            is_invalid = f"contains({cell}, '_') OR contains({cell}, '+-')"
            invalid = missing
            if not self.rejects_invalid_digits:
                invalid = f"coalesce({missing}, {plain} * {sql.NAN})"
            value = f"CASE WHEN {is_invalid} THEN {invalid} ELSE {value} END"
        return f"coalesce({value}, {sql.refusal(cell, self.advice, label)})"

    def _build_formatted_cast(self, cell: str) -> str:
        """Return SQL for a number that may have digit grouping or a typographic minus sign."""
        text = f"trim({cell})"
        if self.grouping:
            separators = sql.quoted(f"{_GAPS} {_OTHER_MARK[self.mark]}")
            text = f"""CASE WHEN regexp_full_match({text}, {sql.quoted(self.grouping)})
                THEN translate({cell}, {separators}, '') ELSE {text} END"""
        return f"try_cast(replace({_WITH_POINT[self.mark].format(text)}, '−', '-') AS DOUBLE)"
