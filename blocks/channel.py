"""The `channel` block."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.history import History, gap_report
from kafflow.blocks.parts.noise import key_for, normal
from kafflow.blocks.parts.streams import one_channel
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.graph.pictures import Picture, Spectrum
from kafflow.native import Array, Remembered, Window, aligned_zeros, compiled
from kafflow.settings import Index, Live, Number, Positive


class Channel(Block):
    """Simulates a link: an amplifier, then multipath, then a frequency offset, then white noise.

    The amplifier is Rapp's, x / (1 + |x / saturation|^2p)^(1/2p). It turns the phase by
    `am_pm_degrees` times r² / (1 + r²), where r is |x| / saturation. A real stream stays real
    unless a setting turns its phase.
    """

    input: Input
    saturation: Live[Positive | None] = Field(None, description="The amplifier's largest output.")
    smoothness: Number = Field(2.0, ge=0.5, le=20, description="Rapp's p. A higher one is sharper.")
    am_pm_degrees: Number = Field(
        0.0, description="The amplifier's turn of phase, far into saturation."
    )
    taps: list[Number | tuple[Number, Number]] = Field(
        [1.0], min_length=1, description="The impulse response. A complex tap is [real, imaginary]."
    )
    frequency_offset: Number = Field(0.0, ge=-0.5, le=0.5, description="In cycles a sample.")
    phase_degrees: Number = Field(0.0, description="The carrier's phase at the start.")
    noise_db: Live[Number | None] = Field(
        None, le=300, description="The noise's power, in dB from 1."
    )
    seed: Index | None = Field(None, description="By default, noise differs with the block's name.")

    def _taps(self) -> Array:
        return np.array(
            [complex(*tap) if isinstance(tap, tuple) else complex(tap) for tap in self.taps]
        )

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """A real stream becomes complex if its phase is to change."""
        turns = self.frequency_offset or self.phase_degrees or self.am_pm_degrees
        return np.result_type(inputs["input"].dtype, 1j if turns or self._taps().imag.any() else 1)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The same stream."""
        return {"output": one_channel(inputs)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        state = _State()
        state.input, state.output = ports.input["input"].real(), ports.output["output"].real()
        state.saturation, state.smoothness = self.saturation or math.inf, self.smoothness
        state.am_pm, state.phase = (
            math.radians(self.am_pm_degrees),
            math.radians(self.phase_degrees),
        )
        state.taps, state.frequency = self._taps(), self.frequency_offset
        state.history, state.amplified = History(len(self.taps), 2, float), aligned_zeros(2)
        power = 0 if self.noise_db is None else 10 ** (self.noise_db / 10)
        state.deviation = math.sqrt(power / state.input.samples.shape[1])
        state.key = key_for(self.seed, ports.name)
        return state

    def pictures(self, ports: Ports, state: State) -> Iterator[Picture]:
        """What it does to the signal."""
        yield Spectrum("Spectrum", {"sent": "input", "received": "output"}, wide=True)


class _State(State):
    input: Window
    output: Window
    saturation: float
    smoothness: float
    am_pm: float
    amplified: Array
    history: History
    taps: Array
    frequency: float
    phase: float
    deviation: float
    key: int
    index: Remembered[int]

    def report(self) -> Report:
        return gap_report(self.history.gaps)

    @compiled
    def step(self, count: int) -> None:
        source, sink, history = self.input.samples, self.output.samples, self.history
        is_complex = source.shape[1] == 2
        for t in range(count):
            value = complex(1.0 * source[t, 0], 1.0 * source[t, 1] if is_complex else 0.0)
            drive, index = (abs(value) / self.saturation) ** 2, self.index + t
            value *= _phasor(self.am_pm * drive / (1 + drive))
            value *= (1 + drive**self.smoothness) ** (-0.5 / self.smoothness)
            self.amplified[0], self.amplified[1] = value.real, value.imag
            history.push(self.amplified)
            value = 0j
            for lag in range(len(self.taps)):
                earlier = history.rows[history.newest + lag]
                value += self.taps[lag] * complex(earlier[0], earlier[1])
            value *= _phasor(self.phase + 2 * math.pi * (index * self.frequency % 1))
            sink[t, 0] = value.real + self.deviation * normal(self.key, 2 * index)
            if is_complex:
                sink[t, 1] = value.imag + self.deviation * normal(self.key, 2 * index + 1)
        self.index += count


@compiled
def _phasor(angle: float) -> complex:
    return complex(math.cos(angle), math.sin(angle))
