"""Links whose rows go on over other links. With no state, they are safe only at the far end."""

from collections.abc import Iterator
from functools import partial

from kafflow.errors import UsageError
from kafflow.graph.edges.pump import Pump
from kafflow.graph.planning.plan import upstream
from kafflow.graph.running.network import Network


class Relays:
    """Tells, of each reliable receiver, whether the reliable senders that it feeds are through.

    A loop of links must not wait for itself. So a sender that joins a link with anything else is
    waited for only until its rows, and not its end, are acknowledged.
    """

    def __init__(self, network: Network) -> None:
        stages = network.stages
        self._pumps = pumps = network.pumps
        self._is_repeatable = network.repeatable
        reliable = [name for name in pumps if pumps[name].is_reliable]
        self._origins: dict[str, set[str]] = {}
        for sender in (name for name in reliable if pumps[name].tray):
            before = upstream(stages, [sender])
            self._origins[sender] = {name for name in before if not stages[name].sources}

    def check_without_state(self) -> None:
        """A broker's rows, or several senders', would not come again as they did."""
        for sender, origins in self._origins.items():
            for name in sorted(origins & self._pumps.keys()):
                if self._pumps[name].needs_state:
                    raise UsageError(
                        f"block {name!r} would acknowledge rows that cannot be had again while"
                        f" they are only in the memory of block {sender!r}; give --state"
                    )

    def _find_guarded_senders(self, receiver: str) -> Iterator[tuple[Pump, bool]]:
        """Yield the senders that must deliver the rows of `receiver` before it acknowledges them.

        Those are rows that cannot be sent again. Each sender comes with whether `receiver` is its
        only origin. Every loop of links has a sender with several origins, which does not pass the
        requirement on, so that the loop cannot wait for itself.
        """
        pump = self._pumps[receiver]
        for sender, origins in self._origins.items():
            if origins == {receiver} and pump.has_volatile_rows:
                yield self._pumps[sender], True
            elif receiver in origins and self._is_repeatable and pump.has_unrepeatable_sender:
                yield self._pumps[sender], False

    def configure_senders(self, has_state: bool) -> None:
        """Have the senders tell the next receivers which rows cannot be sent again."""
        for sender, origins in self._origins.items():
            for name in origins & self._pumps.keys():
                if not self._pumps[name].is_link:
                    continue
                if has_state:
                    # The journal keeps a row only until the next receiver has acknowledged it.
                    self._pumps[sender].mark_volatile()
                else:
                    self._pumps[name].on_volatile_rows = partial(self._guard_senders, name)

    def _guard_senders(self, receiver: str) -> None:
        for sender, is_only_origin in self._find_guarded_senders(receiver):
            sender.request_prompt_acks()
            if is_only_origin:
                sender.mark_volatile()

    def could_lose_rows(self, receiver: str) -> bool:
        """Return whether a kill would lose rows of `receiver` that cannot be sent again."""
        return any(each.has_undelivered_rows for each, _ in self._find_guarded_senders(receiver))

    def have_passed_on(self, receiver: str) -> bool:
        """Whether all that came of a receiver's stream is with the next receivers."""
        return all(
            self._pumps[sender].settled if len(origins) == 1 else self._pumps[sender].is_emptied
            for sender, origins in self._origins.items()
            if receiver in origins
        )
