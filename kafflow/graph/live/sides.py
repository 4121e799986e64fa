"""The two sides of a device: what it records into the schedule, and what it plays from it."""

import math

import numpy as np

from kafflow.graph.live.line import Line
from kafflow.graph.live.playout import Playout
from kafflow.graph.running.schedule import Node
from kafflow.graph.running.transfer import OutTray
from kafflow.native import Array, Struct, aligned_zeros, inlined
from kafflow.native.sharing import publish

_LEVEL_SECONDS = 0.3


class Side(Struct):
    """What both sides have. `pace` is their rows for each frame of the leading device."""

    playout: Playout
    node: Node
    pace: float
    fraction: float
    power: float
    clipped: int

    def __init__(self, playout: Playout, node: Node, pace: float) -> None:
        self.playout, self.node, self.pace = playout, node, pace

    @inlined
    def rows_due(self, frames: int) -> int:
        """This side's share of the leading device's next frames."""
        due = self.fraction + frames * self.pace
        self.fraction = due % 1
        return int(due)

    @inlined
    def measure(self, samples: Array) -> None:
        """Follow the level, and count the samples at or past full scale."""
        values, energy = samples.flat, 0.0
        for i in range(samples.size):
            energy += values[i] * values[i]
            self.clipped += abs(values[i]) >= 1
        if samples.size and math.isfinite(energy):
            share = min(len(samples) / (_LEVEL_SECONDS * self.playout.line.rate), 1.0)
            self.power += share * (energy / samples.size - self.power)


class Capture(Side):
    """Its device writes the playout's line; the leading device passes that on to the `tray`."""

    tray: Line
    scratch: Array
    overflows: int

    def __init__(self, playout: Playout, node: Node, pace: float, tray: Line, buffer: int) -> None:
        super().__init__(playout, node, pace)
        self.tray = tray
        self.scratch = aligned_zeros((math.ceil(buffer * pace) + 1, tray.rows.shape[1]), np.float32)

    @inlined
    def record(self, samples: Array, now: float) -> None:
        """Take a buffer from the device. If there is no room, the playout counts the dropout."""
        self.measure(samples)
        self.playout.line.write(samples)
        self.playout.line.stamp(now)

    @inlined
    def deliver(self, frames: int, now: float) -> None:
        """Give the schedule the rows that go with at most one buffer of the leading device."""
        samples = self.scratch[: self.rows_due(frames)]
        self.playout.pull(samples, now)
        if not self.node.finished and not self.tray.write(samples):
            self.overflows += 1


class Playback(Side):
    """The schedule writes the playout's line through the `tray`, at the leading device's pace."""

    tray: OutTray

    def __init__(self, playout: Playout, node: Node, pace: float, tray: OutTray) -> None:
        super().__init__(playout, node, pace)
        self.tray, tray.limit = tray, tray.ring.last

    @property
    def drained(self) -> bool:
        """Whether the stream has ended, and the device has had all of it."""
        return bool(self.playout.line.ended) and self.tray.ring.empty

    @inlined
    def request(self, frames: int) -> None:
        """Let the schedule make the rows that go with the leading device's next frames."""
        self.tray.limit += self.rows_due(frames)

    @inlined
    def announce(self, now: float) -> None:
        """Tell the device how far the schedule has come."""
        self.playout.line.stamp(now)
        publish(self.playout.line, "ended", self.node.finished)

    @inlined
    def play(self, samples: Array, now: float) -> None:
        """Fill the device's buffer, with nothing that could harm a loudspeaker."""
        self.playout.pull(samples, now)
        self.measure(samples)
        values = samples.flat
        for i in range(samples.size):
            values[i] = min(max(values[i], -1), 1) if math.isfinite(values[i]) else 0
