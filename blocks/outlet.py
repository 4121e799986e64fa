"""The `outlet` block."""

from kafflow.graph.block import Block, Caller, Input, Ports


class Outlet(Block):
    """Where the arrays that `Graph.process` returns leave."""

    outputs = ()
    text_ports = ("input",)

    input: Input

    def start(self, ports: Ports) -> Caller:
        """The graph itself moves the samples."""
        return Caller()
