"""The `biquad` block."""

import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.history import ChannelFilter
from kafflow.errors import UsageError
from kafflow.graph.block import Block, Input, Ports, State, Stream
from kafflow.native import Array, Remembered, aligned_zeros, compiled
from kafflow.native.rows import section
from kafflow.settings import Live, Number, Positive


class Biquad(Block):
    """A second-order filter on each channel. A NaN spoils only its own sample.

    The designs are those of Robert Bristow-Johnson's Audio EQ Cookbook.
    """

    input: Input
    kind: Literal["lowpass", "highpass", "bandpass", "notch", "peak"]
    frequency_hz: Live[Positive] = Field(description="The corner or the centre.")
    q: Live[Positive] = Field(
        math.sqrt(0.5), description="The sharpness; the default is Butterworth's."
    )
    gain_db: Live[Number] = Field(0.0, ge=-200, le=200, description="The height of a peak.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The frequency must exist at the input's rate."""
        nyquist = inputs["input"].known_rate() / 2
        if self.frequency_hz >= nyquist:
            raise UsageError(
                f"frequency_hz must be below half the rate, {nyquist:g}, got {self.frequency_hz:g}"
            )
        if self.gain_db and self.kind != "peak":
            raise UsageError(f"gain_db applies to a peak, not to a {self.kind}")
        return super().connect(inputs)

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        angle = 2 * math.pi * self.frequency_hz / ports.inputs["input"].known_rate()
        cosine, damping = math.cos(angle), math.sin(angle) / (2 * self.q)
        lift = 10 ** (self.gain_db / 40)
        numerator = {
            "lowpass": np.array([1, 2, 1]) * (1 - cosine) / 2,
            "highpass": np.array([1, -2, 1]) * (1 + cosine) / 2,
            "bandpass": (damping, 0, -damping),
            "notch": (1, -2 * cosine, 1),
            "peak": (1 + damping * lift, -2 * cosine, 1 - damping * lift),
        }[self.kind]
        state = _State(ports.input["input"], ports.output["output"], 1)
        coefficients = np.r_[numerator, -2 * cosine, 1 - damping / lift]
        state.coefficients = coefficients / (1 + damping / lift)
        state.memory = aligned_zeros((len(state.histories), 2))
        return state


class _State(ChannelFilter):
    coefficients: Array
    memory: Remembered[Array]

    @compiled
    def step(self, count: int) -> None:
        source, sink = self.input.samples, self.output.samples
        b0, b1, b2, a1, a2 = self.coefficients
        for channel in range(len(self.histories)):
            history = self.histories[channel]
            first, second = self.memory[channel]
            for t in range(count):
                finite = history.push(section(source, t, channel, 1))
                x = history.rows[0, 0]
                y = b0 * x + first
                first, second = b1 * x + second - a1 * y, b2 * x - a2 * y
                sink[t, channel] = y if finite else math.nan
            self.memory[channel, 0], self.memory[channel, 1] = first, second
