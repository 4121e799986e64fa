"""The `add` block."""

from pydantic import Field

from kafflow.blocks.parts.combining import SignedSum
from kafflow.graph.block import Block, Input, Ports, State


class Add(Block):
    """Adds streams of one width. An input that ends early counts as 0."""

    inputs: list[Input] = Field(min_length=2)

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return SignedSum(ports, [1] * len(self.inputs))
