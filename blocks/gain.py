"""The `gain` block."""

import numpy as np
from pydantic import Field

from kafflow.graph.block import Block, Input, Ports, State
from kafflow.native import Array, Window, compiled
from kafflow.settings import Live, Number


class Gain(Block):
    """Multiplies by a constant."""

    input: Input
    factor: Live[Number] = Field(description="The multiplier, as a ratio and not in decibels.")

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(ports.input["input"].real(), ports.output["output"].real(), self.factor)


class _State(State):
    input: Window
    output: Window
    factor: Array

    def __init__(self, source: Window, sink: Window, factor: float) -> None:
        self.input, self.output = source, sink
        self.factor = np.array([factor], source.samples.dtype)

    @compiled
    def step(self, count: int) -> None:
        source, sink, factor = self.input.samples.flat, self.output.samples.flat, self.factor[0]
        for i in range(self.input.samples.size):
            sink[i] = factor * source[i]
