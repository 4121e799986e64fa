"""What serves an edge block between runs of the schedule, and the feed that takes its rows in."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from kafflow.graph.running.schedule import ENDLESS, Node
from kafflow.graph.running.transfer import InTray, OutTray
from kafflow.native import Array
from kafflow.native.sharing import SharedRing

if TYPE_CHECKING:
    from kafflow.net.endpoints import Endpoint


def row_count(arrays: Mapping[str, Array]) -> int:
    """The length that some ports' arrays share."""
    return len(next(iter(arrays.values())))


class Feed:
    """Passes arrays of any length into the schedule, a tray at a time.

    An `eager` one asks for more while its tray is still being read, as a live graph cannot wait.
    """

    def __init__(self, tray: InTray, node: Node) -> None:
        self.tray, self.node, self.eager = tray, node, False
        self._arrays: Mapping[str, Array] = {}
        self._next = self._length = 0

    @property
    def empty(self) -> bool:
        """Whether the schedule has taken all that was given."""
        return self._next == self._length and self.tray.ring.empty

    @property
    def hungry(self) -> bool:
        """Whether it is time to give more."""
        return self._next == self._length and (self.eager or self.tray.ring.empty)

    @property
    def ended(self) -> bool:
        """Whether nothing more will be given."""
        return self.node.tail != ENDLESS

    def give(self, arrays: Mapping[str, Array]) -> None:
        """Queue more rows. The feed must be hungry."""
        self._arrays, self._length = arrays, row_count(arrays)
        self._next = self.tray.put(arrays, 0, self._length)
        if self._next < self._length:
            self.refill()

    def refill(self) -> bool:
        """Top the tray up. Returns whether anything fitted."""
        before = self._next
        while self._next < self._length and (
            count := self.tray.put(self._arrays, self._next, self._length)
        ):
            self._next += count
        return self._next > before

    def end(self, after: int = 0) -> None:
        """Close the stream, `after` rows on from those that the schedule has taken."""
        self.node.tail = self.node.position + after

    def waiting(self, ring: SharedRing | None = None) -> dict[str, Array]:
        """Copies of the rows that the schedule has yet to take. See `Tray.held`."""
        return {
            port: np.concatenate([rows, self._arrays.get(port, rows[:0])[self._next :]])
            for port, rows in self.tray.held(ring).items()
        }


class Pump:
    """Serves one edge block between runs of the schedule.

    A block with inputs has a `tray` that its `collector` fills, and one with outputs has a `feed`.
    It is `repeatable` if a new run would see the same rows, and `is_reproducible` if that needs
    no other process either.
    A link `is_link`, and wakes the run through its `endpoints`. It calls `on_volatile_rows` before
    it passes on rows that could not be sent again.
    """

    feed: Feed = None  # type: ignore[assignment]
    tray: OutTray = None  # type: ignore[assignment]
    collector: Node
    endpoints: Sequence[Endpoint] = ()
    on_volatile_rows: Callable[[], None] | None = None
    repeatable = True
    is_reproducible = True
    is_link = is_reliable = endless = endless_input = needs_state = can_follow = False

    def __init__(self, edge: Any, buffer: int) -> None:
        self.edge, self._buffer = edge, buffer

    def serve(self) -> bool:
        """Move what can be moved. Returns whether anything was."""
        raise NotImplementedError

    def share(self, shared: bool) -> None:
        """Tell whether the schedule now runs on another thread, where it must never wait."""
        if self.feed:
            self.feed.eager = shared
        if self.tray:
            self.tray.lossy = shared and self.is_dead_end

    @property
    def is_dead_end(self) -> bool:
        """Whether nothing comes back from it into the graph, as from a file or a display."""
        return not (self.feed and self.feed.tray.arrays)

    @property
    def is_busy(self) -> bool:
        """Whether, just after `serve`, it may have more to move with no news from outside."""
        return self.feed is not None

    def compile(self) -> None:
        """Compile what its edge uses."""

    def starting(self) -> AbstractContextManager[None]:
        """A context for the time in which a run compiles, before `open`."""
        return nullcontext()

    def open(self) -> None:
        """Take up whatever its edge needs, unless it has it."""

    def close(self, failed: bool) -> None:
        """Let go of that."""

    def get_notes(self) -> list[str]:
        """Return its own notes for the summary."""
        return []

    # Keeping state.

    @property
    def savable(self) -> bool:
        """Whether a later run could carry on from here."""
        return True

    @property
    def awaits_checkpoint(self) -> bool:
        """Whether it cannot go on before one is written."""
        return False

    def keep_in(self, folder: Path, name: str) -> None:
        """Be told of a state folder, and of a name under which it may keep files there."""

    def secure(self) -> None:
        """Bring those files to the disk."""

    def saved(self, written: bool) -> None:
        """Be told that a checkpoint has been `written`, or that none can be."""

    def snapshot(self) -> dict[str, Array]:
        """What it remembers beyond its trays."""
        return {}

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Carry on from a snapshot."""

    # Dealing with other processes.

    @property
    def settled(self) -> bool:
        """Whether, once its streams have ended, nothing is left to wait for."""
        return True

    @property
    def is_emptied(self) -> bool:
        """Whether it has had its last rows, and holds none of them."""
        return True

    @property
    def has_undelivered_rows(self) -> bool:
        """Whether it holds rows that its receiver has not acknowledged."""
        return False

    def request_prompt_acks(self) -> None:
        """Be told that a sender upstream waits until this link's rows are acknowledged."""

    def mark_volatile(self) -> None:
        """Be told that this link's rows cannot be sent again once they are acknowledged."""

    @property
    def has_unrepeatable_sender(self) -> bool:
        """Whether its sender could not send its rows again."""
        return False

    @property
    def has_volatile_rows(self) -> bool:
        """Whether its sender, or one that it relays for, could not send its rows again."""
        return False

    @property
    def held_up(self) -> bool:
        """Whether its rows wait for a receiver that is away."""
        return False

    @property
    def owes(self) -> bool:
        """Whether a sender waits for `confirm`."""
        return False

    def withhold_acks(self, withhold: bool) -> None:
        """Be told whether the rows so far are only in this process's memory."""

    def confirm(self, everyone: bool, final: bool, passed_on: bool) -> None:
        """Answer the senders that wait, or everyone. The outputs are safe, and perhaps `final`.

        A stream's end is acknowledged only once its rows have been `passed_on` by further links.
        """

    def follow(self, wait: Callable[[], object]) -> bool:
        """If it `can_follow`, `wait` and `serve` in less time. On False, call `serve` too."""
        return False

    @property
    def is_behind(self) -> bool:
        """Whether the graph has yet to take some rows that a link has brought."""
        return False

    def catch_up(self) -> bool:
        """Pass such rows on, and take no new ones. Returns whether there were any."""
        return False

    def spool(self) -> bool:
        """Read ahead while the graph is held up. Returns whether it can go on doing so."""
        return False

    def pause(self) -> float:
        """How long until it has work again, if it keeps a pace."""
        return math.inf

    def insist(self) -> None:
        """Be told that the run can only wait, and raise an error if that is in vain."""

    def conclude(self) -> None:
        """End its stream here, and wait until it is `settled`."""
