"""The `fir` block."""

import math

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.history import ChannelFilter
from kafflow.graph.block import Block, Input, Ports, State
from kafflow.native import Array, compiled
from kafflow.native.rows import dot, section
from kafflow.settings import Number


class FIR(Block):
    """Convolves each channel with fixed taps. A NaN spoils only its own sample."""

    input: Input
    taps: list[Number] = Field(min_length=1, description="The impulse response.")

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        state = _State(ports.input["input"], ports.output["output"], len(self.taps))
        state.taps = np.array(self.taps, state.input.samples.dtype)
        return state


class _State(ChannelFilter):
    taps: Array

    @compiled
    def step(self, count: int) -> None:
        source, sink, taps = self.input.samples, self.output.samples, self.taps
        for channel in range(len(self.histories)):
            history = self.histories[channel]
            for t in range(count):
                finite = history.push(section(source, t, channel, 1))
                window = section(history.rows, history.newest, 0, len(taps))
                sink[t, channel] = dot(window, taps) if finite else math.nan
