"""The graph's side of a monitor. It records only for as long as somebody keeps asking."""

import threading
import time
from typing import TYPE_CHECKING, Any

from kafflow.graph.recording.snapshot import Bookmark, Snapshot
from kafflow.net.control.messages import Reply

if TYPE_CHECKING:
    from kafflow.graph.graph import Graph
    from kafflow.graph.recording.recorder import Recorder

RECENT_SECONDS = 20
LEASE_SECONDS = 5
_MOST_GLIMPSE_SECONDS = 0.1


class _Speedometer:
    """Finds how long a graph takes to fill its pictures, from one snapshot to the next."""

    def __init__(self) -> None:
        self._time, self._ends, self._spans = 0.0, dict[str, int](), dict[str, int]()

    def seconds_to_fill(self, snapshot: Snapshot) -> float | None:
        """None unless every picture has been filled again, many times over."""
        now, shares = time.monotonic(), []
        lanes = {lane["array"]: lane for lane in snapshot.recorded_lanes()}
        for name, lane in lanes.items():
            span = self._spans[name] = max(self._spans.get(name, 1), lane["end"] - lane["start"])
            shares.append(span / max(lane["end"] - self._ends.get(name, lane["end"]), 1))
        share, elapsed = max(shares, default=1), now - self._time
        self._time, self._ends = now, {name: lane["end"] for name, lane in lanes.items()}
        is_fast = share < 1 / 4 and share * elapsed < _MOST_GLIMPSE_SECONDS
        return share * elapsed if is_fast else None


class Feed:
    """Answers `watch`. A graph that outruns its pictures is recorded only just before an answer."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._lock = graph, threading.Lock()
        self._speedometer = _Speedometer()
        self._glimpse_s: float | None = None
        self._lease_end: float | None = None

    def watch(
        self, known: dict[str, Bookmark] | None = None, edition: list[int] | None = None
    ) -> Reply:
        """The recent past, the summary and the status, less what the monitor has already.

        That is what the `known` bookmarks cover, and the `controls` if its `edition` is current.
        `clocks` has the time, the CPU time of the process, and that of its answers to requests.
        """
        # The lease runs from the answer, which may wait long for a graph that is compiling.
        with self._lock:
            recorder = self._graph.record(RECENT_SECONDS)
            try:
                return self._answer(recorder, known, edition)
            finally:
                if self._lease_end is None:
                    threading.Thread(target=self._expire, args=[recorder], daemon=True).start()
                self._lease_end = time.monotonic() + LEASE_SECONDS

    def _answer(
        self, recorder: Recorder, known: dict[str, Bookmark] | None, edition: list[int] | None
    ) -> Reply:
        if self._glimpse_s:
            # Recording starts with the next turn.
            with self._graph.paused():
                pass
            time.sleep(self._glimpse_s)
        with self._graph.steering() as steering:
            snapshot = recorder.snapshot(known)
            result: dict[str, Any] = {
                "header": snapshot.header,
                "summary": vars(self._graph.summary()),
                "status": {name: vars(report) for name, report in self._graph.status().items()},
                "edition": steering.edition,
                "controls": None if edition == steering.edition else steering.controls(),
            }
            self._glimpse_s = self._speedometer.seconds_to_fill(snapshot)
            if self._glimpse_s:
                recorder.detach()
        clocks = time.monotonic(), time.process_time(), time.thread_time()
        result |= {"clocks": clocks, "is_glimpse": bool(self._glimpse_s)}
        return Reply(result, snapshot.arrays)

    def _expire(self, recorder: Recorder) -> None:
        while True:
            with self._lock:
                if (left := (self._lease_end or 0) - time.monotonic()) <= 0:
                    self._lease_end = None
                    return recorder.detach()
            time.sleep(left)
