"""Reads a graph's processes, at a pace that they can afford."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from kafflow.graph.block import Report
from kafflow.graph.recording.snapshot import Snapshot
from kafflow.graph.summary import Summary
from kafflow.net.control.cards import Card
from kafflow.net.control.client import Remote

_PATIENCE_SECONDS = 3
_SHORTEST_PAUSE, _PAUSE_AFTER_GLIMPSE, _LONGEST_PAUSE = 0.5, 1.0, 4.0
_SHARE_OF_CPU = 0.01


@dataclass
class Reading:
    """A graph at one moment. The next reading should wait for `pause` seconds."""

    revision: int
    controls: dict[str, Any]
    status: dict[str, Report]
    summary: Summary
    snapshot: Snapshot
    cores_used: float | None
    pause: float

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One reading from those of a graph's nodes."""
        cores = [part.cores_used for part in parts if part.cores_used is not None]
        return cls(
            sum(part.revision for part in parts),
            {name: block for part in parts for name, block in part.controls.items()},
            {name: report for part in parts for name, report in part.status.items()},
            Summary.joined([part.summary for part in parts]),
            Snapshot.joined([part.snapshot for part in parts]),
            sum(cores) if cores else None,
            max(part.pause for part in parts),
        )


class Reader:
    """Asks one process for what has changed since its last reading."""

    def __init__(self, card: Card) -> None:
        self._card, self._snapshot = card, Snapshot({"pictures": []}, {})
        self._edition: list[int] | None = None
        self._controls: dict[str, Any] = {}
        self._clocks: list[float] = []

    def read(self, remote: Remote) -> Reading:
        """The whole of the latest."""
        known = {"known": self._snapshot.bookmarks(), "edition": self._edition}
        reply = remote.ask("watch", card=self._card, timeout_s=_PATIENCE_SECONDS, **known)
        result = reply.result
        earlier, self._snapshot = self._snapshot, Snapshot(result["header"], dict(reply.arrays))
        self._snapshot.complete(earlier)
        self._edition, self._controls = result["edition"], result["controls"] or self._controls
        return Reading(
            result["edition"][0],
            self._controls,
            {name: Report(**report) for name, report in result["status"].items()},
            Summary(**result["summary"]),
            self._snapshot,
            *self._pace(result["clocks"], result["is_glimpse"]),
        )

    def _pace(self, clocks: list[float], is_glimpse: bool) -> tuple[float | None, float]:
        """The cores in use, and a pause beside which an answer is a small share of their work."""
        earlier, self._clocks = self._clocks, clocks
        shortest = _PAUSE_AFTER_GLIMPSE if is_glimpse else _SHORTEST_PAUSE
        if not earlier:
            return None, shortest
        wall, cpu, answering = (now - then for now, then in zip(clocks, earlier, strict=True))
        affordable = wall * answering / (cpu * _SHARE_OF_CPU) if cpu else _LONGEST_PAUSE
        return cpu / wall, min(max(shortest, affordable), _LONGEST_PAUSE)
