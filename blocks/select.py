"""The `select` block."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from kafflow.blocks.parts.picking import Picker
from kafflow.errors import UsageError
from kafflow.graph.block import Block, Input, Ports, State, Stream
from kafflow.settings import Index


class Select(Block):
    """Picks, reorders or repeats channels."""

    input: Input
    channels: list[Index] = Field(min_length=1, description="Positions in the input, from 0.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """One channel for each position."""
        given, last = inputs["input"], inputs["input"].width - 1
        if max(self.channels) > last:
            raise UsageError(f"channels has {max(self.channels)}, but the input's are 0 to {last}")
        names = tuple(given.names[channel] for channel in self.channels) if given.names else ()
        return {"output": replace(given, width=len(self.channels), names=names)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return Picker(ports, ((0, channel) for channel in self.channels))
