"""The `distort` block."""

import math
from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from kafflow.graph.block import Block, Input, Ports, State, Stream
from kafflow.native import Window, compiled
from kafflow.settings import Live, Number, Positive


class Distort(Block):
    """Saturates, as an amplifier or a loudspeaker does. Small signals pass unchanged."""

    input: Input
    curve: Literal["tanh", "clip"] = Field("tanh", description="A soft or a hard limit.")
    level: Live[Positive] = Field(1.0, description="The mean size of the two limits.")
    asymmetry: Live[Number] = Field(
        0.0, gt=-1, lt=1, description="Raises the upper limit by this share, and the lower one too."
    )

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """Real streams only."""
        return {"output": inputs["input"].real_only()}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        state = _State()
        state.input, state.output = ports.input["input"], ports.output["output"]
        state.soft = self.curve == "tanh"
        state.upper, state.lower = (self.level * (1 + side * self.asymmetry) for side in (1, -1))
        return state


class _State(State):
    input: Window
    output: Window
    soft: bool
    upper: float
    lower: float

    @compiled
    def step(self, count: int) -> None:
        source, sink = self.input.samples.flat, self.output.samples.flat
        for i in range(self.input.samples.size):
            x = source[i]
            limit = self.upper if x > 0 else self.lower
            if self.soft:
                sink[i] = limit * math.tanh(x / limit)
            else:
                sink[i] = math.copysign(limit, x) if abs(x) > limit else x
