"""Makes a Parquet file from rows that were gathered as CSV."""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from kafflow.tables import sql
from kafflow.tables.titles import Field

_TEXT_TYPES = ("BIGINT", "DOUBLE", "DATE", "TIMESTAMP", "TIMESTAMPTZ", "BOOLEAN")
_FIRST_ROWS = 32
_MOST_GROUP_CELLS, _USUAL_GROUP_ROWS = 1 << 24, 122_880


def write_parquet(rows: Path, fields: Sequence[Field], target: Path) -> None:
    """Convert CSV that has a header. A column of text gets a type where that loses nothing."""
    columns = ", ".join(
        f"c{i}: '{'VARCHAR' if field.is_text or field.is_whole else 'DOUBLE'}'"
        for i, field in enumerate(fields)
    )
    given = sql.arguments(
        rows, delim=",", quote='"', escape='"', new_line="\\n", header=True, buffer_size=1 << 22
    )
    source = f"read_csv({given}, columns={{{columns}}}, auto_detect=false, hive_partitioning=false)"
    with sql.explained(None), sql.connect() as connection:
        fitting, selected = _fitting_types(connection, source, fields), []
        for i, field in enumerate(fields):
            kind = fitting.get(i, "VARCHAR" if field.is_text else "DOUBLE")
            name = field.title.replace('"', '""')
            selected.append(f'c{i}::{kind} AS "{name}"')
        # A group of rows is held in memory until it is complete.
        group = min(_MOST_GROUP_CELLS // len(fields), _USUAL_GROUP_ROWS)
        connection.sql(
            f"COPY (SELECT {', '.join(selected)} FROM {source})"
            f" TO {sql.quoted(target)} (FORMAT parquet, ROW_GROUP_SIZE {max(group, 1)})"
        )


def _fitting_types(
    connection: sql.Connection, source: str, fields: Sequence[Field]
) -> dict[int, str]:
    """For each column that has one, the first type that gives all its cells' text back.

    The first rows rule out most types at little cost. Then one pass tries all columns of a type.
    """
    candidates = {
        i: list(_TEXT_TYPES) if field.is_text else ["BIGINT"]
        for i, field in enumerate(fields)
        if field.is_text or field.is_whole
    }

    def rule_out(kinds: Sequence[str], positions: Sequence[int], rows: str) -> None:
        misfits = ", ".join(f"bool_or(NOT {_fits(kind)})" for kind in kinds)
        query = f"""SELECT position, {misfits} FROM ({sql.stacked(positions, rows)})
            WHERE cell IS NOT NULL GROUP BY position"""
        for position, *found in connection.sql(query).fetchall() if positions else ():
            wrong = set(compress(kinds, found))
            candidates[position] = [kind for kind in candidates[position] if kind not in wrong]

    rule_out(_TEXT_TYPES, list(candidates), f"FROM {source} LIMIT {_FIRST_ROWS}")
    for kind in _TEXT_TYPES:
        hopeful = [i for i, kinds in candidates.items() if kinds[:1] == [kind]]
        rule_out([kind], hopeful, f"FROM {source}")
    return {i: kinds[0] for i, kinds in candidates.items() if kinds}


def _fits(kind: str) -> str:
    """SQL for whether a type gives a `cell` back, but for the .0 of a whole number."""
    return f"coalesce(try_cast(cell AS {kind})::VARCHAR IN (cell, cell || '.0'), false)"
