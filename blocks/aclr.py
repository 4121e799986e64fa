"""The `aclr` block."""

import math
from collections.abc import Mapping
from typing import ClassVar

from pydantic import Field

from kafflow.blocks.parts.streams import complex_only, one_channel
from kafflow.comms.measures import SEGMENT, leakage_ratios, summed_spectra
from kafflow.errors import UsageError
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.native import Array, Remembered, Window, aligned_zeros, compiled
from kafflow.settings import Share
from kafflow.units import decibels

_HELD = 32 * SEGMENT


class ACLR(Block):
    """Passes I/Q samples on, and puts their adjacent channel leakage ratios in the summary.

    Each is a neighbouring channel's power over the main one's, from Welch's spectrum.
    """

    input: Input
    bandwidth: Share | None = Field(
        None, ge=0.01, description="A channel's width over the sample rate, to measure ACLR."
    )
    channel_spacing: Share | None = Field(
        None, description="The distance between channels over the sample rate; else their width."
    )

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The same stream, which must have room for three channels."""
        complex_only(inputs, "ACLR needs")
        width = self.bandwidth or 0
        if not width <= (self.channel_spacing or width) <= (1 - width) / 2 + 1e-9:
            raise UsageError(
                "three channels must fit side by side within the sample rate; lower `bandwidth` or"
                " mend `channel_spacing`"
            )
        return {"output": one_channel(inputs)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(self, ports)


class _State(State):
    lockstep: ClassVar[bool] = False

    input: Window
    output: Window
    held: Remembered[Array]
    filled: Remembered[int]
    spectrum: Remembered[Array]

    def __init__(self, block: ACLR, ports: Ports) -> None:
        self._block, self.input, self.output = block, ports.input["input"], ports.output["output"]
        self.held = aligned_zeros(_HELD if block.bandwidth else 0, complex)
        self.spectrum = aligned_zeros(SEGMENT)

    def limits(self) -> Mapping[str, int]:
        return {"filled": len(self.held)}

    def attend(self) -> bool:
        if self.filled < _HELD:
            return False
        self.spectrum += summed_spectra(self.held)
        self.held[: SEGMENT // 2], self.filled = self.held[-SEGMENT // 2 :], SEGMENT // 2
        return True

    def report(self) -> Report:
        if not (width := self._block.bandwidth):
            return Report()
        spectrum = self.spectrum + summed_spectra(self.held[: self.filled])
        if not spectrum.any():
            return Report(notes=[f"it needs {SEGMENT:,} samples of a signal to measure"])
        lower, upper = leakage_ratios(spectrum, width, self._block.channel_spacing or width)
        return Report({"aclr_lower_db": decibels(lower), "aclr_upper_db": decibels(upper)})

    @compiled
    def step(self, count: int) -> tuple[int, int]:
        count = min(count, len(self.output.samples))
        if len(self.held):
            count = min(count, len(self.held) - self.filled)
        for t in range(count):
            value = self.output.samples[t, 0] = self.input.samples[t, 0]
            if len(self.held):
                self.held[self.filled] = value if math.isfinite(abs(value)) else 0
                self.filled += 1
        return count, count
