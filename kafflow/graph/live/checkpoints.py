"""Checkpoints of a live graph, for which the audio does not wait."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, cast

import numpy as np

from kafflow.errors import BusyError, DeviceError
from kafflow.graph.block import State
from kafflow.graph.edges.pipes import JournalPump
from kafflow.graph.edges.pump import Pump
from kafflow.graph.edges.pumps import SinkPump, SourcePump
from kafflow.graph.live.mailbox import Mailbox
from kafflow.graph.live.workers import Crew
from kafflow.graph.rhythm import Rhythm
from kafflow.graph.running.network import Network
from kafflow.graph.running.schedule import Ring
from kafflow.graph.saving.checkpoint import Moment
from kafflow.graph.saving.state_folder import StateFolder
from kafflow.native import Array, Struct
from kafflow.native.patch import Patch, remembered_within

_PATIENCE_SECONDS = 1
_log = logging.getLogger(__name__)


def _reads_again(pump: Pump) -> bool:
    """Whether a later run can make the rows in its feed from the count of those taken."""
    return type(pump) is SourcePump


class _Still(Moment):
    """How a network stood when the callback last called `entry`.

    That copies what the blocks remember, but of streams only the counts. Their rows stay in the
    rings for a while, and are read from there.
    """

    def __init__(self, network: Network) -> None:
        self._patch, self._copies = Patch(), dict[Struct, Struct]()
        self._rings = [ring for node in network.nodes for ring in node.outputs]
        for node in network.nodes:
            self._follow(node, "position", "tail", "finished")
        for ring in self._rings:
            self._follow(ring, "written", "taken")
            self.of(ring).share(ring)
        for pump in network.pumps.values():
            for tray in filter(None, (pump.tray, pump.feed.tray if pump.feed else None)):
                self._follow(tray.ring, "first", "last")
        self._fields = {state: remembered_within(state) for state in network.states}
        for part, name in {each for fields in self._fields.values() for each in fields.values()}:
            self._follow(part, name)
        self.entry = self._patch.entry()

    def _follow(self, struct: Struct, *names: str) -> None:
        copy = self._copies.setdefault(struct, Struct.__new__(type(struct)))
        for name in names:
            if isinstance(value := getattr(struct, name), np.ndarray):
                setattr(copy, name, value.copy())
            self._patch.copy(copy, struct, name)

    def of[S: Struct](self, struct: S) -> S:
        return cast("S", self._copies[struct])

    def remembered(self, state: State) -> dict[str, Array]:
        fields = self._fields[state].items()
        return {path: np.asarray(getattr(self.of(part), name)) for path, (part, name) in fields}

    def waiting(self, pump: Pump) -> dict[str, Array]:
        if _reads_again(pump):
            return {port: rows[:0] for port, rows in pump.feed.tray.arrays.items()}
        return super().waiting(pump)

    def is_overrun(self, buffer: int) -> bool:
        """Whether some rows that were then on their way may have been written over since."""

        def first(ring: Ring) -> int:
            return int(ring.taken.min(initial=ring.written))

        held = (ring for ring in self._rings if first(self.of(ring)) < self.of(ring).written)
        return any(ring.written + buffer - ring.capacity > first(self.of(ring)) for ring in held)


class Checkpoints:
    """Saves one layout of a graph while its audio runs. `attempt` is as for a `Keeper`."""

    def __init__(
        self,
        network: Network,
        folder: StateFolder,
        rhythm: Rhythm,
        attempt: Callable[..., Any],
        crew: Crew,
        mailbox: Mailbox,
    ) -> None:
        self._network, self.folder, self._rhythm = network, folder, rhythm
        self._attempt, self._crew, self._mailbox = attempt, crew, mailbox
        self._still, self._has_missed = _Still(network), False
        pumps = network.pumps.items()
        self._sinks = {name: pump for name, pump in pumps if isinstance(pump, SinkPump)}
        self._journals = {n: p for n, p in pumps if isinstance(p, JournalPump) and p.journal}

    @property
    def is_due(self) -> bool:
        """Whether it is time for one, or a pipe waits for one before it ends."""
        return self._rhythm.due or any(pump.awaits_checkpoint for pump in self._journals.values())

    def try_to_write(self) -> None:
        """The audio matters more, and a silent device is for the watchdog to report."""
        with self._rhythm.beat(), suppress(DeviceError):
            try:
                self.write()
            except BusyError as error:
                if not self._has_missed:
                    _log.warning("%s; it will be tried again", error)
                self._has_missed = True
            else:
                self._has_missed = False

    def write(self) -> None:
        """Write one if a later run could use it, or raise a `BusyError`."""
        network = self._network
        with self._holding_edges():
            places = {name: pump.place for name, pump in self._journals.items()}
            if savable := all(pump.savable for pump in network.pumps.values()):
                self._mailbox.run(self._still.entry)
                content = self.folder.capture(network, self._still)
        if savable:
            if self._still.is_overrun(network.schedule.buffer):
                raise BusyError("the machine was too busy, so no state was saved")
            for name, sink in self._sinks.items():
                self._attempt(name, sink.commit, True)
            self.folder.save(*content)
        for name, pump in self._journals.items():
            # A journal that cannot be cut now is cut after a later checkpoint.
            with suppress(BusyError), self._holding(name):
                self._attempt(name, pump.saved_at, places[name], savable)

    @contextmanager
    def _holding_edges(self) -> Iterator[None]:
        """Have the edges stand still, with their outputs flushed and their journals on the disk."""
        pumps = self._network.pumps

        def urgency(name: str) -> tuple[bool, ...]:
            """Those for which the audio or a peer waits are held last, and never for the disk."""
            is_needed, is_link = not pumps[name].is_dead_end, pumps[name].is_link
            return is_needed or is_link, name not in self._journals, is_needed, is_link

        moving = (name for name in self._crew.workers if not _reads_again(pumps[name]))
        with ExitStack() as holding:
            for name in sorted(moving, key=urgency):
                holding.enter_context(self._holding(name))
                if name in self._sinks:
                    self._attempt(name, self._sinks[name].flush, False)
                elif name in self._journals:
                    self._attempt(name, self._journals[name].secure)
            yield

    def _holding(self, name: str) -> ExitStack:
        holding = ExitStack()
        try:
            holding.enter_context(self._crew.workers[name].baton.borrowed(_PATIENCE_SECONDS))
        except BusyError:
            raise BusyError(f"block {name!r} is held up, so no state was saved") from None
        return holding
