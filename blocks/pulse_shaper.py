"""The `pulse_shaper` block."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import Field

from kafflow.blocks.parts.polyphase import Polyphase, phase_lags
from kafflow.blocks.parts.pulse_settings import PulseSettings
from kafflow.comms.pulses import root_raised_cosine
from kafflow.graph.block import Block, Input, Ports, State, Stream
from kafflow.settings import Count


class PulseShaper(Block, PulseSettings):
    """Gives each symbol a root-raised-cosine pulse, centred on its first sample."""

    input: Input
    samples_per_symbol: Count = Field(ge=2, le=64, description="The samples made of each symbol.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The same stream at a higher rate."""
        given = inputs["input"]
        return {"output": replace(given, rate=given.rate and given.rate * self.samples_per_symbol)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        lags = phase_lags(self.span_symbols // 2, self.samples_per_symbol)
        return Polyphase(ports, root_raised_cosine(lags, self.rolloff))
