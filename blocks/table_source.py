"""The `table_source` block."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from kafflow.graph.block import Block, Ports, Source, Stream
from kafflow.settings import OneOrMore
from kafflow.tables.settings import (
    OWN_OUTPUTS,
    Column,
    TableSettings,
    TimeSettings,
    check_outputs,
)

if TYPE_CHECKING:
    from kafflow.tables.table import Table


class TableSource(Block, TimeSettings, TableSettings):
    """Reads a log as CSV, JSON Lines, Parquet or Excel, from a file or a pipe, oldest row first.

    Beside the outputs that `columns` names it has `time`, which is seconds since 1970 if the table
    has dates; `key`, as text; and `carried`, the cells that a `table_sink` copies to its output.
    """

    outputs = None

    columns: dict[str, OneOrMore[Column] | None] = Field(
        {"values": None},
        description="Each output's columns, by name or position from 1; null for all of numbers.",
    )
    key: Column | None = Field(None, description="The column that tells the series apart.")
    carry: Literal["time", "all"] = Field(
        "time", description="What is copied to the output: the time and the key, or every column."
    )

    @cached_property
    def _table(self) -> Table:
        """The streams depend on the table, so it is opened as the graph is checked."""
        from kafflow.tables.table import Table

        keys = [] if self.key is None else [self.key]
        named = [column for columns in self.columns.values() for column in columns or ()]
        table = Table(self, [*named, *keys, *(self.time or ())], named)
        with table.explained():
            key = table.columns.find(keys)
            given = {port: table.columns.find(each or ()) for port, each in self.columns.items()}
            table.add_key(key)
            time = table.add_time(self, key, {i for each in given.values() for i in each})
            if unsaid := [port for port, each in self.columns.items() if each is None]:
                given |= dict.fromkeys(unsaid, table.other_numbers(time + key))
            table.add_numbers(given)
            everything = range(len(table.grid.titles))
            table.add_carried(everything if self.carry == "all" else sorted({*time, *key}))
        return table

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The streams, with the table's own titles as their names."""
        check_outputs(self.columns)
        streams = self._table.streams()
        return {port: streams[port] for port in (*self.columns, *OWN_OUTPUTS)}

    def start(self, ports: Ports) -> Source:
        """Hand the open table over. The next graph with this block looks at the file afresh."""
        from kafflow.tables.reader import TableReader

        reader = TableReader(self._table, ports.wanted)
        del vars(self)["_table"]
        return reader
