"""Connects a network's devices to its schedule."""

from dataclasses import dataclass

import numpy as np

from kafflow.errors import UsageError
from kafflow.graph.block import Device, Report
from kafflow.graph.edges.pumps import DevicePump
from kafflow.graph.live.line import Line
from kafflow.graph.live.playout import Playout
from kafflow.graph.live.sides import Capture, Playback, Side
from kafflow.graph.live.station import Sides, Station
from kafflow.graph.running.network import Network
from kafflow.graph.summary import Figures
from kafflow.native import aligned_zeros
from kafflow.native.callback import Callback
from kafflow.native.calls import Entry
from kafflow.native.sharing import SharedRing
from kafflow.units import decibels


@dataclass
class Rig:
    """One device, with all that its callback uses."""

    pump: DevicePump
    station: Station
    callback: Callback

    @property
    def sides(self) -> dict[str, Side]:
        """The sides that the device has, as `input` and `output`."""
        own = self.station.own
        both: dict[str, tuple[Side, ...]] = {"input": own.captures, "output": own.playbacks}
        return {name: side for name, sides in both.items() for side in sides}

    @property
    def dropouts(self) -> int:
        """The gaps in its audio so far, whatever their cause."""
        late = sum(side.playout.dropouts for side in self.sides.values())
        refused = sum(capture.overflows for capture in self.station.own.captures)
        # A device that notices an overrun flags it too.
        return late + refused + max(self.callback.losses, self.station.overruns)

    def status(self) -> Report:
        """The figures of the last moment."""
        levels = {f"{name}_db": decibels(side.power) for name, side in self.sides.items()}
        return Report({**levels, **self._figures(self.station.load)})

    def report(self) -> Report:
        """The figures of the whole run."""
        station = self.station
        notes = [
            f"{side.clipped:,} samples of its {name} reached full scale; lower the level"
            for name, side in self.sides.items()
            if side.clipped
        ]
        figures = self._figures(station.busy * station.rate / max(station.frames, 1))
        if station.leads:
            figures["peak_load_percent"] = round(100 * station.peak_load, 1)
        return Report(figures, notes)

    def _figures(self, load: float) -> Figures:
        if self.station.leads:
            return {"load_percent": round(100 * load, 1), "dropouts": self.dropouts}
        name, side = next(iter(self.sides.items()))
        faster = side.playout.tracker.drift if side.playout.tracker.engaged else 0.0
        drift = faster if name == "input" else 0.0 - faster
        return {"clock_drift_ppm": round(1e6 * drift, 1), "dropouts": self.dropouts}


def rig_up(network: Network, driver: Entry) -> dict[str, Rig]:
    """Every device's rig. The first leads: a duplex device if there is one, or else an input."""
    pumps = {name: pump for name, pump in network.pumps.items() if isinstance(pump, DevicePump)}
    names = sorted(pumps, key=lambda name: (not pumps[name].feed, not pumps[name].tray))
    leader = pumps[names[0]].edge
    through_python = network.passes_python
    sides = {
        name: _sides(pumps[name], leader, network.schedule.buffer, through_python) for name in names
    }
    everything = Sides(
        [side for each in sides.values() for side in each.captures],
        [side for each in sides.values() for side in each.playbacks],
    )
    rigs = {}
    for name, own in sides.items():
        device, buffer = pumps[name].edge, network.schedule.buffer
        led = everything if device is leader else None
        station = Station(own, led, driver, buffer, device.rate, device.latency_s)
        rigs[name] = Rig(pumps[name], station, station.callback())
    return rigs


def _sides(pump: DevicePump, leader: Device, buffer: int, through_python: bool) -> Sides:
    device = pump.edge
    follows, pace = device is not leader, device.rate / leader.rate

    def playout(line: Line, crosses_threads: bool) -> Playout:
        burst = round(buffer * max(pace, 1))
        steady = Playout(line, burst, device.latency_s if crosses_threads else 0.0, follows)
        if steady.reserve + steady.tolerance + burst > line.ring.capacity:
            raise UsageError(
                f"a device with {line.rows.shape[1]} channels can have {line.ring.capacity:,}"
                " frames on their way; lower latency_ms or --buffer"
            )
        return steady

    captures, playbacks = [], []
    if pump.feed:
        tray = pump.feed.tray
        spare = aligned_zeros((tray.ring.capacity, device.input_channels), np.float32)
        arrivals = Line(SharedRing(len(spare)), device.rate, spare)
        # The tray has no rows for a recording that nothing reads.
        onward = Line(tray.ring, device.rate, tray.arrays.get("output", np.zeros_like(spare)))
        captures.append(Capture(playout(arrivals, follows), pump.feed.node, pace, onward, buffer))
    if pump.tray:
        line = Line(pump.tray.ring, device.rate, pump.tray.arrays["input"])
        steady = playout(line, follows or through_python)
        playbacks.append(Playback(steady, pump.collector, pace, pump.tray))
    return Sides(captures, playbacks)
