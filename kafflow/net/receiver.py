"""The receiving end of a link, with any number of senders."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from kafflow.native import Array
from kafflow.net import wire
from kafflow.net.doorman import asking_to_wait
from kafflow.net.endpoints import Endpoint, wait_for
from kafflow.net.ledger import Ledger
from kafflow.net.packing import Unpacker
from kafflow.net.reception import Reception, Session, Terms
from kafflow.net.wire import Head, Mark, WireError

_MOST_QUEUED_BYTES, _MOST_QUEUED_FRAMES = 1 << 25, 1 << 14
# Those who have been heard must not wait long for an answer, however many more are talking.
_READING_SECONDS = 0.1
_BATCH_BYTES = 1 << 16
_CROWD = 32


class Delivery(NamedTuple):
    """One frame's rows, the first of which has the index `first`."""

    sender: str
    first: int
    columns: list[Array]


class Receiver:
    """Gives each sender's rows once and in order; or, if it is live, counts those that it missed.

    The owner calls `attend` when the endpoint has a frame and now and then, `take` for the rows in
    its `queue`, and `confirm` when it `owes` an answer and has made them safe. Only `close` blocks.
    While it `withholds_end`, a sender that has ended is kept waiting. While it `withholds_rows`, no
    row is acknowledged. It `has_volatile_rows` once a relay has said that they cannot be resent.
    """

    def __init__(
        self, terms: Terms, endpoint: Endpoint, unpacker: type[Unpacker] = Unpacker
    ) -> None:
        self.terms, self.live, self._endpoint = terms, terms.greeting.live, endpoint
        self.ledger = Ledger(terms.layout, unpacker, adopts=terms.senders is None)
        self._reception = Reception(terms, self.ledger, endpoint)
        self.endpoints: list[Endpoint] = []
        self.owes: dict[Session, None] = {}
        self.queue: deque[tuple[Session, Head, memoryview]] = deque()
        self._queued_bytes = self._rows = self._verdict = 0
        self._row_bytes = terms.layout.row_bytes
        self._parted: set[str] = set()
        self.over = self.withholds_end = False
        self.withholds_rows = False
        self.has_volatile_rows = False

    def starting(self) -> AbstractContextManager[None]:
        """A context before `open`, in which senders do not give up on it."""
        return nullcontext() if self.live or self.endpoints else asking_to_wait(self._endpoint)

    def open(self) -> None:
        """Start to listen, or to call."""
        self._endpoint.open()
        self.endpoints = [self._endpoint]
        self._opened = self._heard = self._next_tick = time.monotonic()
        self._count_ends()

    def _count_ends(self) -> None:
        ended = sum(account.ended for account in self.ledger.accounts.values())
        self.over = self.over or ended == self.terms.senders

    def decline(self) -> None:
        """Want no more rows, and let the senders know."""
        self.over, self._verdict = True, wire.ENOUGH
        self.queue.clear()
        self._queued_bytes = 0
        self.owe_all()

    def attend(self) -> bool:
        """Read what has arrived, and keep in touch. Returns whether anything had."""
        heard = caught_up = False
        started = now = time.monotonic()
        while now - started < _READING_SECONDS and self.has_room:
            if (message := self._endpoint.receive()) is None:
                caught_up = True
                break
            self._hear(*message)
            heard, now = True, time.monotonic()
        if now >= self._next_tick:
            self._next_tick = now + wire.HEARTBEAT_SECONDS
            self._tick(now, caught_up)
        return heard

    def follow(self, wait: Callable[[], object]) -> memoryview | None:
        """The next body from a lone live sender, if its frame is just like the last and follows on.

        That frame is worked out before the `wait`, so little is left to do when it comes. Any other
        is left for `attend` and `take`.
        """
        sessions = self._reception.sessions
        if len(sessions) != 1 or self.queue or self.over or time.monotonic() >= self._next_tick:
            return None
        (session,) = sessions.values()
        mark = Mark(session.account.mark.rows + (rows := session.latest_rows or 0))
        if not (self.live and rows and mark.rows <= wire.MOST_INDEX):
            return None
        start = wire.head(wire.DATA, 0, session.number, mark, rows) + session.label
        length = len(start) + rows * self._row_bytes
        if not self._endpoint.is_ready:
            wait()
        if not (message := self._endpoint.receive()):
            return None
        peer, frame = message
        if peer != session.peer or len(frame) != length or frame[: len(start)] != start:
            self._hear(peer, frame)
            return None
        self._reception.notice(session)
        session.account.mark, self._heard = mark, session.heard
        self._rows += rows
        return frame[len(start) :]

    @property
    def is_crowded(self) -> bool:
        """Whether many senders are connected, none of which is in a hurry."""
        return not self.live and len(self._reception.sessions) > _CROWD

    @property
    def has_room(self) -> bool:
        """Whether it would read more."""
        return self._queued_bytes < _MOST_QUEUED_BYTES and len(self.queue) < _MOST_QUEUED_FRAMES

    def _turn_away(self, peer: bytes, error: WireError, kind: str = "malformed") -> None:
        self._reception.complain(kind, f"refused a message: {error}")
        self._endpoint.send(peer, wire.refusal(0, f"a message was not understood: {error}"))

    def _hear(self, peer: bytes, frame: memoryview) -> None:
        if len(frame) > wire.MOST_FRAME_BYTES:
            self._turn_away(peer, WireError(f"it has {len(frame):,} bytes"), "oversized")
            return
        try:
            self._sort(peer, frame)
        except WireError as error:
            self._turn_away(peer, error)

    def _sort(self, peer: bytes, frame: memoryview) -> None:
        reception = self._reception
        head = wire.read_head(frame) if frame else Head(wire.HEARTBEAT, 0, 0, 0, 0, 0)
        if head.kind == wire.HELLO:
            if session := reception.admit(peer, head, frame, self.over and not self._verdict):
                self._heard, self.owes[session] = time.monotonic(), None
            return
        if not wire.DATA <= head.kind <= wire.BYE or (head.kind == wire.DATA) != (head.rows > 0):
            raise WireError("its kind is unknown, or does not go with its rows")
        session = reception.sessions.get(peer)
        if not session or session.number != head.session:
            reception.counts["out_of_turn"] += head.kind == wire.DATA
            self._endpoint.send(peer, wire.head(wire.AGAIN, 0, head.session, Mark()))
            return
        if frame[wire.HEAD_BYTES : wire.HEAD_BYTES + len(session.label)] != session.label:
            raise WireError("its stream is not the one that its sender announced")
        reception.notice(session)
        self._heard = session.heard
        if head.kind == wire.BYE:
            self._parted.add(session.account.name)
            reception.counts["disconnections"] -= 1
            reception.dismiss(session)
        elif head.kind != wire.HEARTBEAT and not self._verdict:
            self.queue.append((session, head, frame))
            self._queued_bytes += len(frame)

    def _tick(self, now: float, caught_up: bool) -> None:
        reception = self._reception
        for kind, count in self._endpoint.events().items():
            if kind == "disconnections":
                reception.counts[kind] += count
            else:
                reception.complain(kind, "a connection was refused: wrong or missing keys?", count)
        for session in list(reception.sessions.values()):
            if session.safe != session.account.mark and session not in self.owes:
                self.owes[session] = None
            elif not reception.tell(session, wire.ACK) and not self.queue:
                reception.dismiss(session)
        # Silence means nothing while frames wait to be read.
        if caught_up:
            reception.listen_for_silence(self._opened, now)
            if now - self._heard > self.terms.silence_s and not self.over:
                self._heard = now
                self._endpoint.redial()

    def take(self) -> list[Delivery]:
        """The next rows. Small frames come many at a time."""
        deliveries, size, queue = [], 0, self.queue
        while queue and size < _BATCH_BYTES:
            session, head, frame = queue.popleft()
            self._queued_bytes -= len(frame)
            size += len(frame)
            try:
                if delivery := self._accept(session, head, frame):
                    deliveries.append(delivery)
            except WireError as error:
                self._turn_away(session.peer, error)
        if self.live and self.owes:
            self.confirm(True)
        return deliveries

    def _accept(self, session: Session, head: Head, frame: memoryview) -> Delivery | None:
        account, reception = session.account, self._reception
        if reception.sessions.get(session.peer) is not session:
            return None
        if head.first != account.mark.rows and not self._bridge(session, head):
            return None
        start, columns = wire.HEAD_BYTES + len(session.label), None
        if head.rows:
            if self.over:
                reception.complain("refused", f"{account.name!r} sent rows after its end")
                self._endpoint.send(session.peer, wire.refusal(0, "its stream has ended"))
                return None
            if (columns := account.unpacker.unpack(head, frame[start:])) is None:
                reception.counts["resynchronized"] += 1
                self._ask_again(session, wire.DIVERGED)
                return None
        self.ledger.enter(account, head, frame, start)
        session.latest_rows = head.rows
        self._rows += head.rows
        if head.flags & wire.VOLATILE:
            self.has_volatile_rows = True
        if head.flags & wire.ASK:
            self.owes[session] = None
        if columns is None:
            self._count_ends()
            return None
        return Delivery(account.name, account.offset + head.first, columns)

    def _bridge(self, session: Session, head: Head) -> bool:
        """Deal with a frame that does not follow on. Returns whether to take it even so."""
        counts, missed = self._reception.counts, head.first - session.account.mark.rows
        if missed < 0 and (session.latest_rows is not None or not self.live):
            counts["repeated"] += 1
        elif self.live:
            counts.update({"gaps": 1, "missed_rows": missed} if missed > 0 else {})
            return True
        else:
            counts["out_of_turn"] += 1
            self._ask_again(session, 0)
        return False

    def _ask_again(self, session: Session, flags: int) -> None:
        self._reception.tell(session, wire.AGAIN, flags)
        self._reception.dismiss(session)

    def owe_all(self) -> None:
        """Have the next `confirm` answer every sender."""
        self.owes |= dict.fromkeys(self._reception.sessions.values())

    def confirm(self, through: bool) -> None:
        """Tell new senders where to go on; and if all that was taken is `through`, acknowledge."""
        for session in [each for each in self.owes if through or not each.welcomed]:
            # A WELCOME also lets the sender discard the rows before its position.
            if self.withholds_rows and session.account.mark.rows:
                continue
            del self.owes[session]
            session.safe = session.account.mark
            session.safely_ended = through and session.account.ended and not self.withholds_end
            kind = wire.ACK if session.welcomed else wire.WELCOME
            session.welcomed = (
                self._reception.tell(session, kind, self._verdict) or session.welcomed
            )

    def close(self, finished: bool) -> None:
        """Hang up. If all is `finished`, first wait for each sender to hear of it."""
        if not self.endpoints:
            return
        lingers = finished and self.over and not (self.live or self.withholds_end)
        try:
            while lingers and not self._all_have_left():
                wait_for(self.endpoints, wire.HEARTBEAT_SECONDS / 10)
                self.attend()
                self.take()
                self.confirm(True)
            self._reception.counts += self._endpoint.events()
        finally:
            self._reception.sessions.clear()
            self.endpoints.pop().close()

    def _all_have_left(self) -> bool:
        all_parted = len(self._parted) == self.terms.senders
        return all_parted or time.monotonic() - self._heard > self.terms.silence_s

    @property
    def connected(self) -> int:
        """How many senders have a session, and have not gone silent."""
        sessions = list(self._reception.sessions.values())
        return sum(session.account.name not in self._reception.silent for session in sessions)

    def figures(self) -> dict[str, float | int | str]:
        """What has happened so far. Faults are left out until there is one."""
        gaps = {"gaps": 0, "missed_rows": 0} if self.live else {}
        counts = {"senders": len(self.ledger.accounts), "rows": self._rows}
        return {**counts, **gaps, **+self._reception.counts}

    def unfinished(self) -> list[str]:
        """The senders whose end has not come."""
        accounts = () if self._verdict else self.ledger.accounts.items()
        return [name for name, account in accounts if not account.ended]
