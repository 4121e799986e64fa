"""The `csv_source` block."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from kafflow.errors import UsageError
from kafflow.graph.block import Block, Ports, Rate, Source, Stream
from kafflow.tables.settings import Column, TableSettings

_ALL = ""


class CSVSource(Block, TableSettings):
    """Reads columns of numbers from a table. An empty cell is missing (NaN).

    Each column is an output of its own name; the block's bare name is all of them side by side.
    The separator, a decimal comma, and title lines above the header are found unaided.
    """

    outputs = None

    columns: list[Column] = Field(
        min_length=1, description="Names, in any letter case, or positions from 1."
    )
    rate: Rate = None

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """One stream for each column, and one of all."""
        if len(set(self.columns)) < len(self.columns):
            raise UsageError("columns names one column twice")
        column = Stream(np.dtype(float), 1, self.rate)
        together = Stream(column.dtype, len(self.columns), self.rate)
        return {_ALL: together} | dict.fromkeys(map(str, self.columns), column)

    def start(self, ports: Ports) -> Source:
        """Find the columns in the table."""
        from kafflow.tables.reader import TableReader
        from kafflow.tables.table import Table

        table = Table(self, self.columns, self.columns)
        with table.explained():
            each = {str(column): table.columns.find([column]) for column in self.columns}
            table.add_numbers({_ALL: [position for (position,) in each.values()], **each})
        return TableReader(table, ports.wanted)
