"""Finds a table's columns by name, by position or by what they hold."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter

from kafflow.errors import UsageError, correction, suggestion
from kafflow.tables import sql
from kafflow.tables.cells import Kind, Markers, normalize_name
from kafflow.tables.grid import Grid
from kafflow.tables.settings import LAYOUT_SETTINGS, SPACES
from kafflow.tables.units import Unit, find_unit

_TELLING_CELLS = 64

_CODE = re.compile(r"0\d+|\d{16,}")
_LABEL = re.compile(r"\d{1,2}[A-Za-z]")
_HEMISPHERE = re.compile(r"(?:° ?)?[NSEW]")
_COORDINATE_TITLE = re.compile(r"(?<![a-z])(?:lat|latitude|lon|long|longitude|lng)(?![a-z])", re.I)


def _telling(cells: Iterable[str]) -> set[str]:
    """The first few different cells."""
    found: set[str] = set()
    for cell in cells:
        found.add(cell)
        if len(found) == _TELLING_CELLS:
            break
    return found


def _pieces(title: str) -> list[str]:
    return [normalize_name(piece) for piece in title.split(",")]


class Columns:
    """The columns of a grid. Positions count from 0."""

    def __init__(self, grid: Grid, markers: Markers) -> None:
        self._grid, self._markers = grid, markers

    def label(self, position: int) -> str:
        """A column as messages name it."""
        return f"column {self._grid.titles[position][:60] or position + 1!r}"

    def filled(self, position: int) -> Iterator[str]:
        """The cells of a column's sample that hold something."""
        words = self._markers.words
        return (cell for row in self._grid.sample if (cell := row[position]).upper() not in words)

    def kind(self, position: int) -> Kind:
        """What a column holds. A word that recurs counts once, as it may mark a gap."""
        if position in self._grid.typed or self.find_unit(position):
            return Kind.NUMBER
        cells = _telling(self.filled(position)) or _telling(self._later_cells.get(position, []))
        kinds = [self._markers.kind(cell) for cell in cells]
        return max((Kind.NUMBER, Kind.TIME, Kind.WORD), key=kinds.count) if cells else Kind.NOTHING

    def find_unit(self, position: int) -> Unit | None:
        """Return the unit suffix of the numbers in the column at `position`."""
        unit = find_unit(self.filled(position)) if self._grid.may_have_units else None
        # The hemisphere of a coordinate is its sign, which must not be dropped.
        if unit and _HEMISPHERE.fullmatch(unit.name):
            is_coordinate = _COORDINATE_TITLE.search(self._grid.titles[position])
            return None if is_coordinate or unit.name.startswith("°") else unit
        return unit

    @cached_property
    def _later_cells(self) -> dict[int, list[str]]:
        """The first cells of the columns that are empty in the sample, from one pass for all."""
        grid = self._grid
        empty = [position for position in range(len(grid.titles)) if not any(self.filled(position))]
        found = sql.fetch_rows(
            grid.connection,
            f"SELECT position, arg_min(trim(cell), row, {_TELLING_CELLS})"
            f" FROM ({sql.stacked(empty, grid.rows)})"
            f" WHERE NOT {self._markers.found_in('cell')} GROUP BY position",
        )
        return dict(found)

    def holds_codes(self, position: int) -> bool:
        """Whether a column has whole numbers with a leading zero, or with over 15 digits."""
        return any(map(_CODE.fullmatch, map(itemgetter(position), self._grid.sample)))

    def holds_labels(self, position: int) -> bool:
        """Return whether each cell is like `4G` or `12A`, more often a label than a quantity."""
        cells = _telling(self.filled(position))
        return bool(cells) and all(map(_LABEL.fullmatch, cells))

    def holds_numbers(self, position: int) -> bool:
        """Whether a column is of numbers. So is one that has a title and nothing else."""
        kind = self.kind(position)
        return kind is Kind.NUMBER or (kind is Kind.NOTHING and bool(self._grid.titles[position]))

    def find(self, columns: Sequence[int | str]) -> list[int]:
        """The positions of columns. A name that was cut at its commas is put together again."""
        positions, rest = [], list(columns)
        while rest:
            position, parts = self._rejoined(rest) or (self._one(rest[0]), 1)
            positions.append(position)
            del rest[:parts]
        return positions

    @cached_property
    def _by_start(self) -> dict[str, list[int]]:
        """The positions of the titles that start with each piece."""
        found: dict[str, list[int]] = {}
        for position, title in enumerate(self._grid.titles):
            found.setdefault(_pieces(title)[0], []).append(position)
        return found

    def _starting_like(self, name: str) -> dict[int, str]:
        return {i: self._grid.titles[i] for i in self._by_start.get(_pieces(name)[0], ())}

    def _rejoined(self, parts: Sequence[int | str]) -> tuple[int, int] | None:
        """The column whose title is the first few parts with commas between, and how many."""
        if not self._named(str(parts[0])):
            for position, title in self._starting_like(str(parts[0])).items():
                pieces = _pieces(title)
                if pieces == [normalize_name(str(part)) for part in parts[: len(pieces)]]:
                    return position, len(pieces)
        return None

    def _named(self, name: str) -> list[int]:
        titles = self._starting_like(name).items()
        return [i for i, title in titles if title == name] or [
            i for i, title in titles if normalize_name(title) == normalize_name(name)
        ]

    def _one(self, column: int | str) -> int:
        titles = self._grid.titles
        matches = self._named(column) if isinstance(column, str) else []
        if len(matches) > 1:
            raise UsageError(f"it has two columns named {column!r}; give a position")
        if matches:
            return matches[0]
        if str(column).isdecimal():
            if 0 < int(column) <= len(titles):
                return int(column) - 1
            raise UsageError(f"it has {len(titles)} columns, not {column}; {self.advice()}")
        if not any(titles):
            advice = f"it has no row of names, so give a position from 1; or {self.advice()}"
            raise UsageError(f"it has no column {column!r}: {advice}")
        shown = [title[:80] for title in titles[:50] if title]
        advice = f"{suggestion(column, shown)}. If those are not its names, {self.advice()}"
        raise UsageError(f"it has no column {column!r}{correction(column, shown) or advice}")

    def advice(self) -> str:
        """What to do if the columns are not as expected."""
        grid = self._grid
        lone = len(grid.titles) == 1 and grid.delimiter not in (None, SPACES)
        if lone and grid.sample and len(grid.sample[-1][0].split()) > 1:
            return "set `delimiter` to space if spaces stand between its cells"
        return f"set {LAYOUT_SETTINGS}"
