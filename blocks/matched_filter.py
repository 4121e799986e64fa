"""The `matched_filter` block."""

import math

from pydantic import Field

from kafflow.blocks.parts.polyphase import Polyphase, phase_lags
from kafflow.blocks.parts.pulse_settings import PulseSettings
from kafflow.comms.pulses import root_raised_cosine
from kafflow.graph.block import Block, Input, Ports, State
from kafflow.settings import Number


class MatchedFilter(Block, PulseSettings):
    """Filters with a root-raised-cosine pulse, without delay, to undo `pulse_shaper`.

    An equalizer with two samples a symbol learns this filter, and needs none before it.
    """

    input: Input
    samples_per_symbol: Number = Field(
        gt=1, le=64, description="The sample rate over the symbol rate."
    )

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        rate = self.samples_per_symbol
        lags = phase_lags(math.ceil(self.span_symbols * rate / 2), 1)
        return Polyphase(ports, root_raised_cosine(lags / rate, self.rolloff) / rate)
