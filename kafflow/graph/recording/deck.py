"""Has the schedule run some tapes after each of its passes."""

import threading
from collections.abc import Sequence

from kafflow.graph.recording.tapes import Tape
from kafflow.graph.running.schedule import ENDLESS, Schedule
from kafflow.native import Struct, StructList, compiled, inlined
from kafflow.native.calls import Entry

_STEP_GROWTH = 1.03
_attaching = threading.Lock()


class Reel(Struct):
    """The tapes for one layout of a graph. It starts `running` when the schedule is next driven."""

    tapes: StructList[Entry]
    running: bool
    step: float

    def __init__(self, tapes: Sequence[Tape], step: float) -> None:
        self.tapes = StructList((Entry(tape.record).link() for tape in tapes), Entry(self.record))
        self.step = step

    @inlined
    def record(self, after_pass: int) -> None:
        """Run every tape."""
        for tape in self.tapes:
            tape.call(after_pass)
        if after_pass:
            self.step = min(self.step * _STEP_GROWTH, ENDLESS)


class Deck(Struct):
    """Runs a recorder's reel, and then the deck that joined the schedule before it.

    Python changes one word at a time, and frees nothing that the schedule may be running: a deck
    stays for as long as its schedule, and a reel until the one after the next is loaded.
    """

    reel: Reel
    earlier: Entry
    on: bool

    def __init__(self, schedule: Schedule, reel: Reel) -> None:
        self.schedule, self.reel = schedule, reel
        with _attaching:
            self.earlier = schedule.watcher
            schedule.watcher = Entry(self.watch).link()

    def load(self, reel: Reel) -> None:
        """Run another reel from now on."""
        self._retired, self.reel = self.reel, reel

    def switch(self, on: bool) -> None:
        """Start or stop, as the schedule is next driven."""
        with _attaching:
            self.schedule.watchers += on - self.on
            self.on = on

    @compiled
    def watch(self, after_pass: int) -> int:
        """The schedule's `watcher`."""
        reel, most = self.reel, ENDLESS
        if not after_pass:
            reel.running = self.on
        if reel.running:
            reel.record(after_pass)
            most = int(reel.step)
        return min(most, self.earlier.call(after_pass)[0])
