"""Makes a run's work safe: acknowledges what links have brought, and writes checkpoints."""

from collections.abc import Callable
from typing import Any

from kafflow.errors import UsageError
from kafflow.graph.edges.pumps import SinkPump
from kafflow.graph.rhythm import Rhythm
from kafflow.graph.running.network import Network
from kafflow.graph.saving.relays import Relays
from kafflow.graph.saving.state_folder import StateFolder, first_output


class Keeper:
    """An acknowledgement waits only for the journal and the outputs, never for a checkpoint.

    `attempt` calls a block's function, and names the block if that fails. `drain` takes the rows
    that are in the graph on to its sinks, and says whether it got them all there.
    """

    def __init__(
        self, network: Network, attempt: Callable[..., Any], drain: Callable[[], bool]
    ) -> None:
        self._attempt, self._drain, self._withheld = attempt, drain, list[str]()
        self._answers = Rhythm(0, 0, share=0.25)
        self.rhythm = Rhythm(0.25, 5, share=0.05)
        self._saved_at: list[int] = []
        self.folder: StateFolder | None = None
        self.take_up(network)

    def take_up(self, network: Network) -> None:
        """Look after this layout of the graph from now on."""
        self._network = network
        pumps = network.pumps.items()
        self._receiving = {name: pump for name, pump in pumps if pump.is_link and pump.feed}
        sinks = {name: pump for name, pump in pumps if isinstance(pump, SinkPump)}
        self._unresumable = {name: why for name in sinks if (why := sinks[name].edge.unresumable)}
        self._sinks = {name: sinks[name] for name in sinks if name not in self._unresumable}
        self._relays = Relays(network)

    @property
    def has_work(self) -> bool:
        """Whether there is any reason to call `tend`."""
        return bool(self.folder or self._receiving)

    def keep_in(self, folder: StateFolder) -> list[str]:
        """Carry on from a folder's state, and save there from now on. Returns what to tell."""
        for name, why in self._unresumable.items():
            if self._receiving or not self._network.repeatable:
                raise UsageError(f"block {name!r}: {why}, so its state cannot be kept")
            return [f"{name}: {why}, so no state is kept, and a rerun starts again"]
        notes = folder.resume(self._network)
        # Journals must keep their names through a reload, which leaves only the sources for sure.
        pumps = self._network.pumps
        for index, name in enumerate(sorted(pumps, key=lambda n: (bool(pumps[n].tray), n))):
            self._attempt(name, pumps[name].keep_in, folder.path, f"journal-{index}")
        self.folder = folder
        return notes

    def check(self) -> None:
        """Refuse a run that could lose what it acknowledges."""
        if not self.folder:
            self._relays.check_without_state()

    def start(self) -> None:
        """Prepare the links and the state of a run that is about to start, or has been reloaded."""
        self._relays.configure_senders(has_state=self.folder is not None)
        if self.folder:
            self.folder.forget_closed_sizes()

    def check_successor(self, network: Network) -> None:
        """Refuse another layout if it could not be looked after as this one is."""
        successor = Keeper(network, self._attempt, self._drain)
        if not self.folder:
            successor.check()
            return
        for name, why in successor._unresumable.items():
            raise UsageError(f"block {name!r}: {why}, so its state cannot be kept")
        if self.folder.beside and self.folder.beside != first_output(network.stages):
            raise UsageError(
                f"the state lies beside {self.folder.beside}, which must stay the first output"
            )

    def tend(self, idle: bool) -> bool:
        """Do what is due. Returns whether that lets the run go further."""
        for pump in self._receiving.values():
            if pump.owes and (idle or self._answers.due):
                self.answer()
                break
        if not self.folder:
            if self._withheld and any(map(self._relays.have_passed_on, self._withheld)):
                self.answer(everyone=True)
            return False
        if any(pump.awaits_checkpoint for pump in self._network.pumps.values()):
            self._drain()
            self.save()
            return True
        if self.rhythm.due and self._places() != self._saved_at:
            self.save()
        return False

    def answer(self, everyone: bool = False) -> None:
        """Acknowledge what has been taken, once it is safe."""
        if not self._receiving:
            return
        is_drained = self._drain()
        final = is_drained and not self._unresumable
        with self._answers.beat():
            relaying = {} if self.folder else self._receiving
            # A journal or a sender can give the rows again. Otherwise only the outputs have them.
            is_only_copy = any(
                each.feed.ended or each.has_volatile_rows for each in relaying.values()
            )
            self._secure(durable_outputs=is_only_copy)
            for name, pump in relaying.items():
                is_unwritten = pump.has_volatile_rows and not is_drained
                pump.withhold_acks(is_unwritten or self._relays.could_lose_rows(name))
            self._withheld = [name for name in relaying if not self._relays.have_passed_on(name)]
            for name, pump in self._receiving.items():
                self._attempt(name, pump.confirm, everyone, final, name not in self._withheld)

    def _secure(self, durable_outputs: bool) -> None:
        for name, pump in self._network.pumps.items():
            self._attempt(name, pump.secure)
        for name, sink in self._sinks.items():
            self._attempt(name, sink.flush, durable_outputs)

    def _places(self) -> list[int]:
        trays = (pump.tray.ring.first for pump in self._network.pumps.values() if pump.tray)
        return [*(node.position for node in self._network.nodes), *trays]

    def flush_outputs(self) -> None:
        """Put every row that the sinks have taken in their files."""
        for name, sink in self._sinks.items():
            if not sink.is_link:
                self._attempt(name, sink.flush, True)

    def save(self) -> None:
        """Write a checkpoint, if there is a folder, and a later run could use one."""
        if not self.folder:
            return
        pumps = self._network.pumps
        with self.rhythm.beat():
            if savable := all(pump.savable for pump in pumps.values()):
                self._secure(durable_outputs=True)
                self.folder.save(*self.folder.capture(self._network))
            for name, pump in pumps.items():
                self._attempt(name, pump.saved, savable)
        self._saved_at = self._places()
