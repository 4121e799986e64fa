"""The pumps of links."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from kafflow.graph.edges.journal import Entry
from kafflow.graph.edges.pipes import AcknowledgingPump
from kafflow.graph.edges.pumps import SinkPump
from kafflow.native import Array
from kafflow.net.endpoints import Endpoint, wait_for
from kafflow.net.receiver import Delivery
from kafflow.net.wire import HEARTBEAT_SECONDS, MOST_NAME_BYTES

if TYPE_CHECKING:
    from kafflow.graph.edges.links import LinkSink, LinkSource

SENDER_TYPE = np.dtype(f"S{MOST_NAME_BYTES}")
# To wake for each frame of a crowd would cost more than the frames themselves.
_GATHERING_SECONDS = 0.02


class ReceivingPump(AcknowledgingPump):
    """Serves a receiver. Its journal has the rows, and what they did to the senders' accounts."""

    edge: LinkSource
    is_link = True

    def __init__(self, edge: LinkSource, buffer: int) -> None:
        super().__init__(edge, buffer)
        self._receiver, terms = edge.receiver, edge.receiver.terms
        self.endless = terms.senders is None
        self.is_reliable = not self._receiver.live
        self.needs_state = terms.senders != 1 and self.is_reliable
        self.repeatable = terms.senders == 1 and self.is_reliable

    @property
    def endpoints(self) -> Sequence[Endpoint]:  # type: ignore[override]
        receiver = self._receiver
        return receiver.endpoints if receiver.has_room and not receiver.is_crowded else ()

    def pause(self) -> float:
        return _GATHERING_SECONDS if self._receiver.is_crowded else math.inf

    def compile(self) -> None:
        self._receiver.ledger.compile()

    def starting(self) -> AbstractContextManager[None]:
        return self._receiver.starting()

    def keep_in(self, folder: Path, name: str) -> None:
        if not self._receiver.live:
            self._receiver.ledger.tracing = True
            super().keep_in(folder, name)

    def _recover(self, entry: Entry) -> None:
        self._receiver.ledger.recall(entry.trace)

    def open(self) -> None:
        if not self._receiver.endpoints:
            self._receiver.open()

    def serve(self) -> bool:
        receiver, feed = self._receiver, self.feed
        moved = receiver.attend()
        if feed.eager and receiver.owes:
            # In a live graph nobody else may touch the socket, and the rows cannot be followed.
            self.secure()
            receiver.confirm(feed.hungry)
        if self._is_unwanted():
            receiver.take()
            return moved
        if not feed.hungry:
            return feed.refill() or moved
        if self.journal and self._replay():
            return True
        if receiver.queue:
            deliveries = receiver.take()
            if self.on_volatile_rows and self.has_volatile_rows:
                self.on_volatile_rows()
            arrays = self._arrays(deliveries) if deliveries else {}
            if self.journal:
                self._record(arrays)
            if arrays:
                feed.give(arrays)
            return True
        if receiver.over and not feed.ended and feed.empty:
            feed.end()
            return True
        return moved

    @cached_property
    def can_follow(self) -> bool:  # type: ignore[override]
        ports = [*self.edge.columns, *self.feed.tray.arrays]
        return self._receiver.live and ports == ["output", "output"]

    def follow(self, wait: Callable[[], object]) -> bool:
        feed = self.feed
        if not (feed.hungry and (body := self._receiver.follow(wait))):
            return False
        if not feed.tray.pour(body):
            rows = feed.tray.arrays["output"]
            feed.give({"output": np.frombuffer(body, rows.dtype).reshape(-1, rows.shape[1])})
            return False
        return True

    def _is_unwanted(self) -> bool:
        """Whether the graph reads no more, as when a stream with no end of its own has served."""
        if (finished := self.feed.node.finished) and not self._receiver.over:
            self._receiver.decline()
        return finished

    @property
    def is_busy(self) -> bool:
        receiver = self._receiver
        return bool(receiver.queue) or self.is_behind or (receiver.over and not self.feed.ended)

    def _record(self, arrays: Mapping[str, Array]) -> None:
        if self.journal and (trace := self._receiver.ledger.trace()):
            caught_up = self._given == self.journal.end
            self.journal.append(arrays, trace)
            self._given = self.journal.end if caught_up else self._given

    def _arrays(self, deliveries: list[Delivery]) -> dict[str, Array]:
        columns = deliveries[0].columns
        if len(deliveries) > 1:
            pieces = zip(*(each.columns for each in deliveries), strict=True)
            columns = list(map(np.concatenate, pieces))
        arrays, wanted = dict(zip(self.edge.columns, columns, strict=True)), self.feed.tray.arrays
        if "sender" in wanted or "index" in wanted:
            senders, firsts, frames = zip(*deliveries, strict=True)
            counts = np.array([len(frame[0]) for frame in frames])
            names = np.array([name.encode() for name in senders], SENDER_TYPE)
            shifts = np.array(firsts) - (counts.cumsum() - counts)
            arrays["sender"] = names.repeat(counts)[:, np.newaxis]
            arrays["index"] = (shifts.repeat(counts) + np.arange(counts.sum()))[:, np.newaxis]
        return arrays

    @property
    def owes(self) -> bool:
        return bool(self._receiver.owes)

    def secure(self) -> None:
        self._record({})
        super().secure()

    @property
    def has_unrepeatable_sender(self) -> bool:
        return any(account.origin for account in self._receiver.ledger.accounts.values())

    @property
    def has_volatile_rows(self) -> bool:
        return self._receiver.has_volatile_rows or self.has_unrepeatable_sender

    def withhold_acks(self, withhold: bool) -> None:
        self._receiver.withholds_rows = withhold

    def confirm(self, everyone: bool, final: bool, passed_on: bool) -> None:
        self._receiver.withholds_end = not passed_on
        if everyone:
            self._receiver.owe_all()
        taken = not self.is_behind
        if self._is_unwanted() or self._receiver.over:
            taken = final and self.feed.node.finished
        self._receiver.confirm(taken)

    def snapshot(self) -> dict[str, Array]:
        return super().snapshot() | self._receiver.ledger.snapshot()

    def restore(self, saved: Mapping[str, Array]) -> None:
        super().restore(saved)
        self._receiver.ledger.restore(saved)

    def close(self, failed: bool) -> None:
        try:
            self._receiver.close(self.feed.node.finished and not failed)
        finally:
            super().close(failed)


