"""The sending end of a link, with any number of receivers."""

import hashlib
import math
import secrets
import time
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kafflow.errors import LinkError
from kafflow.native import Array
from kafflow.net.backlog import Backlog
from kafflow.net.endpoints import Endpoint, Listener
from kafflow.net.outgoing import Offer, Outgoing
from kafflow.net.packing import Packer
from kafflow.net.wire import Greeting, Layout, Mark

_TICK_SECONDS = 0.1
_LAST_CALL_SECONDS = 3.0
_MOST_LISTENERS = 1024


@dataclass(frozen=True)
class Manner:
    """How a sender goes about it. `pace` is in rows a second."""

    window_bytes: int = 1 << 23
    timeout_s: float = 60.0
    pace: float | None = None
    keep_s: float = 1.0


class Sender:
    """Holds rows until every receiver has them safe; or, if it is live, holds only the newest.

    Nothing here blocks. The owner calls `attend` when an endpoint has a frame, and now and then.
    """

    def __init__(
        self,
        name: str,
        layout: Layout,
        greeting: Greeting,
        endpoints: Sequence[Endpoint],
        manner: Manner,
        packer: type[Packer] = Packer,
    ) -> None:
        self.live, self._greeting, self._manner = greeting.live, greeting, manner
        capacity = max(manner.window_bytes // (layout.row_bytes or 1), 4)
        columns = layout.columns()
        self._backlog = Backlog(columns + packer.columns, len(columns), capacity)
        if greeting.tolerance:
            # The same rows within another tolerance are another stream.
            seed = hashlib.blake2b(greeting.tolerance.hex().encode(), digest_size=8).digest()
            self._backlog.first = Mark(0, int.from_bytes(seed))
        self._packer = packer(self._backlog, layout, greeting)
        label = layout.label(name)
        self._offer = Offer(name, label, self.live, self._backlog, self._packer, self._hello)
        self._unopened, self.endpoints = endpoints, list[Endpoint]()
        self._receivers: dict[tuple[Endpoint, bytes], Outgoing] = {}
        self._sole: Outgoing | None = None
        self._ages: deque[tuple[float, int]] = deque()
        self._process, self.origin = secrets.randbits(63), 0
        self._was_delivered = False
        self._dropped = 0

    def _hello(self) -> bytes:
        own = {"origin": self.origin, "process": self._process}
        return self._greeting.model_copy(update=own).model_dump_json().encode()

    def compile(self) -> None:
        """Compile what it uses."""
        if not self.live:
            self._backlog.compile()
        self._packer.compile()

    def open(self, repeatable: bool = True) -> None:
        """Start to call the receivers. `repeatable` tells whether a rerun gives the same rows."""
        if not (self.origin or repeatable or self.live):
            self.origin = 1 + secrets.randbits(62)
        self.endpoints, self._receivers = [], {}
        for endpoint in self._unopened:
            endpoint.open()
            self.endpoints.append(endpoint)
            if not isinstance(endpoint, Listener):
                self._receivers[endpoint, b""] = Outgoing(self._offer, endpoint)
        is_sole = len(self._receivers) == len(self.endpoints) == 1 and not self._manner.pace
        self._sole = next(iter(self._receivers.values())) if self.live and is_sole else None
        self._next_tick, self._stuck_since = 0.0, math.inf
        self._paced_from = time.monotonic(), self._backlog.last

    @property
    def rows(self) -> int:
        """How many rows it has taken."""
        return self._backlog.last

    @property
    def undelivered(self) -> int:
        """How many of those it still holds."""
        return self._backlog.last - self._backlog.first.rows

    @property
    def connected(self) -> int:
        """How many receivers answer."""
        return sum(each.has_answered and not each.away for each in list(self._receivers.values()))

    @property
    def is_held_up(self) -> bool:
        """Whether it is full of rows for a receiver that does not answer."""
        if self.live or self._backlog.room:
            return False
        return any(each.away or not each.has_answered for each in self._receivers.values())

    @property
    def is_unwanted(self) -> bool:
        """Whether every receiver has said that it needs no more."""
        return bool(self._receivers) and all(each.has_enough for each in self._receivers.values())

    @property
    def has_ended(self) -> bool:
        """Whether `end` has been called."""
        return self._offer.ended

    @property
    def delivered(self) -> bool:
        """Whether the stream has ended, and nothing is left to wait for."""
        return self._offer.ended and all(each.done for each in self._receivers.values())

    @property
    def is_unconfirmed(self) -> bool:
        """Whether only the saved state says that a receiver has it all."""
        answered = all(each.has_answered for each in self._receivers.values())
        return self._was_delivered and not answered

    def request_prompt_acks(self) -> None:
        """Ask for an acknowledgement with each frame that holds the newest row."""
        self._offer.needs_prompt_acks = True

    def mark_volatile(self) -> None:
        """Tell the receivers that acknowledged rows cannot be sent again."""
        self._offer.is_volatile = not self.live

    def room(self) -> int:
        """How many rows `write` may take now."""
        backlog = self._backlog
        room = backlog.capacity if self.live else backlog.room
        if not self._manner.pace:
            return room
        now, (since, start) = time.monotonic(), self._paced_from
        # Rows that the receivers have already were paced by an earlier run.
        known = min(((each.goal or Mark()).rows for each in self._receivers.values()), default=0)
        if known > backlog.last:
            self._paced_from = now, known
            return min(room, known - backlog.last)
        return max(min(room, start + 1 + int((now - since) * self._manner.pace) - backlog.last), 0)

    def pause(self) -> float:
        """How long until its pace lets another row in, at most."""
        return 1 / self._manner.pace if self._manner.pace else math.inf

    def write(self, columns: Sequence[Array]) -> None:
        """Take a copy of some rows, and send what can be sent."""
        backlog = self._backlog
        if self.live and (excess := len(columns[0]) - backlog.room) > 0:
            backlog.first = Mark(backlog.first.rows + excess)
        backlog.append(columns)
        self._stuck_since, self._was_delivered = math.inf, False
        self._push()

    def forward(self, count: int, body: memoryview) -> bool:
        """`write` for a frame's body, if it can go at once to a live link's only receiver.

        Nobody else will want those rows, so they are not kept.
        """
        if not (self._sole and count <= self._packer.most_rows and self._sole.forward(count, body)):
            return False
        self._backlog.first, self._backlog.last = self._sole.sent, self._sole.sent.rows
        return True

    def end(self) -> None:
        """There will be no more rows."""
        if not self._offer.ended:
            self._offer.ended = True
            self._push()

    def _push(self) -> None:
        receivers = self._receivers.values()
        for each in receivers:
            each.push()
        if not self.live:
            waiting = [each.safe for each in receivers if not each.has_enough]
            self._backlog.first = min(waiting, default=Mark(self._backlog.last))

    def attend(self) -> bool:
        """Take in the receivers' answers, and act on them. Returns whether there were any."""
        heard = False
        for endpoint in self.endpoints:
            while message := endpoint.receive():
                heard = True
                self._hear(endpoint, *message)
        if (now := time.monotonic()) >= self._next_tick:
            self._next_tick = now + _TICK_SECONDS
            self._tick(now)
        elif not heard:
            return False
        for each in self._receivers.values():
            each.keep_up(now)
        self._push()
        return heard

    def _hear(self, endpoint: Endpoint, peer: bytes, frame: memoryview) -> None:
        if not peer:
            self._receivers[endpoint, peer].hear(frame)
            return
        if (endpoint, peer) not in self._receivers and len(self._receivers) < _MOST_LISTENERS:
            self._receivers[endpoint, peer] = Outgoing(self._offer, endpoint, peer)
        try:
            self._receivers[endpoint, peer].hear(frame)
        except LinkError, KeyError:
            # Whoever calls in may come and go. It must not stop the stream for the others.
            self._receivers.pop((endpoint, peer), None)

    def _tick(self, now: float) -> None:
        for endpoint in self.endpoints:
            events, called = endpoint.events(), self._receivers.get((endpoint, b""))
            if called and events["unauthorised"]:
                raise LinkError(f"{endpoint.address} refused the key: it is not on its allow list")
            if called and events["failed_handshakes"]:
                called.hint = " (its handshake fails: is it kafflow, and do the keys match?)"
        for (endpoint, peer), each in list(self._receivers.items()):
            if peer and each.away:
                self._dropped += self._receivers.pop((endpoint, peer)).dropped
        if self.live:
            self._forget_old_rows(now)

    def _forget_old_rows(self, now: float) -> None:
        backlog = self._backlog
        self._ages.append((now, backlog.last))
        while now - self._ages[0][0] > self._manner.keep_s:
            newest_old_row = self._ages.popleft()[1] - 1
            backlog.first = max(backlog.first, Mark(max(newest_old_row, 0)))

    def insist(self) -> None:
        """Called while the owner has nothing to do but wait. Gives up when that lasts too long."""
        if not self._offer.ended and (self.live or self._backlog.room):
            return
        now = time.monotonic()
        self._stuck_since = min(self._stuck_since, now)
        patience = self._manner.timeout_s
        if self.live or self._was_delivered:
            patience = min(patience, _LAST_CALL_SECONDS)
        for (endpoint, peer), each in self._receivers.items():
            if each.done or now - max(each.answered, self._stuck_since) < patience:
                continue
            if not (self._was_delivered or (self.live and (peer or each.has_answered))):
                raise LinkError(
                    f"{endpoint.address} has not answered for {patience:g} s{each.hint}, so the"
                    f" stream from row {each.safe.rows:,} on was not delivered"
                )
            each.done = True

    def close(self, failed: bool) -> None:
        """Hang up."""
        for each in () if failed else self._receivers.values():
            each.push(pressing=True)
            each.part()
        while self.endpoints:
            self.endpoints.pop().close()

    def figures(self) -> dict[str, float | int | str]:
        """What has happened so far."""
        figures: dict[str, float | int | str] = {"rows": self.rows}
        if self.live:
            dropped = self._dropped + sum(each.dropped for each in self._receivers.values())
            return figures | {"dropped_rows": dropped}
        return figures | {"unacknowledged_rows": self.undelivered} | self._packer.figures()

    def snapshot(self) -> dict[str, Array]:
        """The rows that are not yet safe elsewhere, and what goes with them."""
        packer = {f"packer.{name}": array for name, array in self._packer.snapshot().items()}
        own = np.array([self.origin, self.delivered or self._was_delivered], np.int64)
        return self._backlog.snapshot() | packer | {"sender": own}

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Carry on from a snapshot."""
        self._backlog.restore(saved)
        self._packer.restore({name.removeprefix("packer."): saved[name] for name in saved})
        self.origin, self._was_delivered = int(saved["sender"][0]), bool(saved["sender"][1])
