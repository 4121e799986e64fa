"""The `stack` block."""

import math
from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from kafflow.blocks.parts.picking import Picker
from kafflow.graph.block import Block, Input, Ports, State, Stream


class Stack(Block):
    """Puts streams side by side, as one wider stream. An input that ends early is missing (NaN)."""

    padding = math.nan

    inputs: list[Input] = Field(min_length=1)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The widths add up. The channels keep their names, if all have one."""
        width = sum(stream.width for stream in inputs.values())
        names = tuple(name for stream in inputs.values() for name in stream.names)
        names = names if len(names) == width else ()
        return {"output": replace(inputs["inputs.0"], width=width, names=names)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        streams = enumerate(ports.inputs.values())
        return Picker(ports, ((i, k) for i, stream in streams for k in range(stream.width)))
