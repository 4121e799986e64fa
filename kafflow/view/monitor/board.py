"""What a monitor's page shows, and what its controls do. Names are left as plain text."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from kafflow.errors import BusyError, GoneError, KafflowError, UsageError
from kafflow.view.meter import notes_of
from kafflow.view.monitor.attachment import Attachment
from kafflow.view.monitor.plots import Plots
from kafflow.view.monitor.readings import Reading
from kafflow.view.monitor.sliders import stops
from kafflow.view.summary import reading as worded
from kafflow.view.tables import figures_table, times_table

_SECONDS_BETWEEN_TRIES = 1.0


def _dial(name: str, value: float | int | str) -> tuple[str, str, bool]:
    """A figure's label and text, and whether it tells of trouble."""
    if name == "connected":
        return "link", "down" if not value else "up" if value == 1 else f"{value} up", not value
    return *worded(name, value), name in ("dropouts", "dropped_rows") and bool(value)


def _tiles(reading: Reading) -> Iterator[tuple[str, list[tuple[str, str, bool]]]]:
    cores, samples = reading.cores_used, reading.summary.samples
    cpu = _dial("CPU_percent", "…" if cores is None else 100 * cores)
    yield "whole graph", [_dial("samples", samples), cpu]
    for block, report in reading.status.items():
        if report.figures:
            yield block, [_dial(*figure) for figure in report.figures.items()]


def _notes(reading: Reading) -> list[str]:
    """A link's closing notes are left out, as they would say that its stream has not ended."""
    status = reading.status.items()
    links = tuple(f"{name}: " for name, report in status if "connected" in report.figures)
    so_far = (note for note in reading.summary.notes if not note.startswith(links))
    return list(dict.fromkeys([*notes_of(reading.status), *so_far]))


class Board:
    """Reads the graph only when a browser asks, and no more often for several than for one."""

    def __init__(self, attachment: Attachment) -> None:
        self._attachment, self._lock = attachment, threading.Lock()
        self._state: dict[str, Any] = {}
        self._plots: Plots | None = None
        self._stops: dict[tuple[str, str], list[float]] = {}
        self._layout: object = None
        self._seconds_before = Counter[str]()
        self._next_time = 0.0

    def state(self, edition: object = None) -> dict[str, Any]:
        """The latest, for a browser that has drawn some edition of the figures.

        When the graph is busy or has ended, what it last showed stays.
        """
        with self._lock:
            if time.monotonic() >= self._next_time:
                self._refresh()
            card = self._attachment.card
            nodes = sorted(each.node for each in self._attachment.remote.cards if each.node)
            about = f"nodes {', '.join(nodes)}" if len(nodes) > 1 else card.command
            return self._state | {
                "graph": {"name": card.name, "about": f"Process {card.pid}: {about}"},
                "restarts": self._attachment.restarts,
                "plots": self._plots and self._plots.for_browser(edition),
                "wait_s": max(self._next_time - time.monotonic(), 0),
            }

    def _refresh(self) -> None:
        pause = _SECONDS_BETWEEN_TRIES
        try:
            reading = self._attachment.read()
        except KafflowError as error:
            conditions = {GoneError: "ended", BusyError: "busy"}
            self._state |= {"condition": conditions.get(type(error), "failed"), "why": str(error)}
        else:
            self._show(reading)
            pause = reading.pause
        self._next_time = time.monotonic() + pause

    def _show(self, reading: Reading) -> None:
        snapshot, seconds = reading.snapshot, Counter(reading.snapshot.header["seconds"])
        if (layout := (self._attachment.restarts, reading.revision)) != self._layout:
            self._layout, self._plots, self._stops = layout, None, {}
            self._seconds_before = seconds
        if not (self._plots and self._plots.update(snapshot)):
            self._plots = Plots(snapshot)
        self._state = {
            "condition": "running",
            "revision": reading.revision,
            "tiles": list(_tiles(reading)),
            "notes": _notes(reading),
            "blocks": [self._controls(*each) for each in reading.controls.items()],
            "tables": [
                {"block": block, "html": figures_table(figures)}
                for block, figures in reading.summary.figures.items()
            ],
            "times_html": times_table(seconds - self._seconds_before),
        }

    def _controls(self, name: str, block: dict[str, Any]) -> dict[str, Any]:
        """A slider keeps its scale, unless the setting leaves it."""
        settings = []
        for key, setting in block["settings"].items():
            scale, value = self._stops.get((name, key)), setting["value"]
            if not scale or (value is not None and not scale[0] <= value <= scale[-1]):
                scale = self._stops[name, key] = stops(setting)
            shown = {each: setting[each] for each in ("value", "type", "range", "description")}
            settings.append({"name": key, "stops": scale, **shown})
        return block | {"name": name, "settings": settings}

    def steer(self, order: Any) -> dict[str, str]:
        """Do as a control says, and give the reason if that cannot be."""
        with self._lock:
            try:
                self._obey(order)
            except KafflowError as error:
                return {"refusal": str(error)}
            self._next_time = 0.0
            return {}

    def _obey(self, order: Any) -> None:
        remote = self._attachment.remote
        match order:
            case {"restarts": restarts} if restarts != self._attachment.restarts:
                raise UsageError("the graph has restarted meanwhile, so nothing was done")
            case {"verb": "set", "block": str(block), "setting": str(setting), "value": value}:
                remote.set({f"{block}.{setting}": value})
            case {"verb": "freeze" | "thaw" | "reset" as verb, "block": str(block)}:
                getattr(remote, verb)(block)
            case _:
                raise UsageError("a monitor can only set, freeze, thaw and reset")
