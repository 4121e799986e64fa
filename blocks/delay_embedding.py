"""The `delay_embedding` block."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from kafflow.blocks.parts.history import History, gap_report
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.native import Window, compiled
from kafflow.native.rows import copy_values
from kafflow.settings import Count


class DelayEmbedding(Block):
    """Turns each sample into a window of the latest ones, newest first: a filter's taps.

    A NaN spoils only its own row. Later rows hold the value before it in its place.
    """

    input: Input
    length: Count = Field(description="The samples in the window, the current one included.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """All channels at the first lag, then all at the second, and so on."""
        given = inputs["input"]
        names = given.names if self.length == 1 else ()
        return {"output": replace(given, width=self.length * given.width, names=names)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(ports.input["input"].real(), ports.output["output"].real(), self.length)


class _State(State):
    input: Window
    output: Window
    history: History

    def __init__(self, source: Window, sink: Window, length: int) -> None:
        self.input, self.output = source, sink
        self.history = History(length, source.samples.shape[1], source.samples.dtype)

    def report(self) -> Report:
        return gap_report(self.history.gaps)

    @compiled
    def step(self, count: int) -> None:
        source, sink, history = self.input.samples, self.output.samples, self.history
        width, span = source.shape[1], sink.shape[1]
        for t in range(count):
            copy_values(sink, t * span + width, history.rows, history.newest * width, span - width)
            history.push(source[t])
            for i in range(width):
                sink[t, i] = source[t, i]
