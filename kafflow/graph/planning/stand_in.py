"""A block that the graph puts in another's place, or between two."""

from collections.abc import Callable, Mapping
from typing import Any

from kafflow.graph.block import Block, Edge, Ports, State, Stream


class StandIn(Block):
    """Gives the `streams` that it is told, or else its input's; and the state that `make` does."""

    text_ports = ("input",)
    incidental = ("streams", "make")

    streams: Any = None
    make: Callable[[Ports], Edge | State] = lambda ports: Edge()

    def input_dtype(self, inputs: Mapping[str, Stream]) -> None:
        """Nothing is converted."""

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The streams."""
        return {"output": inputs["input"]} if self.streams is None else dict(self.streams)

    def start(self, ports: Ports) -> State | Edge:
        """The state."""
        return self.make(ports)
