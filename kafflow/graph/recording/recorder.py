"""Records the pictures of a graph's blocks."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from kafflow.errors import UsageError
from kafflow.graph import pictures
from kafflow.graph.block import Block, Transform
from kafflow.graph.planning.plan import Stage, is_live
from kafflow.graph.recording.bins import Bins
from kafflow.graph.recording.deck import Deck, Reel
from kafflow.graph.recording.excerpts import Excerpts
from kafflow.graph.recording.lanes import Lanes
from kafflow.graph.recording.readings import Readings
from kafflow.graph.recording.recording import Recording
from kafflow.graph.recording.snapshot import Bookmark, Snapshot
from kafflow.graph.recording.tapes import Spacing, Tap, Tape
from kafflow.graph.running.execution import Execution
from kafflow.graph.running.schedule import ENDLESS, Node, Ring, Schedule
from kafflow.graph.running.transfer import OutTray
from kafflow.native import Window
from kafflow.native.gauges import Gauge, word_of

MOST_PICTURES = 400
_MOST_STAND_INS = 4
_FIRST_STEP = 16.0


class Recorder:
    """Keeps the whole run or its last seconds, more coarsely as it grows. See `Graph.record`.

    It changes no result. All its methods may be called from any thread while the graph runs.
    """

    def __init__(self, execution: Execution, recent_s: float | None) -> None:
        if recent_s is not None and not 0 < recent_s < math.inf:
            raise UsageError(f"recent_s must be above 0, got {recent_s!r}")
        self._recent_s, self._execution, self._network = recent_s, execution, execution.network
        self._recordings = list(self._plan(execution))
        self._carried_seconds: dict[str, float] = {}
        self._deck = Deck(execution.network.schedule, self._reel(self._recordings, fresh=True))
        self._ask_for_times()

    def _ask_for_times(self) -> None:
        """A whole run may have too few turns for a sample of them to do."""
        if self._recent_s is None:
            self._execution.turns_per_timing = 1

    def follow(self, execution: Execution, carry_on: bool = False) -> None:
        """Record another life or layout of the graph. To `carry_on` keeps what both can show."""
        recordings = list(self._plan(execution))
        tapes = {name: tape for each in recordings for name, tape in each.tapes().items()}
        for earlier in self._recordings if carry_on else ():
            for name, tape in earlier.tapes().items():
                if name in tapes:
                    tapes[name].carry_on(tape)
        before, now = self._network.seconds_by_block(), execution.network.seconds_by_block()
        self._carried_seconds = {
            name: self._carried_seconds.get(name, 0) + before[name] - now[name]
            for name in (execution.stages if carry_on else ())
        }
        self._execution, self._network, self._recordings = execution, execution.network, recordings
        self._ask_for_times()
        reel, on = self._reel(recordings, fresh=not carry_on), self._deck.on
        if self._deck.schedule is execution.network.schedule:
            self._deck.load(reel)
        else:
            self._deck = Deck(execution.network.schedule, reel)
            self._deck.switch(on)

    def attach(self) -> None:
        """Start recording. If the graph has run since `detach`, what came before is forgotten."""
        self._deck.switch(on=True)

    def detach(self) -> None:
        """Stop recording. What has been recorded stays."""
        self._deck.switch(on=False)

    def _reel(self, recordings: Sequence[Recording], fresh: bool) -> Reel:
        """A state is read between steps, so short ones at first show how it starts to learn.

        They change no block's result, but a caller's own function might notice them.
        """
        stages = self._execution.stages
        calls_python = any(isinstance(stage.state, Transform) for stage in stages.values())
        has_trend = any(isinstance(each.picture, pictures.Trend) for each in recordings)
        is_slowed = fresh and has_trend and not calls_python and not is_live(stages)
        tapes = list(dict.fromkeys(lane.tape for each in recordings for lane in each.lanes))
        return Reel(tapes, _FIRST_STEP if is_slowed else ENDLESS)

    def _plan(self, execution: Execution) -> Iterator[Recording]:
        stages = execution.stages.values()
        declared = [
            (stage, picture)
            for stage in stages
            for picture in (stage.member.block or Block()).pictures(stage.ports, stage.state)
        ]
        self._stands_in = not declared
        declared = declared or [(stage, each) for stage in stages for each in _stand_ins(stage)]
        makers = {s.member.name: Lanes(s, execution.network, self._recent_s) for s in stages}
        for stage, picture in declared[:MOST_PICTURES]:
            maker = makers[stage.member.name]
            try:
                lanes = list(maker.of(picture))
            except UsageError as error:
                raise execution.named(error, stage.member.name) from None
            if isinstance(picture, pictures.Curve) or any(lane.role == "line" for lane in lanes):
                yield Recording(stage.member.name, picture, lanes, maker.streams)

    def _seconds(self) -> dict[str, float]:
        parts = self._network.seconds_by_block(), self._execution.in_python, self._carried_seconds
        return {name: sum(part.get(name, 0) for part in parts) for name in self._execution.stages}

    def snapshot(self, known: Mapping[str, Bookmark] | None = None) -> Snapshot:
        """Copies of all that it holds; or, given an earlier one's `bookmarks`, of what is new."""
        parts = [each.read(known or {}) for each in self._recordings]
        header = {
            "pictures": [picture for part in parts for picture in part.header["pictures"]],
            "omitted": {name: n for part in parts for name, n in part.header["omitted"].items()},
            "seconds": self._seconds(),
            "is_rerun": self._execution.is_rerun,
            "stands_in": self._stands_in,
        }
        return Snapshot(
            header, {name: rows for part in parts for name, rows in part.arrays.items()}
        )


def _stand_ins(stage: Stage) -> Iterator[pictures.Picture]:
    """For a graph in which no block has a picture: what reaches its ends."""
    numbers = [(port, each) for port, each in stage.ports.inputs.items() if not each.is_text]
    for port, stream in [] if stage.ports.wanted else numbers[:_MOST_STAND_INS]:
        source = ".".join(stage.sources[port]).removesuffix(".output")
        if stream.dtype.kind == "c":
            yield pictures.Spectrum(f"Spectrum of {source}", {source: port})
        else:
            yield pictures.Series(source, {source: port}, wide=True)


def compile_recorder() -> None:
    """Compile every kind of tape, which are the same for all graphs."""
    spacing, tapes = Spacing(1, 1, 1), list[Tape]()
    for dtype in np.dtype(np.float32), np.dtype(np.float64):
        ring = Ring(Window(1, dtype), 1)
        tap = Tap(ring, word_of(ring, "written"), 1, dtype)
        tapes += Bins(tap, spacing, range(1)), Excerpts(tap, spacing, 1)
    tapes.append(Readings(Gauge.total(), tap.position, spacing))
    Deck(Schedule([Node(OutTray({}), [], [])], 1), Reel(tapes, ENDLESS))
