"""The `gain_control` block."""

import math

from pydantic import Field

from kafflow.graph.block import Block, Input, Ports, Report, State
from kafflow.native import Remembered, Window, compiled
from kafflow.settings import Count, Live, Positive
from kafflow.units import decibels


class GainControl(Block):
    """Scales a stream to a set power, by the mean power of its recent past. Channels share a gain.

    Rows that are silent or missing leave the gain as it is.
    """

    input: Input
    power: Live[Positive] = Field(1.0, description="The mean power of each output channel.")
    memory_samples: Count = Field(4096, description="The time constant of the mean.")

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        state = _State()
        state.input, state.output = ports.input["input"].real(), ports.output["output"].real()
        state.wanted, state.memory = self.power * ports.inputs["input"].width, self.memory_samples
        return state


class _State(State):
    input: Window
    output: Window
    wanted: float
    memory: int
    level: Remembered[float]
    counted: Remembered[int]

    def report(self) -> Report:
        return Report({"gain_db": decibels(self.wanted / self.level)} if self.level else {})

    @compiled
    def step(self, count: int) -> None:
        source, sink = self.input.samples, self.output.samples
        for t in range(count):
            power = 0.0
            for value in source[t]:
                power += (1.0 * value) ** 2
            if 0 < power < math.inf:
                self.counted = min(self.counted + 1, self.memory)
                self.level += (power - self.level) / self.counted
            gain = math.sqrt(self.wanted / self.level) if self.level > 0 else 1.0
            for i in range(source.shape[1]):
                sink[t, i] = gain * source[t, i]
