"""What a run does while nothing moves."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from kafflow.errors import KafflowError
from kafflow.graph.edges.pumps import SourcePump
from kafflow.graph.rhythm import Rhythm
from kafflow.graph.running.network import Network

_NAP_SECONDS, _SHORT_NAP_SECONDS = 0.05, 0.005


class Waiting:
    """Waits for pipes and links. `attempt` calls a block's function, and names it if that fails.

    `was_woken` tells whether a link ended the last wait, and `again` waits for the same links.
    """

    def __init__(self, network: Network, attempt: Callable[..., Any]) -> None:
        self._network, self._attempt, pumps = network, attempt, network.pumps.items()
        self._sources = {name: pump for name, pump in pumps if isinstance(pump, SourcePump)}
        self._links = [pump for _, pump in pumps if pump.is_link]
        self._senders = {name: pump for name, pump in pumps if pump.is_link and pump.tray}
        self.again: Callable[[], bool] = bool
        self.was_woken = False
        self._reliefs = Rhythm(0.5, 0.5, share=1)
        if self._links:
            from kafflow.net.endpoints import wait_for

            self._wait_for = wait_for

    @property
    def is_sending(self) -> bool:
        """Whether some rows wait for room in a link."""
        return any(not pump.tray.ring.empty for pump in self._senders.values())

    def wait(self) -> bool:
        """Remove what holds the run up, or wait a moment. Returns False if it is stuck for good."""
        if not self._links:
            return self._network.relieve() or self._wait_for_pipes(_NAP_SECONDS)
        pause, endpoints, held_up = _NAP_SECONDS, list[Any](), False
        for pump in self._links:
            pause, held_up = min(pause, pump.pause()), held_up or pump.held_up
            endpoints += pump.endpoints
        if not (self._sources and self._attend_to_pipes(pause, held_up)):
            for name, pump in self._senders.items():
                self._attempt(name, pump.insist)
            self.again = partial(self._wait_for, endpoints, pause)
            self.was_woken = self.again()
            if not self.was_woken:
                self._relieve(held_up)
        return True

    def _attend_to_pipes(self, seconds: float, held_up: bool) -> bool:
        """Spool from the pipes that need it, and wait for those that are idle. Says if any did."""
        sources = self._sources.items() if held_up else ()
        spooling = [self._attempt(name, pump.spool) for name, pump in sources]
        # A pipe cannot be watched together with a socket, so then each has short turns.
        is_receiving = len(self._links) > len(self._senders)
        if waited := self._wait_for_pipes(_SHORT_NAP_SECONDS if is_receiving else seconds):
            self._relieve(held_up)
        return waited or any(spooling)

    def _wait_for_pipes(self, seconds: float) -> bool:
        idle = {name: pump for name, pump in self._sources.items() if pump.idle}
        for name, pump in idle.items():
            self._attempt(name, pump.edge.wait, seconds / len(idle))
        return bool(idle)

    def _relieve(self, held_up: bool) -> None:
        """Another process may be only slow, so rings grow slowly, and their limit is no error."""
        if held_up or any(pump.pause() < math.inf for pump in self._senders.values()):
            return
        if self._reliefs.due or not self.is_sending:
            with self._reliefs.beat(), suppress(KafflowError):
                self._network.relieve()
