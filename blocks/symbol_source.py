"""The `symbol_source` block."""

from collections.abc import Mapping

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.noise import key_for, random_bits
from kafflow.comms.alphabet import Alphabet, Modulation
from kafflow.graph.block import Block, Ports, Rate, State, Stream
from kafflow.native import Array, Remembered, Window, compiled
from kafflow.settings import Count, Index


class SymbolSource(Block):
    """Generates random symbols: PAM on odd integers, OOK on 0 and 1, the rest at unit power."""

    modulation: Modulation = Field(description="The alphabet.")
    symbols: Count | None = Field(None, description="How many; else as many as are read.")
    seed: Index | None = Field(
        None, description="By default, symbols differ with the block's name."
    )
    rate: Rate = None

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """A symbol in each row."""
        return {"output": Stream(Alphabet.named(self.modulation).values.dtype, 1, self.rate)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        state = _State()
        state.output, state.values = ports.output["output"], Alphabet.named(self.modulation).values
        state.key, state.length = key_for(self.seed, ports.name), min(self.symbols or 0, 1 << 61)
        return state


class _State(State):
    output: Window
    values: Array
    key: int
    length: int
    index: Remembered[int]

    def tail(self) -> int | None:
        return self.length or None

    @compiled
    def step(self, count: int) -> None:
        for t in range(count):
            choice = random_bits(self.key, self.index + t) % np.uint64(len(self.values))
            self.output.samples[t, 0] = self.values[choice]
        self.index += count
