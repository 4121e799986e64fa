"""A sender's conversation with one receiver."""

import logging
import secrets
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from kafflow.errors import ForgottenError, LinkError
from kafflow.net import wire
from kafflow.net.backlog import Backlog
from kafflow.net.endpoints import Endpoint
from kafflow.net.packing import Packer
from kafflow.net.wire import Head, Mark, WireError

SILENCE_SECONDS = 5.0
_RELIABLE_FLIGHT, _LIVE_FLIGHT = 64, 16
_log = logging.getLogger(__name__)


@dataclass
class Offer:
    """What a sender has for each of its receivers. `greeting` gives the rest of a HELLO.

    A relay `needs_prompt_acks` while its own sender waits for them. Its stream `is_volatile` if
    it could not get the rows again.
    """

    name: str
    label: bytes
    live: bool
    backlog: Backlog
    packer: Packer
    greeting: Callable[[], bytes]
    ended: bool = False
    needs_prompt_acks: bool = False
    is_volatile: bool = False


class Outgoing:
    """Greets, learns where the receiver stands, and sends on from there.

    Rows up to `sent` have gone out, and those up to `safe` need not be kept for this receiver.
    It is `done` once the receiver has all that it wants, and `away` while that does not answer.
    """

    def __init__(self, offer: Offer, endpoint: Endpoint, peer: bytes = b"") -> None:
        self._offer, self.endpoint, self._peer = offer, endpoint, peer
        self.sent = self.safe = offer.backlog.first
        self.answered = self._dialled = time.monotonic()
        self.done = self.has_enough = self.away = self.has_answered = False
        self.dropped = 0
        self.hint = ""
        self._most_frames = _LIVE_FLIGHT if offer.live else _RELIABLE_FLIGHT
        self._begin()

    def _begin(self) -> None:
        self._session, self.welcomed, self._spoke = secrets.randbits(32) or 1, False, 0.0
        self.goal: Mark | None = None
        self._flight: deque[int] = deque()
        self._unasked_frames = self._asked_at = 0
        self._end_sent = self._diverged = False

    def _say(self, kind: int, flags: int, mark: Mark, rows: int = 0, *body: wire.Bytes) -> bool:
        head = wire.head(kind, flags, self._session, mark, rows)
        return self.endpoint.send(self._peer, b"".join((head, self._offer.label, *body)))

    def hear(self, frame: memoryview) -> None:
        """Take in a frame from the receiver."""
        if not frame:
            return
        try:
            head = wire.read_head(frame)
        except WireError as error:
            raise LinkError(f"{self.endpoint.address} answered, but {error}") from None
        if head.session not in (0, self._session):
            return
        if head.kind == wire.REFUSE:
            reason = wire.printable(frame[wire.HEAD_BYTES :])
            raise LinkError(f"{self.endpoint.address} refused {self._offer.name!r}: {reason}")
        if head.kind == wire.AGAIN:
            if self.welcomed:
                self._begin()
                self._diverged = bool(head.flags & wire.DIVERGED)
            self._spoke = 0.0
        elif head.kind == wire.WAIT:
            if not self.away:
                _log.warning("%s is starting; waiting for it", self.endpoint.address)
            self.answered, self.away = time.monotonic(), True
        elif head.kind in (wire.WELCOME, wire.ACK):
            self._hear_progress(head)

    def _hear_progress(self, head: Head) -> None:
        if self.away and not self._offer.live:
            _log.warning("%s answers; sending on", self.endpoint.address)
        self.answered, self.away, self.has_answered = time.monotonic(), False, True
        if head.flags & wire.ENOUGH:
            self.done = self.has_enough = True
        elif head.kind == wire.WELCOME and not self.welcomed:
            self._resume(head.mark)
        elif self.welcomed and head.mark.rows <= self.sent.rows:
            while self._flight and self._flight[0] <= head.first:
                self._flight.popleft()
            self.safe = max(self.safe, head.mark)
            # An earlier run of this sender may have ended sooner.
            self.done |= self._end_sent and head.mark == self.sent and bool(head.flags & wire.ENDED)

    def _resume(self, mark: Mark) -> None:
        first, self.welcomed = self._offer.backlog.first, True
        if self._offer.live:
            return
        if mark.rows < first.rows:
            raise ForgottenError(
                f"{self.endpoint.address} lacks rows {mark.rows:,} to {first.rows - 1:,}, which"
                " were acknowledged before it restarted"
            )
        self.sent = self.safe = first
        self.goal, self._asked_at, self.done = mark, mark.rows, False
        if self._diverged:
            self._offer.packer.diverged(mark.rows)

    def _caught_up(self, goal: Mark) -> bool:
        """Pass over the rows that the receiver has, and make sure that they are the same rows."""
        offer = self._offer
        self.sent = offer.backlog.extend(self.sent, min(goal.rows, offer.backlog.last))
        self.safe = self.sent
        offer.packer.skip(self.sent.rows)
        if self.sent == goal:
            self.goal = None
        elif self.sent.rows == goal.rows or offer.ended:
            raise LinkError(
                f"{self.endpoint.address} already has {goal.rows:,} rows from {offer.name!r} that"
                " differ from these; use another name, or give the receiver a new output and state"
            )
        return self.goal is None

    def push(self, pressing: bool = False) -> None:
        """Send what can be sent. Rows that have gathered go together."""
        offer, backlog = self._offer, self._offer.backlog
        if self.sent.rows < backlog.first.rows and not self.done:
            self.dropped += backlog.first.rows - self.sent.rows
            self.sent = backlog.first
        if not self.welcomed or self.done or (self.goal and not self._caught_up(self.goal)):
            return
        while (start := self.sent.rows) < backlog.last and len(self._flight) < self._most_frames:
            count, flags, body = offer.packer.pack(start, pressing or offer.ended)
            if not (count and self._send(count, flags, *body)):
                return
        if offer.ended and start == backlog.last and not self._end_sent:
            self._end_sent = self._say(wire.END, wire.ASK, self.sent)

    def forward(self, count: int, body: memoryview) -> bool:
        """Send live rows that are not in the backlog, if they are next and can go at once."""
        is_next = self.welcomed and not self.done and self.sent.rows == self._offer.backlog.last
        return is_next and len(self._flight) < self._most_frames and self._send(count, 0, body)

    def _send(self, count: int, flags: int, *body: wire.Bytes) -> bool:
        offer, stop = self._offer, self.sent.rows + count
        mark = Mark(stop, 0) if offer.live else offer.backlog.extend(self.sent, stop)
        ask = 2 * (self._unasked_frames + 1) >= self._most_frames
        ask |= 4 * (stop - self._asked_at) >= offer.backlog.capacity
        ask |= offer.needs_prompt_acks and stop == offer.backlog.last
        flags |= wire.VOLATILE * offer.is_volatile
        if not self._say(wire.DATA, flags | wire.ASK * ask, mark, count, *body):
            return False
        self.sent, self._spoke = mark, time.monotonic()
        self._flight.append(stop)
        self._unasked_frames += 1
        if ask:
            self._unasked_frames, self._asked_at = 0, stop
        return True

    def keep_up(self, now: float) -> None:
        """Greet, beat, and notice silence."""
        if now - self._spoke >= wire.HEARTBEAT_SECONDS:
            self._spoke = now
            if self.welcomed:
                self.push(pressing=True)
                self._say(wire.HEARTBEAT, 0, self.sent)
            else:
                self._say(wire.HELLO, 0, self._offer.backlog.first, 0, self._offer.greeting())
        if now - max(self.answered, self._dialled) > SILENCE_SECONDS and not self.done:
            if not (self.away or self._offer.live):
                _log.warning("%s does not answer%s; still trying", self.endpoint.address, self.hint)
            self.away, self._dialled = True, now
            self.endpoint.redial()
            self._begin()

    def part(self) -> None:
        """Tell the receiver that its last acknowledgement has arrived."""
        if self.done:
            self._say(wire.BYE, 0, self.sent)
