"""The `envelope` block."""

import math

import numpy as np
from pydantic import Field

from kafflow.graph.block import Block, Input, Ports, State
from kafflow.native import Array, Remembered, Window, compiled
from kafflow.settings import Live, Positive


class Envelope(Block):
    """Follows each channel's peaks: it rises at once, and falls slowly."""

    input: Input
    release_ms: Live[Positive] = Field(50.0, description="The time in which it falls to 37 %.")

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        stream, state = ports.inputs["input"].real_only(), _State()
        state.input, state.output = ports.input["input"], ports.output["output"]
        state.decay = math.exp(-1000 / (self.release_ms * stream.known_rate()))
        state.levels = np.zeros(stream.width)
        return state


class _State(State):
    input: Window
    output: Window
    decay: float
    levels: Remembered[Array]

    @compiled
    def step(self, count: int) -> None:
        for t in range(count):
            for channel in range(len(self.levels)):
                size, level = abs(self.input.samples[t, channel]), self.decay * self.levels[channel]
                self.levels[channel] = size if level < size < math.inf else level
                self.output.samples[t, channel] = self.levels[channel]
