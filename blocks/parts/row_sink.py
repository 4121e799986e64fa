"""A block that writes streams side by side, as the columns of rows."""

import math
from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from kafflow.errors import UsageError, suggestion
from kafflow.graph.block import Block, Input, Stream
from kafflow.settings import OneOrMore
from kafflow.tables.titles import lay_out


class RowSink(Block):
    """The settings that name the columns."""

    outputs = ()
    text_ports: ClassVar[tuple[str, ...]] = ("carry", "columns")
    padding = math.nan

    carry: Input | None = Field(None, description="Columns that come first, by their own names.")
    columns: dict[str, Input] = Field({}, description="Each column's title and stream.")
    integers: OneOrMore[str] = Field([], description="The titles of whole numbers.")

    def input_dtype(self, inputs: Mapping[str, Stream]) -> None:
        """Columns keep their own types."""

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """Columns may differ in width."""
        if not (titles := [field.title for field in lay_out(inputs, ())]):
            raise UsageError("it has no columns to write")
        for title in self.integers:
            if title not in (known := [*self.columns, *titles]):
                raise UsageError(
                    f"integers has {title!r}, which is no title{suggestion(title, known)}"
                )
        return {}
