"""Takes a listener's messages into the graph, and tells it when they are safe."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from kafflow.graph.edges.journal import Entry
from kafflow.graph.edges.pipes import MOST_SPOOL_BYTES, AcknowledgingPump
from kafflow.native import Array

if TYPE_CHECKING:
    from kafflow.blocks.parts.listening import Listener


class ListeningPump(AcknowledgingPump):
    """Messages are safe once they are in the journal; with none, once the outputs have them."""

    edge: Listener
    repeatable = False
    _is_open = False

    def __init__(self, edge: Listener, buffer: int) -> None:
        super().__init__(edge, buffer)
        self.is_link = self.needs_state = edge.acknowledges

    def keep_in(self, folder: Path, name: str) -> None:
        """Open the journal. The keys of the rows that wait in it have been admitted."""
        super().keep_in(folder, name)
        self.edge.rejects.state_directory = folder
        if self.journal and (key_limits := self.edge.key_limits):
            key_limits.add_known_keys(self.feed.waiting())
            for entry in self.journal.recover(self._given):
                key_limits.add_known_keys(entry.arrays)

    def _recover(self, entry: Entry) -> None:
        self.edge.recall(entry.trace)

    def open(self) -> None:
        """Start to receive, unless it has."""
        if not self._is_open:
            self._is_open = True
            self.edge.open(kept=self.journal is not None)

    def serve(self) -> bool:
        """Give the feed what the journal holds, and then what has come."""
        self.idle = False
        if self.feed.node.finished:
            return False
        if not self.feed.hungry:
            return self.feed.refill()
        if self._replay():
            return True
        self.idle = not self.edge.inbox
        if self.journal:
            self._record()
        elif arrays := self.edge.take()[0]:
            self.feed.give(arrays)
        if self.feed.eager:
            # In a live graph the rows cannot be followed to the outputs.
            self.edge.acknowledge()
        return not self.idle

    def _record(self) -> None:
        arrays, trace = self.edge.take()
        if self.journal and (arrays or trace):
            self.journal.append(arrays, trace)
            self.journal.sync()
        self.edge.acknowledge()

    def spool(self) -> bool:
        """Journal what comes while the graph is held up, up to a limit."""
        if not self.journal or self.journal.end - self._given >= MOST_SPOOL_BYTES:
            return False
        self.idle = not self.edge.inbox
        self._record()
        return True

    @property
    def owes(self) -> bool:
        """Whether a sender waits for an acknowledgement."""
        return self.edge.owes

    def confirm(self, everyone: bool, final: bool, passed_on: bool) -> None:
        """Acknowledge, once all that was taken is in the outputs."""
        if final and self.feed.empty:
            self.edge.acknowledge()

    def snapshot(self) -> dict[str, Array]:
        """The journal's place, and what the listener remembers."""
        return super().snapshot() | self.edge.snapshot()

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Carry on from a snapshot."""
        super().restore(saved)
        self.edge.restore(saved)

    def close(self, failed: bool) -> None:
        """Receive no more."""
        try:
            if self._is_open:
                self._is_open = False
                self.edge.close()
                # What came after the last checkpoint waits in the journal for the next run.
                while self.journal and self.edge.inbox and not failed:
                    self._record()
        finally:
            super().close(failed)
