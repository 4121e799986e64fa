"""The `resample` block."""

import math
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from pydantic import Field

from kafflow.blocks.parts.polyphase import Polyphase, phase_lags
from kafflow.errors import UsageError
from kafflow.graph.block import Block, Input, Ports, State, Stream
from kafflow.graph.interpolation import windowed_sincs
from kafflow.settings import Positive

_HALF_PERIODS = 48
_CUTOFF = 0.94
_LARGEST_TERM = 20_000


class Resample(Block):
    """Changes the rate, keeping the output aligned with the input and as long in time.

    It is flat to 88 % of the lower Nyquist frequency, and rejects aliases by 85 dB. To be aligned,
    it holds back 48 samples of the lower rate. A NaN is replaced by the value before it.
    """

    input: Input
    rate: Positive = Field(description="The output's samples per second.")

    def _ratio(self, stream: Stream) -> Fraction:
        exact = self.rate / stream.known_rate()
        ratio = Fraction(min(exact, _LARGEST_TERM)).limit_denominator(_LARGEST_TERM)
        if ratio.numerator > _LARGEST_TERM or not math.isclose(ratio, exact, rel_tol=1e-12):
            raise UsageError(
                f"the ratio of {self.rate:g} Hz to {stream.rate:g} Hz must be one of"
                f" whole numbers up to {_LARGEST_TERM:,}"
            )
        return ratio

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The same stream at the new rate."""
        self._ratio(inputs["input"])
        return {"output": replace(inputs["input"], rate=self.rate)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        ratio = self._ratio(ports.inputs["input"])
        up, down = ratio.as_integer_ratio()
        half = 1 if ratio == 1 else math.ceil(_HALF_PERIODS * max(down / up, 1))
        cutoff = 1 if ratio == 1 else _CUTOFF * min(up / down, 1)
        return Polyphase(ports, windowed_sincs(phase_lags(half, up), cutoff), down)
