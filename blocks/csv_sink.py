"""The `csv_sink` block."""

import math
from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from kafflow.blocks.parts.table_writer import TableWriter
from kafflow.errors import UsageError
from kafflow.graph.block import Block, Input, OutputPath, Ports, Sink, Stream
from kafflow.tables.titles import fields_of


class CSVSink(Block):
    """Writes a table with a header. Numbers read back exactly, and NaN is an empty cell.

    In the first column it is `NaN`, so that no row is wholly empty.

    A wide stream `x` fills the columns `x_0`, `x_1` and so on, and a complex one `x_real` and
    `x_imag`.
    """

    outputs = ()
    padding = math.nan

    path: OutputPath = Field(description="A file, or - for standard output.")
    columns: dict[str, Input] = Field(min_length=1, description="Each column's name and stream.")

    def input_dtype(self, inputs: Mapping[str, Stream]) -> None:
        """Columns keep their own types."""

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """Columns may differ in width."""
        return {}

    def start(self, ports: Ports) -> Sink:
        """Nothing is written yet."""
        fields = [
            field
            for title, (port, stream) in zip(self.columns, ports.inputs.items(), strict=True)
            for field in fields_of(title, port, replace(stream, names=()))
        ]
        if len({field.title for field in fields}) < len(fields):
            raise UsageError("two of its columns would have the same name")
        return TableWriter(self.path, "csv", fields, ports)
