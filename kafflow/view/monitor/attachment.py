"""A monitor's hold on a graph, which lasts through restarts."""

import os
import time
from contextlib import suppress

from kafflow.errors import GoneError
from kafflow.net.control.cards import Card, running
from kafflow.net.control.client import Remote
from kafflow.view.monitor.readings import Reader, Reading

_SECONDS_BETWEEN_ROLL_CALLS = 5


def _run_of(card: Card) -> str:
    return card.identity if card.node is None else str(card.pid)


class Attachment:
    """Follows one graph, and after its end the next to start under its name."""

    def __init__(self, which: str | None) -> None:
        self.remote, self.restarts = Remote(which), 0
        self._heard = self._roll_called = time.time()
        self._readers: dict[Card, Reader] = {}

    @property
    def card(self) -> Card:
        """What the graph says of itself."""
        return self.remote.cards[0]

    def close(self) -> None:
        """Let go of the graph."""
        self.remote.close()

    def read(self) -> Reading:
        """Ask every process of the graph. It raises `GoneError` while none is left."""
        # The nodes of a run start and end one by one.
        if self.card.node and time.time() - self._roll_called > _SECONDS_BETWEEN_ROLL_CALLS:
            self._find_again()
        try:
            return self._read()
        except GoneError:
            self._find_again()
            return self._read()

    def _find_again(self) -> None:
        self._roll_called, cards, run = time.time(), running(), _run_of(self.card)
        found = [card for card in cards if _run_of(card) == run] or [*filter(self._is_heir, cards)]
        if not found:
            raise GoneError(f"the graph {self.card.name!r} has ended")
        if found != self.remote.cards:
            earlier, self.remote = self.remote, Remote(found[0].pid)
            earlier.close()
            self.restarts += _run_of(self.card) != run

    def _is_heir(self, card: Card) -> bool:
        """A namesake that was running beside the graph is another graph."""
        with suppress(FileNotFoundError):
            return card.name == self.card.name and os.stat(card.socket).st_mtime >= self._heard
        return False

    def _read(self) -> Reading:
        asked, cards = time.time(), self.remote.cards
        self._readers = {card: self._readers.get(card) or Reader(card) for card in cards}
        parts = [reader.read(self.remote) for reader in self._readers.values()]
        self._heard = asked
        return Reading.joined(parts)
