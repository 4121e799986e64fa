"""A table as rows of text cells, whatever it came from."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kafflow.tables import sql
from kafflow.tables.column_kinds import Row, filled_width
from kafflow.tables.heading import Heading
from kafflow.tables.settings import SPACES

SAMPLE_ROWS = 2048
MOST_LINE_BYTES = 1 << 19
MOST_COLUMNS = 4096


class ColumnNames(NamedTuple):
    """The column names that a block has `requested`, and those of them that must be `numeric`."""

    requested: Sequence[str]
    numeric: Sequence[str]


class Grid:
    """The cells of a table, as SQL.

    `rows` selects the data rows that are known so far, as text in the columns `c0`, `c1` and so
    on. There are `spare` more of those than `titles`, which only a row with too many cells fills.
    The positions in `typed` are also there as numbers, in `n0` and so on. `sample` holds the first
    data rows, without the spaces around cells. A title is empty where the table gives none.
    `lines_in_cells` counts the lines that began within quotes, and so began no row.
    `number_settings` are those that may help where a cell is not a number.
    `may_have_units` allows unit suffixes, which needs a `sample` that never changes.
    `may_have_invalid_digits` is False if no cell contains `_` or `+-`. A number that does, such
    as 21_4, is an error if `rejects_invalid_digits` is set, and otherwise a missing value.
    """

    live = False
    may_group_digits = True
    may_have_units = False
    may_have_invalid_digits = True
    rejects_invalid_digits = True
    number_settings = "`decimal` or `skip_rows`"
    delimiter: str | None = None
    spare = 0
    lines_in_cells = 0
    typed: frozenset[int] = frozenset()

    rows: str
    titles: list[str]
    sample: Sequence[Row]

    def __init__(self) -> None:
        self.connection = sql.connect()
        self.notes: list[str] = []

    def relation(self, name: str, rows: Sequence[Row]) -> str:
        """SQL for some rows, which a variable holds until it is set again."""
        self.connection.sql(f"SET VARIABLE {name} = $1", params=[json.dumps(rows)])
        width = len(self.titles)
        cells = [f"row[{i + 1}] AS c{i}" for i in range(width)]
        cells += [f"array_to_string(row[{width + 1}:], ' ') AS c{width}"] * self.spare
        table = f"""from_json(getvariable('{name}'), '[["VARCHAR"]]')"""
        return f"SELECT {', '.join(cells)} FROM (SELECT unnest({table}) AS row)"

    def relations(self) -> Iterator[str | None]:
        """SQL like `rows` for each part of the table in turn, or None while there is no more."""
        yield self.rows

    def wait(self, seconds: float) -> None:
        """Return when `relations` has more, or when the time is up."""

    def account_for(self, rows: int) -> None:
        """At the end, given how many rows came, see that none went unseen."""

    def get_notes(self) -> list[str]:
        """Return what the summary should say about the rows so far."""
        return self.notes

    def split_failed_batch(self) -> bool:
        """Give the last relation again in two halves, if its rows could not be read a second time.

        Returns whether it will. The valid rows before an invalid one are then not lost.
        """
        return False

    def has_grown(self) -> bool:
        """Return whether rows were appended after opening, so that the last may be incomplete."""
        return False

    def _take_heading(self, heading: Heading, sample: Sequence[Row]) -> None:
        """Set the titles and the sample of a text table."""
        self.sample = sample
        width = len(heading.titles) or max(map(filled_width, self.sample), default=0)
        self.titles = heading.titles or [""] * max(width, 1)
        self.notes[:0] = heading.notes

    def is_data(self) -> str:
        """SQL for 1 if a row has data, -1 if all its cells are empty, and 0 for a blank line.

        In a lone column, a blank line is data: a missing value.
        """
        width = len(self.titles)
        cells = [f"c{i}" for i in range(width + self.spare)]
        if self.delimiter is None:
            return "1::DOUBLE"
        extra = f"trim(concat({', '.join(cells[width:])})) <> ''" if self.spare else "false"
        whole = f"concat_ws(' ', {', '.join(cells)})"
        advice = f" has more than {width} cells; mend it, or set `delimiter` or `skip_rows`"
        # DuckDB gives NULL for a file's empty cells, and skips its empty lines.
        has_cells = "c1 IS NOT NULL" if len(cells) > 1 else "false"
        has_cells += "" if self.live or self.delimiter == SPACES else " OR c0 IS NULL"
        return f"""CASE
            WHEN {extra} THEN {sql.refusal(whole, advice)}
            WHEN c0 >= '+' AND c0 < 'A' THEN 1
            WHEN lower(trim(c0)) IN ('total', 'totals', 'sum')
            THEN {sql.refusal("c0", " is a total and not a sample; remove it")}
            WHEN {width == 1} OR trim({whole}) <> '' THEN 1
            WHEN {has_cells} THEN -1
            ELSE 0 END::DOUBLE"""
