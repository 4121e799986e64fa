"""Tells what a live graph has lost, and why."""

from collections.abc import Mapping

from kafflow.graph.block import Block, Report
from kafflow.graph.live.rig import Rig
from kafflow.graph.live.workers import Crew
from kafflow.graph.running.network import Network

_HEAVY_LOAD = 0.7


def with_losses(
    reports: dict[str, Report], network: Network, rigs: Mapping[str, Rig], crew: Crew
) -> dict[str, Report]:
    """The reports, with the rows that each sink has missed, and the cause of any dropouts."""
    for name, pump in network.pumps.items():
        if pump.tray and pump.tray.dropped:
            report = reports.setdefault(name, Report())
            report.figures["dropped_rows"] = pump.tray.dropped
            report.notes.append("it could not keep up, so it missed part of the stream")
    if troubled := [name for name, rig in rigs.items() if rig.dropouts]:
        cause = _cause_of_dropouts(network, next(iter(rigs.values())), crew)
        reports[troubled[0]].notes.append(f"audio was lost: {cause}")
    return reports


def _cause_of_dropouts(network: Network, leader: Rig, crew: Crew) -> str:
    station = leader.station
    played = max(station.frames, 1) / station.rate
    busy = network.seconds_by_block()
    for name, worker in crew.workers.items():
        busy[name] += 0 if network.pumps[name].is_dead_end else worker.busy
    slowest = max(busy, key=busy.__getitem__)
    if max(station.busy, busy[slowest]) > _HEAVY_LOAD * played:
        return (
            f"the graph is too slow, and block {slowest!r} takes {busy[slowest] / played:.0%}"
            f" of real time; {(network.stages[slowest].member.kind or Block).to_speed_up}"
        )
    if any(capture.overflows for capture in station.led.captures):
        return "the graph waits for a source, or a loop holds back more than its delay gives it"
    return "a device or the machine was late; raise latency_ms or --buffer"
