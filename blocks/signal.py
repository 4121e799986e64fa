"""The `signal` block."""

import math
from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.noise import key_for, normal
from kafflow.errors import UsageError
from kafflow.graph.block import Block, Ports, Rate, State, Stream
from kafflow.native import Remembered, Window, compiled
from kafflow.settings import Count, Index, Live, Number, Positive

Waveform = Literal["sine", "noise", "constant", "impulse"]
_SINE, _NOISE, _CONSTANT = range(3)


class Signal(Block):
    """Generates a test signal. With no length, it lasts as long as the streams that it joins."""

    waveform: Waveform = Field(description="Noise is white and Gaussian.")
    amplitude: Live[Number] = Field(1.0, description="The peak; for noise, the standard deviation.")
    frequency_hz: Positive | None = Field(None, description="The frequency of a sine.")
    rate: Rate = None
    samples: Count | None = Field(None, description="The length, in samples.")
    duration_s: Positive | None = Field(None, le=1e9, description="The length, in seconds.")
    width: Count = Field(1, description="How many channels. Noise is independent in each.")
    seed: Index | None = Field(None, description="By default, noise differs with the block's name.")
    dtype: Literal["float32", "float64"] = "float64"

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The settings must agree with one another."""
        if self.samples and self.duration_s:
            raise UsageError("give samples or duration_s, not both")
        if (self.waveform == "sine") != (self.frequency_hz is not None):
            raise UsageError("a sine needs frequency_hz, and no other waveform takes it")
        if not self.rate and (self.frequency_hz or self.duration_s):
            raise UsageError("frequency_hz and duration_s need a rate")
        if self.frequency_hz and self.rate and self.frequency_hz >= self.rate / 2:
            raise UsageError(f"frequency_hz must be below half the rate, {self.rate / 2:g}")
        return {"output": Stream(np.dtype(self.dtype), self.width, self.rate)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        state, rate = _State(), self.rate or 1
        state.output, state.amplitude = ports.output["output"], self.amplitude
        state.waveform = get_args(Waveform).index(self.waveform)
        state.cycles_per_sample = (self.frequency_hz or 0) / rate
        state.key = key_for(self.seed, ports.name)
        length = round(self.duration_s * rate) if self.duration_s else self.samples
        state.length = -1 if length is None else min(length, 1 << 61)
        return state


class _State(State):
    output: Window
    waveform: int
    amplitude: float
    cycles_per_sample: float
    key: int
    length: int
    index: Remembered[int]

    def tail(self) -> int | None:
        return None if self.length < 0 else self.length

    @compiled
    def step(self, count: int) -> None:
        sink, width = self.output.samples, self.output.samples.shape[1]
        for t in range(count):
            index = self.index + t
            for i in range(width):
                if self.waveform == _SINE:
                    value = math.sin(2 * math.pi * (index * self.cycles_per_sample % 1))
                elif self.waveform == _NOISE:
                    value = normal(self.key, index * width + i)
                else:
                    value = 1.0 if self.waveform == _CONSTANT or index == 0 else 0.0
                sink[t, i] = self.amplitude * value
        self.index += count
