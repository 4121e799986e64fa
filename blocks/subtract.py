"""The `subtract` block."""

from pydantic import Field

from kafflow.blocks.parts.combining import SignedSum
from kafflow.graph.block import Block, Input, Ports, State


class Subtract(Block):
    """Takes the second input from the first. An input that ends early counts as 0."""

    inputs: list[Input] = Field(min_length=2, max_length=2)

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return SignedSum(ports, [1, -1])
