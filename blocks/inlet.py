"""The `inlet` block."""

from collections.abc import Mapping
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from kafflow.graph.block import Block, Caller, Ports, Rate, SampleType, Stream
from kafflow.settings import Count


class Inlet(Block):
    """Where the arrays given to `Graph.process` enter."""

    width: Count = Field(1, description="The numbers in each row.")
    dtype: SampleType = "float64"
    rate: Rate = None
    columns: tuple[str, ...] = Field(
        (), description="The columns' names, in order. By default, those of the first named table."
    )

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if self.columns and not len(self.columns) == len(set(self.columns)) == self.width:
            raise ValueError(
                f"columns must be {self.width} distinct names, as width is {self.width},"
                f" got {list(self.columns)}"
            )
        return self

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The stream as declared."""
        return {"output": Stream(np.dtype(self.dtype), self.width, self.rate, self.columns)}

    def start(self, ports: Ports) -> Caller:
        """The graph itself moves the samples."""
        return Caller()
