"""Who is talking to a receiver: admits senders, refuses others, and notices silence."""

import logging
import time
from collections import Counter
from dataclasses import dataclass

from kafflow.errors import LinkError, MemoryLimitError
from kafflow.net import wire
from kafflow.net.endpoints import Endpoint
from kafflow.net.ledger import Account, Ledger
from kafflow.net.wire import Greeting, Head, Layout, Mark

MOST_SENDERS = 10_000
_MISSED_BEATS_SECONDS = 3 * wire.HEARTBEAT_SECONDS
_SECONDS_BETWEEN_COMPLAINTS = 10
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Terms:
    """What a receiver takes. It ends when `senders` have ended; with None, it never does."""

    layout: Layout
    greeting: Greeting
    senders: int | None = 1
    silence_s: float = 5.0

    def objection(self, layout: Layout, greeting: Greeting) -> str | None:
        """How a sender's stream differs from these terms, if it does."""
        own = self.greeting
        if greeting.live != own.live:
            modes = ("reliable", "live")
            return f"the sender is {modes[greeting.live]}, but the receiver is {modes[own.live]}"
        if layout._replace(rate=self.layout.rate and layout.rate) != self.layout:
            return f"the sender gives {layout}, but the receiver takes {self.layout}"
        if own.names and greeting.names and own.names != greeting.names:
            return f"the sender's channels are {greeting.names}, but the receiver's are {own.names}"
        if own.dated and not greeting.dated:
            return "the receiver takes dates, but the sender gives plain numbers"
        return None


@dataclass(eq=False)
class Session:
    """A sender on one connection. It may take the rows up to `safe` as delivered.

    `latest_rows` counts the rows in the last frame that was taken, if any has been.
    """

    account: Account
    peer: bytes
    number: int
    process: int
    label: bytes
    heard: float
    safe: Mark
    safely_ended: bool = False
    welcomed: bool = False
    latest_rows: int | None = None
    contested: tuple[int, float] | None = None


class Reception:
    """The sessions, by peer. `counts` has what was refused, by its kind."""

    def __init__(self, terms: Terms, ledger: Ledger, endpoint: Endpoint) -> None:
        self._terms, self._ledger, self.endpoint = terms, ledger, endpoint
        self.sessions: dict[bytes, Session] = {}
        self.latest: dict[str, Session] = {}
        self.silent: set[str] = set()
        self.counts = Counter[str]()
        self._next_complaint: dict[str, float] = {}
        self._is_lonely = False

    def complain(self, kind: str, words: str, count: int = 1) -> None:
        """Count a fault, and tell of its kind now and then."""
        self.counts[kind] += count
        if (now := time.monotonic()) >= self._next_complaint.get(kind, 0):
            self._next_complaint[kind] = now + _SECONDS_BETWEEN_COMPLAINTS
            _log.warning("%s: %s", self.endpoint.address, words)

    def admit(self, peer: bytes, head: Head, hello: memoryview, closed: bool) -> Session | None:
        """The session that a HELLO asks for, if it may have one now."""
        if (session := self.sessions.get(peer)) and session.number == head.session:
            return session
        name, layout, start = wire.read_label(hello)
        greeting, now = wire.read_greeting(hello[start:]), time.monotonic()
        try:
            self._check(name, layout, greeting, closed)
            if not self._is_vacant(name, peer, greeting.process, now):
                return None
            before = self._ledger.accounts.get(name)
            account = self._ledger.open(name, head, greeting, hello)
        except (LinkError, MemoryLimitError) as error:
            self.complain("refused", f"refused {name!r}: {error}")
            self.endpoint.send(peer, wire.refusal(head.session, str(error)))
            return None
        if account is not before and (first := account.offset + account.mark.rows):
            _log.warning("%r cannot give its earlier rows again; it goes on at %d", name, first)
        if earlier := self.latest.get(name):
            self.dismiss(earlier)
        label = bytes(hello[wire.HEAD_BYTES : start])
        session = Session(account, peer, head.session, greeting.process, label, now, Mark())
        self.sessions[peer] = self.latest[name] = session
        self.notice(session)
        return session

    def _check(self, name: str, layout: Layout, greeting: Greeting, closed: bool) -> None:
        accounts, most = self._ledger.accounts, self._terms.senders or MOST_SENDERS
        if objection := self._terms.objection(layout, greeting):
            raise LinkError(objection)
        if name not in accounts and len(accounts) >= most:
            raise LinkError(f"the receiver has all of the {most:,} senders that it takes")
        if closed and (name not in accounts or accounts[name].origin != greeting.origin):
            raise LinkError("the receiver's stream has ended")

    def _is_vacant(self, name: str, peer: bytes, process: int, now: float) -> bool:
        """A sender that restarts takes its name back. A second one, beside it, does not."""
        holder = self.latest.get(name)
        if not holder or holder.process == process or holder.peer == peer:
            return True
        if self.sessions.get(holder.peer) is not holder:
            return True
        if now - holder.heard > _MISSED_BEATS_SECONDS or not self.tell(holder, wire.ACK):
            return True
        if not holder.contested or holder.contested[0] != process:
            holder.contested = process, now
        if holder.heard > holder.contested[1] + wire.HEARTBEAT_SECONDS:
            raise LinkError("another sender is using that name")
        return False

    def tell(self, session: Session, kind: int, flags: int = 0) -> bool:
        """Send a session's safe mark. Returns whether its connection took that."""
        flags |= wire.ENDED * (kind == wire.ACK and session.safely_ended)
        return self.endpoint.send(
            session.peer, wire.head(kind, flags, session.number, session.safe)
        )

    def dismiss(self, session: Session) -> None:
        """End a session. Its sender must greet again to be heard."""
        if self.sessions.get(session.peer) is session:
            del self.sessions[session.peer]

    def notice(self, session: Session) -> None:
        """Record a sign of life."""
        session.heard = time.monotonic()
        if self.silent and (name := session.account.name) in self.silent:
            self.silent.remove(name)
            _log.warning("%r is back", name)

    def listen_for_silence(self, since: float, now: float) -> None:
        """Tell of each sender that stopped talking before its end, counting from `since`."""
        if (
            not self._ledger.accounts
            and not self._is_lonely
            and now - since > self._terms.silence_s
        ):
            self._is_lonely = True
            _log.warning("%s: no sender has called yet", self.endpoint.address)
        for name, account in self._ledger.accounts.items():
            heard = self.latest[name].heard if name in self.latest else since
            if now - heard > self._terms.silence_s and not account.ended:
                if name not in self.silent:
                    rows = account.offset + account.mark.rows
                    _log.warning("%r has gone silent, after %s rows", name, f"{rows:,}")
                    self.counts["silences"] += 1
                self.silent.add(name)
