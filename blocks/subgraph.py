"""The `subgraph` block."""

from collections.abc import Mapping

from kafflow.errors import UsageError
from kafflow.graph.block import Stream
from kafflow.graph.reading.nesting import Nest


class Subgraph(Nest):
    """Another graph, used as a block. Its outputs are its outlets.

    Its blocks join the graph under names such as `clean/model`, by which any of them can be read.
    """

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """Only one that could not be replaced by its blocks is ever asked."""
        raise UsageError("an override cannot make a block a subgraph")
