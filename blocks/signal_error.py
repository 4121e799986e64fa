"""The `signal_error` block."""

import math
from collections.abc import Mapping

from pydantic import Field

from kafflow.blocks.parts.streams import one_channel
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.native import Array, Remembered, Window, aligned_zeros, compiled
from kafflow.settings import Index
from kafflow.units import decibels


class SignalError(Block):
    """Passes a stream on, and puts its NMSE and its EVM against a reference in the summary.

    NMSE takes the stream as it is. EVM, over the reference's mean power, first takes out the
    stream's gain and phase. Rows where either is missing are left out.
    """

    followers = ("reference",)
    padding = math.nan

    input: Input
    reference: Input = Field(description="What the input should be.")
    skip_samples: Index = Field(0, description="How many samples at the start to leave out.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The same stream."""
        return {"output": one_channel(inputs)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        state = _State()
        state.input, state.reference = ports.input["input"], ports.input["reference"]
        state.output, state.skip = ports.output["output"], self.skip_samples
        state.along = aligned_zeros(1, complex)
        return state


class _State(State):
    input: Window
    reference: Window
    output: Window
    skip: Remembered[int]
    power: Remembered[float]
    errors: Remembered[float]
    along: Remembered[Array]

    def report(self) -> Report:
        if not self.power:
            return Report(notes=["it had no reference to measure against"])
        nmse, excess = self.errors / self.power, complex(self.along[0]) / self.power
        evm = math.sqrt(max(nmse - abs(excess) ** 2, 0)) / max(abs(1 + excess), 1e-30)
        return Report({"nmse_db": decibels(nmse), "evm_percent": 100 * evm})

    @compiled
    def step(self, count: int) -> None:
        for t in range(count):
            value = self.output.samples[t, 0] = self.input.samples[t, 0]
            wanted = self.reference.samples[t, 0] + 0j
            error = value - wanted
            if t >= self.skip and math.isfinite(abs(error)):
                self.power += abs(wanted) ** 2
                self.errors += abs(error) ** 2
                self.along[0] += error * wanted.conjugate()
        self.skip = max(self.skip - count, 0)
