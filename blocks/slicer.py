"""The `slicer` block."""

import math
from collections.abc import Mapping

from pydantic import Field

from kafflow.blocks.parts.streams import complex_only, one_channel
from kafflow.comms import slicing
from kafflow.comms.alphabet import Alphabet, Modulation
from kafflow.graph.block import Block, Input, Ports, State, Stream
from kafflow.native import Array, Window, compiled


class Slicer(Block):
    """Replaces each value with the nearest symbol, in `symbol_source`'s units. NaN stays NaN."""

    input: Input
    modulation: Modulation = Field(description="The alphabet.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """A symbol for each row."""
        alphabet = Alphabet.named(self.modulation)
        if alphabet.is_complex:
            complex_only(inputs, f"{self.modulation} needs")
        return {"output": Stream(alphabet.values.dtype, 1, one_channel(inputs).rate)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        state, alphabet = _State(), Alphabet.named(self.modulation)
        state.input, state.output = ports.input["input"], ports.output["output"]
        state.slicer, state.values = slicing.Slicer(alphabet), alphabet.values
        return state


class _State(State):
    input: Window
    output: Window
    slicer: slicing.Slicer
    values: Array

    @compiled
    def step(self, count: int) -> None:
        for t in range(count):
            value = self.input.samples[t, 0]
            symbol = self.values[self.slicer.index(value.real, value.imag)]
            self.output.samples[t, 0] = symbol if math.isfinite(abs(value)) else math.nan
