"""How the lines of a text table divide into cells, by DuckDB's sniffer."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from kafflow.tables import sql
from kafflow.tables.cells import Kind, Markers
from kafflow.tables.column_kinds import COMMENT_PREFIXES
from kafflow.tables.grid import MOST_LINE_BYTES, SAMPLE_ROWS
from kafflow.tables.units import split_unit

BUFFER_BYTES = 2 * MOST_LINE_BYTES

_OPTIONS = {
    "strict_mode": False,
    "null_padding": True,
    "parallel": False,
    "compression": "none",
    "comment": "",
    "buffer_size": BUFFER_BYTES,
    "max_line_size": MOST_LINE_BYTES,
}
# No text has this character, so each line comes whole.
_NO_DELIMITER = "\x1f"
_TELLING_LINES = 8


class TextSource:
    """A text file as DuckDB reads it, given how many lines to `skip`."""

    def __init__(self, connection: sql.Connection, path: Path, **options: object) -> None:
        self._connection, self._path, self._options = connection, path, _OPTIONS | options

    def with_path(self, path: Path) -> TextSource:
        """Return a source for another file with the same options."""
        return TextSource(self._connection, path, **self._options)

    def cells(self, width: int, delimiter: str, quote: str = '"') -> str:
        """SQL for its rows, as `c0`, `c1` and so on. Short rows are padded."""
        columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(width))
        given = self._arguments(delimiter, quote)
        return (
            f"read_csv({given}, columns={{{columns}}}, auto_detect=false, header=false,"
            " hive_partitioning=false)"
        )

    def lines(self, quote: str = "") -> str:
        """SQL for its lines, the empty ones too, as `c0`."""
        return self.cells(1, _NO_DELIMITER, quote)

    def sniff(self, delimiter: str | None) -> tuple[str, int]:
        """Its delimiter, unless that is given, and the most cells in one of its first rows."""
        found, width = ",", 1
        with suppress(duckdb.InvalidInputException):
            found, width = self._sniff(delimiter, quote='"')
        if width == 1:
            # A quote that a torn line leaves open makes the sniffer fail, or see one column.
            found, width = self._sniff(delimiter, quote="")
        if delimiter:
            return delimiter, width
        # The sniffer likes many columns, and so would split 1,5;2,5 at its decimal commas.
        top = self._connection.sql(f"FROM {self.lines()} WHERE c0 <> '' LIMIT 200").fetchall()
        lines = [line for (line,) in top if not line.startswith(COMMENT_PREFIXES)]
        low = lines[len(lines) // 2 :][-_TELLING_LINES:]
        # Where every cell is quoted, it may also choose a delimiter that does not occur.
        unquoted = re.sub(r'"[^"]*"', "", "".join(low))
        better = min(
            (found, ";", "\t", ","), key=lambda each: (_unreadable(low, each), each not in unquoted)
        )
        return (found, width) if better == found else self.sniff(better)

    def _sniff(self, delimiter: str | None, quote: str) -> tuple[str, int]:
        [(found, width)] = self._connection.sql(
            f"SELECT Delimiter, len(Columns) FROM sniff_csv({self._arguments(delimiter, quote)},"
            f" sample_size={SAMPLE_ROWS}, all_varchar=true)"
        ).fetchall()
        return found, width

    def _arguments(self, delimiter: str | None, quote: str) -> str:
        return sql.arguments(
            self._path, **self._options, delim=delimiter, quote=quote, escape=quote
        )


def _unreadable(lines: Sequence[str], delimiter: str) -> int:
    """How many characters a delimiter leaves in cells that are neither numbers nor times."""
    markers = Markers(())
    unquoted = (re.sub(r'"[^"]*"', "", line) for line in lines)
    cells = (cell.strip() for line in unquoted for cell in line.split(delimiter))
    return sum(len(cell) for cell in cells if markers.kind(split_unit(cell)[0]) is Kind.WORD)