class SendingPump(SinkPump):
    """Serves a sender, which takes rows only as it has room for them."""

    edge: LinkSink
    is_link = True

    def __init__(self, edge: LinkSink, buffer: int) -> None:
        super().__init__(edge, buffer)
        self._sender, self.is_reliable = edge.sender, not edge.sender.live

    @cached_property
    def _can_forward(self) -> bool:
        return self._sender.live and len(self.tray.arrays) == 1

    @property
    def endpoints(self) -> Sequence[Endpoint]:  # type: ignore[override]
        return self._sender.endpoints

    def compile(self) -> None:
        self._sender.compile()

    def open(self) -> None:
        if not self.is_open:
            self.is_open = True
            self._sender.open(self.repeatable)

    def serve(self) -> bool:
        sender, finished = self._sender, self.collector.finished
        moved = self._can_forward and self.tray.offer(sender.forward)
        for arrays in () if moved else self.tray.drain(sender.room()):
            sender.write(list(arrays.values()))
            moved = True
        heard = sender.attend()
        if heard and sender.is_unwanted and self.endless_input:
            # Its input has no end but this one.
            self.collector.finished = True
            self.collector.seek()
        if finished and self.tray.ring.empty:
            sender.end()
        return moved or heard

    @property
    def is_busy(self) -> bool:
        if self.tray.ring.empty:
            return self.collector.finished and not self._sender.has_ended
        return self._sender.room() > 0

    @property
    def settled(self) -> bool:
        return self._sender.delivered

    @property
    def is_emptied(self) -> bool:
        return self._sender.has_ended and not self._sender.undelivered

    @property
    def has_undelivered_rows(self) -> bool:
        return not self.tray.ring.empty or self._sender.undelivered > 0

    def request_prompt_acks(self) -> None:
        self._sender.request_prompt_acks()

    def mark_volatile(self) -> None:
        self._sender.mark_volatile()

    @property
    def held_up(self) -> bool:
        return self._sender.is_held_up

    def pause(self) -> float:
        return self._sender.pause()

    def insist(self) -> None:
        self._sender.insist()

    def conclude(self) -> None:
        while not self._sender.delivered:
            if self.tray.ring.empty:
                self._sender.end()
            if not self.serve():
                self._sender.insist()
                wait_for(self.endpoints, min(self.pause(), HEARTBEAT_SECONDS / 10))

    def flush(self, durable: bool) -> None:
        """What it holds is saved with the state."""

    def snapshot(self) -> dict[str, Array]:
        return self._sender.snapshot()

    def restore(self, saved: Mapping[str, Array]) -> None:
        self._sender.restore(saved)

    def close(self, failed: bool) -> None:
        if self.is_open:
            self.is_open = False
            self._sender.close(failed)
