"""The settings of the blocks that read tables."""

import codecs
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from kafflow.errors import UsageError
from kafflow.graph.block import InputPath
from kafflow.settings import Index, OneOrMore, Settings
from kafflow.tables.numeric_times import TimeUnit

Format = Literal["csv", "jsonl", "parquet"]

LAYOUT_SETTINGS = "`delimiter`, `skip_rows`, `header` or `encoding`"
SPACES = " "
OWN_OUTPUTS = ("time", "key", "carried")

_FORMATS: dict[str, Format] = {
    ".json": "jsonl",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
}
_DELIMITERS = {"space": SPACES, "tab": "\t", "\\t": "\t"}


def format_of(path: Path) -> Format | None:
    """The format that a file's name shows, if it is not CSV."""
    name = re.sub(r"\.(?:gz|bz2|xz|zst|zip)$", "", path.name.lower())
    return _FORMATS.get(Path(name).suffix)


def _column(value: Any) -> Any:
    if (type(value) is int and value > 0) or (isinstance(value, str) and value):
        return value
    raise ValueError(f"must be a column's name, or its position from 1, got {value!r}")


def _delimiter(value: Any) -> Any:
    return _DELIMITERS.get(value, value) if isinstance(value, str) else value


def _check_encoding(name: str) -> str:
    """Return Python's name for the encoding, except for those that saved states contain."""
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"must be an encoding such as utf-16 or cp1252, got {name!r}") from None
    return name if name == "latin-1" else codecs.lookup(name).name.removesuffix("-sig")


Column = Annotated[int | str, BeforeValidator(_column)]
Delimiter = Annotated[
    str, Field(min_length=1, max_length=4), BeforeValidator(_delimiter, json_schema_input_type=str)
]
Missing = Annotated[
    OneOrMore[float | str], Field(description="Cells, such as -200 or MM, that mean no value.")
]


class TableSettings(Settings):
    """Where a table is, and how its cells are laid out and spelt."""

    path: InputPath = Field(description="A file or a named pipe, or - for standard input.")
    format: Literal[Format, "xlsx"] | None = Field(
        None, description="The input's format, if its name hides it."
    )
    sheet: str | int | None = Field(
        None, description="The sheet of a workbook: its name, or its position from 1."
    )
    delimiter: Delimiter | None = Field(
        None, description="What stands between cells; `tab`, or `space` for any run of spaces."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    skip_rows: Index | None = Field(None, description="How many lines stand above the table.")
    header: bool | None = Field(None, description="Whether the table has a row of names.")
    missing: Missing = Field([])
    encoding: Annotated[str, AfterValidator(_check_encoding)] = Field(
        "utf-8", description="The text's encoding, such as utf-16, cp1252 or latin-1."
    )


class DateSettings(Settings):
    """How dates are spelt."""

    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        None, description="The order of day, month and year in dates such as 01/02/03."
    )
    time_format: str | None = Field(
        None, min_length=1, description="A strptime format, such as %Y-%j %H%M, for unusual dates."
    )


class TimeSettings(DateSettings):
    """Which columns tell a row's time, and how."""

    time: OneOrMore[Column] | None = Field(
        None,
        description="The time column, or several that make one timestamp; empty for none."
        " It is usually found unaided.",
    )
    time_unit: TimeUnit | None = Field(
        None,
        description="What a numeric time counts: s, ms, us or ns since 1970, or `excel` days;"
        " `none` if it is not a date. It is usually detected.",
    )


class MessageSettings(DateSettings):
    """What to take from messages. It is declared, as a graph is checked before any has come."""

    columns: dict[str, Annotated[OneOrMore[str], Field(min_length=1)]] = Field(
        {"value": ["value"]},
        min_length=1,
        description="Each output's fields. A dot leads into a nested object.",
    )
    time: str | None = Field(
        None, description="The field that tells the time; `received` is that of arrival, in UTC."
    )
    dated: bool = Field(True, description="Whether the time is a date, or seconds since 1970.")
    key: str | None = Field(None, description="The field that tells the series apart.")
    fields: OneOrMore[str] | None = Field(
        None, description="Names for the cells of a line of text; else time, key, then columns."
    )
    delimiter: Delimiter = Field(",", description="What stands between cells, or `tab` or `space`.")
    decimal: Literal[".", ","] = Field(".", description="The decimal mark.")
    missing: Missing = Field([])


def check_outputs(columns: Collection[str]) -> None:
    """A source's `columns` may not take the names of the outputs that it always has."""
    if clashes := [port for port in columns if port in OWN_OUTPUTS]:
        raise UsageError(f"columns cannot have {clashes[0]!r}, which is an output already")
