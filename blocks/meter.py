"""The `meter` block."""

import math
from collections.abc import Iterator

from pydantic import Field

from kafflow.graph.block import Block, Input, Ports, Report, State
from kafflow.graph.pictures import Picture, Power
from kafflow.native import Remembered, Window, compiled
from kafflow.settings import Index
from kafflow.units import decibels


class Meter(Block):
    """Passes a stream on, and puts its mean power and its peak in the summary, in dB from 1."""

    input: Input
    skip_samples: Index = Field(0, description="How many samples at the start to leave out.")

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        state = _State()
        state.input, state.output = ports.input["input"], ports.output["output"]
        state.skip = self.skip_samples
        return state

    def pictures(self, ports: Ports, state: State) -> Iterator[Picture]:
        """The power as it varies."""
        yield Power("Level", {"": "input"})


class _State(State):
    input: Window
    output: Window
    skip: Remembered[int]
    energy: Remembered[float]
    peak: Remembered[float]
    values: Remembered[int]
    gaps: Remembered[int]

    def report(self) -> Report:
        notes = [f"{self.gaps:,} values were NaN or infinite"] if self.gaps else []
        if not self.values:
            return Report(notes=[*notes, "it measured no samples"])
        power, peak = decibels(self.energy / self.values), decibels(self.peak)
        return Report({"power_db": power, "peak_db": peak}, notes)

    @compiled
    def step(self, count: int) -> None:
        source, sink = self.input.samples, self.output.samples
        skipped = min(self.skip, count)
        self.skip -= skipped
        energy, peak, gaps = self.energy, self.peak, 0
        for t in range(count):
            for i in range(source.shape[1]):
                value = sink[t, i] = source[t, i]
                power = (1.0 * value.real) ** 2 + (1.0 * value.imag) ** 2
                if t >= skipped and math.isfinite(power):
                    energy, peak = energy + power, max(peak, power)
                elif t >= skipped:
                    gaps += 1
        self.energy, self.peak = energy, peak
        self.gaps += gaps
        self.values += (count - skipped) * source.shape[1] - gaps
