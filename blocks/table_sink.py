"""The `table_sink` block."""

from collections.abc import Mapping

from pydantic import Field

from kafflow.blocks.parts.row_sink import RowSink
from kafflow.blocks.parts.table_writer import TableWriter
from kafflow.errors import UsageError
from kafflow.graph.block import OutputPath, Ports, Sink, Stream
from kafflow.tables.settings import Format, format_of
from kafflow.tables.titles import lay_out

_UNWRITABLE = (".gz", ".zst", ".xlsx", ".xls", ".ods")


class TableSink(RowSink):
    """Writes numbers and text as CSV, JSON Lines or Parquet, in the order of the input table.

    A wide stream `x` fills a column `x_name` for each channel. A title with `*` has each channel's
    name in its place, and the title `*` alone replaces the carried columns of those names.
    """

    path: OutputPath = Field(description="A file, or - for standard output.")
    out_format: Format | None = Field(
        None, description="The output's format, if its name hides it."
    )

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The name must be of a format that it can write."""
        if self.path.suffix.lower() in _UNWRITABLE:
            raise UsageError(f"it cannot write {self.path.suffix}; use .csv, .jsonl or .parquet")
        return super().connect(inputs)

    def start(self, ports: Ports) -> Sink:
        """Nothing is written yet."""
        kind = self.out_format or format_of(self.path) or "csv"
        return TableWriter(self.path, kind, lay_out(ports.inputs, self.integers), ports)
