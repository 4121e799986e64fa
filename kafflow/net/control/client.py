"""Steers a graph that runs in another process."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import zmq

from kafflow.errors import BusyError, GoneError, UsageError, suggestion
from kafflow.net.control import messages
from kafflow.net.control.cards import Card, private_folder, running
from kafflow.net.control.messages import Reply, blocks_named

__all__ = ["BusyError", "GoneError", "Remote"]

_USUAL_SECONDS, _COMPILING_SECONDS = 30, 900
_GLANCE_MS = 100


def _listing(runs: Iterable[Sequence[Card]]) -> str:
    lines = (f"  {card.pid:>7}  {card.name}  {card.command}" for card, *_ in runs)
    return "".join(f"\n{line if line.isprintable() else ascii(line)[1:-1]}" for line in lines)


def _find(which: str | int | None) -> list[Card]:
    runs: dict[tuple[int, str], list[Card]] = {}
    for card in running():
        runs.setdefault((card.pid, card.identity if card.node is None else ""), []).append(card)
    if not runs:
        raise GoneError(f"no graph of yours is running (none listens in {private_folder()})")
    named = [
        cards
        for cards in runs.values()
        if which is None or str(which) in (str(cards[0].pid), cards[0].name)
    ]
    if not named:
        raise GoneError(f"no graph {which!r} is running, but these are:{_listing(runs.values())}")
    if len(named) > 1:
        raise UsageError(
            f"several graphs are running; choose one by its number or name:{_listing(named)}"
        )
    return named[0]


class Remote:
    """A running graph of this user: the only one, or that with a name or a process's number.

    Its methods are those of `Graph`. The nodes that one `kafflow run` has started count as one
    graph, with one of the `cards` each. Use it from one thread at a time.
    """

    def __init__(self, which: str | int | None = None) -> None:
        self.cards = _find(which)
        self._sockets: dict[Card, zmq.Socket[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the connections. The graph goes on."""
        while self._sockets:
            self._sockets.popitem()[1].close()

    def ask(
        self,
        verb: str,
        /,
        *,
        timeout_s: float = _USUAL_SECONDS,
        card: Card | None = None,
        **arguments: Any,
    ) -> Reply:
        """Send any request, by default to the first card.

        A graph that gets to it after half of the time leaves it undone.
        """
        card, started = card or self.cards[0], time.monotonic()
        request = messages.pack_request(verb, arguments, time.time() + timeout_s / 2)
        socket = self._sockets.pop(card, None) or self._connect(card)
        try:
            socket.send(request)
            while not socket.poll(_GLANCE_MS):
                if not card.is_alive() and not socket.poll(_GLANCE_MS):
                    raise GoneError(f"the graph {card.name!r} has ended")
                if time.monotonic() - started > timeout_s:
                    raise BusyError(f"the graph {card.name!r} has not answered in {timeout_s:g} s")
            frames = socket.recv_multipart()
        except BaseException:
            socket.close()
            raise
        self._sockets[card] = socket
        return messages.unpack_reply(frames)

    @staticmethod
    def _connect(card: Card) -> zmq.Socket[bytes]:
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.REQ)
        socket.linger = 0
        socket.connect(f"ipc://{card.socket}")
        return socket

    def describe(self) -> dict[str, Any]:
        """See `Graph.describe`."""
        whole, *others = (self.ask("describe", card=card).result for card in self.cards)
        for part in others:
            whole["revision"] += part["revision"]
            whole["live"] |= part["live"]
            whole["blocks"] |= part["blocks"]
            whole["status"] |= part["status"]
        return whole

    def set(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """See `Graph.set`."""
        homes = self._homes(name.partition(".")[0] for name in values)
        shares = {
            card: {"values": {n: v for n, v in values.items() if n.partition(".")[0] in blocks}}
            for card, blocks in homes.items()
        }
        parts = self._all_or_none("set", shares)
        return {name: value for part in parts for name, value in part["values"].items()}

    def freeze(self, *blocks: str) -> list[str]:
        """See `Graph.freeze`."""
        return self._on_blocks("freeze", blocks)

    def thaw(self, *blocks: str) -> list[str]:
        """See `Graph.thaw`."""
        return self._on_blocks("thaw", blocks)

    def reset(self, block: str, *others: str) -> list[str]:
        """See `Graph.reset`. Only blocks that are named can be reset while a graph runs."""
        return self._on_blocks("reset", (block, *others))

    def save_filter(self, block: str, path: str | os.PathLike[str] | None = None) -> str:
        """See `Graph.save_filter`. A relative path starts from this process's folder."""
        (card,), whole = self._homes([block]), path and os.path.abspath(path)
        return str(self.ask("save_filter", card=card, block=block, path=whole).result["path"])

    def checkpoint(self) -> list[str]:
        """Have the graph write its state to its `--state` folder now. Returns the folders."""
        return [self.ask("checkpoint", card=card).result["path"] for card in self.cards]

    def reload(self) -> list[str]:
        """See `Graph.reload`. The graph reads its own file again."""
        shares = {card: {"timeout_s": _COMPILING_SECONDS} for card in self.cards}
        return [line for part in self._all_or_none("reload", shares) for line in part["news"]]

    def _on_blocks(self, verb: str, blocks: Sequence[str]) -> list[str]:
        if len(self.cards) > 1:
            able = [
                name
                for name, block in self.describe()["blocks"].items()
                if (block["can_reset"] if verb == "reset" else block["frozen"] is not None)
            ]
            named = (each for name in blocks for each in blocks_named(name, able) or [name])
            blocks = list(named) or able
        shares = {card: {"blocks": names} for card, names in self._homes(blocks).items()}
        return [name for part in self._all_or_none(verb, shares) for name in part["blocks"]]

    def _homes(self, blocks: Iterable[str]) -> dict[Card, list[str]]:
        """The blocks that each process has."""
        if not (names := list(blocks)) or len(self.cards) == 1:
            return {self.cards[0]: names}
        described = {card: self.ask("describe", card=card).result["blocks"] for card in self.cards}
        home = {name: card for card, found in described.items() for name in found}
        homes: dict[Card, list[str]] = {}
        for name in names:
            if name not in home:
                raise UsageError(f"there is no block {name!r}{suggestion(name, home)}")
            homes.setdefault(home[name], []).append(name)
        return homes

    def _all_or_none(
        self, verb: str, shares: Mapping[Card, Mapping[str, Any]]
    ) -> list[dict[str, Any]]:
        """If several processes are to change, each must first say that it would."""
        for card, arguments in shares.items() if len(shares) > 1 else ():
            self.ask(verb, card=card, check=True, **arguments)
        return [self.ask(verb, card=card, **arguments).result for card, arguments in shares.items()]
