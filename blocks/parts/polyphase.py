"""A filter that may change the rate, and keeps its output aligned with its input."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from kafflow.blocks.parts.history import ChannelFilter
from kafflow.graph.block import Ports
from kafflow.native import Array, Remembered, compiled
from kafflow.native.rows import dot, section


def phase_lags(half: int, up: int) -> Array:
    """The lag of each tap, in input samples, with a row for each of `up` phases."""
    return np.arange(-half, half) + np.arange(up)[:, np.newaxis] / up


class Polyphase(ChannelFilter):
    """`phases` has a filter for each of `up` fractions of a sample, at the `phase_lags`.

    `phase` is how far the next output lies ahead, in such fractions.
    """

    lockstep: ClassVar[bool] = False

    phases: Array
    down: int
    phase: Remembered[int]

    def __init__(self, ports: Ports, phases: Array, down: int = 1) -> None:
        up, length = phases.shape
        super().__init__(ports.input["input"], ports.output["output"], length)
        self.phases, self.down = phases.astype(self.input.samples.dtype), down
        self.phase = (length // 2 + 1) * up

    def limits(self) -> Mapping[str, int]:
        """The phase indexes the table."""
        return {"phase": self.phases.size + self.down}

    def tail(self) -> int:
        """Half a filter."""
        return int(self.phases.shape[1]) // 2

    @compiled
    def step(self, count: int) -> tuple[int, int]:
        """Filter each channel."""
        source, sink, phases = self.input.samples, self.output.samples, self.phases
        up, length = phases.shape
        phase = taken = made = 0
        for channel in range(len(self.histories)):
            history = self.histories[channel]
            phase, taken, made = self.phase, 0, 0
            while made < len(sink) if phase < up else taken < count:
                if phase < up:
                    window = section(history.rows, history.newest, 0, length)
                    sink[made, channel] = dot(window, section(phases, phase, 0, length))
                    phase, made = phase + self.down, made + 1
                else:
                    history.push(section(source, taken, channel, 1))
                    phase, taken = phase - up, taken + 1
        self.phase = phase
        return taken, made
