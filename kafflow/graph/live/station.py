"""The compiled work of each device's callback. That of the leading device drives the schedule."""

from collections.abc import Sequence

import numpy as np

from kafflow.graph.live.line import Line
from kafflow.graph.live.mailbox import Mailbox
from kafflow.graph.live.playout import Playout
from kafflow.graph.live.sides import Capture, Playback
from kafflow.graph.running.schedule import ENDLESS, Node
from kafflow.graph.running.transfer import OutTray
from kafflow.native import Struct, StructList, Window, compiled, inlined
from kafflow.native.callback import Callback
from kafflow.native.calls import Entry
from kafflow.native.clock import monotonic
from kafflow.native.sharing import SharedRing

_LOAD_SECONDS = 1.0


class Sides(Struct):
    """Some captures and playbacks: those of one device, or those of all."""

    captures: StructList[Capture]
    playbacks: StructList[Playback]

    def __init__(self, captures: Sequence[Capture], playbacks: Sequence[Playback]) -> None:
        line, tray = Line(SharedRing(1), 1.0, np.zeros((1, 1), np.float32)), OutTray({})
        example = Playout(line, 1, 0.0, follows=False), Node(tray, [], []), 1.0
        self.captures = StructList(captures, Capture(*example, line, 1))
        self.playbacks = StructList(playbacks, Playback(*example, tray))


class Station(Struct):
    """One device's work for each buffer. If it leads, it serves `led` and runs the `driver`.

    `load` is the recent share of real time that this takes, and `peak_load` that of the slowest
    buffer. `overruns` counts the times that it fell further behind than `latency` can hide.
    """

    heard: Window
    played: Window
    own: Sides
    led: Sides
    driver: Entry
    leads: bool
    buffer: int
    rate: float
    latency: float
    frames: int
    busy: float
    load: float
    peak_load: float
    behind: float
    overruns: int

    def __init__(
        self, own: Sides, led: Sides | None, driver: Entry, buffer: int, rate: float, latency: float
    ) -> None:
        self.own, self.led, self.leads, self.driver = own, led or own, led is not None, driver
        self.buffer, self.rate, self.latency = buffer, rate, latency
        self.heard, self.played = (
            Window(sum(side.playout.line.rows.shape[1] for side in sides), np.float32)
            for sides in (own.captures, own.playbacks)
        )

    def callback(self) -> Callback:
        """A compiled callback that calls `serve`."""
        return Callback(Entry(self.serve), self.heard, self.played).link()

    @compiled
    def serve(self, frames: int) -> None:
        """Record from `heard` and play into `played`."""
        now = monotonic()
        for start in range(0, frames, self.buffer):
            end = min(start + self.buffer, frames)
            for capture in self.own.captures:
                capture.record(self.heard.samples[start:end], now)
            if self.leads:
                self._lead(end - start, now)
            for playback in self.own.playbacks:
                playback.play(self.played.samples[start:end], now)
        self._account(frames, monotonic() - now)

    @inlined
    def _lead(self, frames: int, now: float) -> None:
        for capture in self.led.captures:
            capture.deliver(frames, now)
        for playback in self.led.playbacks:
            playback.request(frames)
        self.driver.call(ENDLESS)
        for playback in self.led.playbacks:
            playback.announce(now)

    @inlined
    def _account(self, frames: int, spent: float) -> None:
        duration = frames / self.rate
        self.frames += frames
        self.busy += spent
        self.load += (spent - self.load * duration) / max(_LOAD_SECONDS, duration)
        self.peak_load = max(self.peak_load, spent / duration)
        self.behind = max(self.behind + spent - duration, 0.0)
        if self.behind > self.latency:
            self.overruns, self.behind = self.overruns + 1, 0.0


def compile_station(driver: Entry) -> None:
    """Compile the callback, which is the same for every device and graph."""
    Station(Sides([], []), None, Entry(Mailbox(driver).drive), 1, 1.0, 0.0).callback()
