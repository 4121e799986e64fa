"""The grids of files, which DuckDB reads.

Cells are read as text and converted afterwards. Left to choose types from a sample, DuckDB would
round a later 0.4 to 0 in a column that starts with whole numbers.
"""

import codecs
import shutil
from collections.abc import Sequence
from itertools import islice

from kafflow.errors import DataError
from kafflow.tables import sql
from kafflow.tables.grid import MOST_COLUMNS, SAMPLE_ROWS, Grid
from kafflow.tables.staging import StagedFile
from kafflow.tables.truncation import check_last_json_line

_NUMERIC_TYPES = ("BOOLEAN", "DOUBLE", "FLOAT", "DECIMAL", "INTEGER", "INT")
_MOST_SOUGHT_KEYS = 256


class FileGrid(Grid):
    """The grid of a staged file."""

    may_have_units = True
    rejects_invalid_digits = False

    def __init__(self, file: StagedFile) -> None:
        super().__init__()
        self._file = file

    def has_grown(self) -> bool:
        """Return whether another program has appended to the file since it was opened."""
        return self._file.has_grown()

    def _select(self, cells: Sequence[str], source: str, *others: str) -> None:
        if not 0 < len(cells) <= MOST_COLUMNS + self.spare:
            raise DataError(f"it must have 1 to {MOST_COLUMNS:,} columns")
        named = [f"{cell} AS c{i}" for i, cell in enumerate(cells)]
        self.rows = f"SELECT {', '.join([*named, *others])} FROM {source}"
        top = self.connection.sql(f"{self.rows} LIMIT {SAMPLE_ROWS}").fetchall()
        self.sample = [[(cell or "").strip() for cell in row[: len(cells)]] for row in top]


class JSONFile(FileGrid):
    """JSON Lines, or one array of objects. Every key that occurs anywhere is a column."""

    def __init__(self, file: StagedFile, skipped_line_count: int) -> None:
        super().__init__(file)
        self._remove_preamble(skipped_line_count)
        self._remove_truncated_line()
        given = sql.arguments(file.path, format="auto", hive_partitioning=False)
        objects = f"read_json_objects({given})"
        checked = f"""CASE WHEN json ^@ '{{' THEN json_keys(json)
            ELSE {sql.refusal("json::VARCHAR", " is not a JSON object")} END"""
        keys = self.connection.sql(
            f"""SELECT key FROM (
                SELECT unnest(keys) AS key, generate_subscripts(keys, 1) AS place, row
                FROM (SELECT {checked} AS keys, row_number() OVER () AS row FROM {objects})
            ) GROUP BY key ORDER BY min(row * {MOST_COLUMNS} + place) LIMIT {MOST_COLUMNS + 2}"""
        ).fetchall()
        self.titles = [key for (key,) in keys]
        pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in self.titles]
        row = f"json_extract_string(json, {sql.listed(pointers)})"
        if len(pointers) > _MOST_SOUGHT_KEYS:
            # Each pointer is a search of the object, which one with the usual keys is spared.
            row = f"""CASE WHEN json_keys(json) = {sql.listed(self.titles)}
                THEN json_extract_string(json, '$.*') ELSE {row} END"""
        source = f"(SELECT {row} AS row FROM {objects})"
        self._select([f"row[{i + 1}]" for i in range(len(pointers))], source)

    def _remove_preamble(self, line_count: int) -> None:
        """DuckDB's JSON reader can skip neither lines nor a byte order mark."""
        with self._file.path.open("rb") as source:
            if source.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
                source.seek(0)
            for _ in islice(source, line_count):
                pass
            if source.tell():
                with self._file.replace_content() as target, target.open("wb") as output:
                    shutil.copyfileobj(source, output)

    def _remove_truncated_line(self) -> None:
        lines, offset = self._file.read_tail(0, 0)
        is_array = next(self._file.read_blocks(), b"").lstrip().startswith(b"[")
        if lines and offset and not is_array:
            line, self.notes = check_last_json_line(lines[-1])
            if not line:
                self._file.truncate(offset)

    def has_grown(self) -> bool:
        """A truncated object never yields a row, so the last row of a growing file is valid."""
        return False


class ParquetFile(FileGrid):
    """Parquet, whose numbers need not go through text."""

    def __init__(self, file: StagedFile) -> None:
        super().__init__(file)
        source = f"read_parquet({sql.arguments(file.path, hive_partitioning=False)})"
        described = self.connection.sql(f"DESCRIBE FROM {source}").fetchall()
        self.titles = [title for title, *_ in described]
        self.typed = frozenset(
            i
            for i, (_, kind, *_) in enumerate(described)
            if kind.partition("(")[0].endswith(_NUMERIC_TYPES) and not kind.endswith("]")
        )
        numbers = [f"#{i + 1}::DOUBLE AS n{i}" for i in self.typed]
        self._select([f"#{i + 1}::VARCHAR" for i in range(len(described))], source, *numbers)
