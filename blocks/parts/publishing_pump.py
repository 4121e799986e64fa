"""Takes rows from the graph as a broker has room for them, and tells when they are safe."""

import math
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from kafflow.errors import LinkError
from kafflow.graph.edges.pumps import SinkPump
from kafflow.native import Array

if TYPE_CHECKING:
    from kafflow.blocks.parts.publication import Publication

MOST_UNANSWERED = 256
_NAP_SECONDS, _ANSWER_SECONDS = 0.05, 0.002
_CHECKPOINT_WAIT_SECONDS = 2


class PublishingPump(SinkPump):
    """While the broker is away, rows stay in the graph, whose sources can then spool."""

    edge: Publication
    is_link = True
    _is_kept = False
    _heard_at = 0.0

    def keep_in(self, folder: Path, name: str) -> None:
        """Rows that are held can now wait in the state."""
        self._is_kept = True

    def serve(self) -> bool:
        """Take answers, and as many rows as may be unanswered."""
        edge, moved = self.edge, False
        if not edge.held:
            self._heard_at = time.monotonic()
        elif edge.held >= MOST_UNANSWERED and edge.publisher.is_up:
            edge.publisher.answers.wait(_NAP_SECONDS)
        for arrays in self.tray.drain(max(MOST_UNANSWERED - edge.held, 0)):
            self.resume_at, moved = edge.write(arrays), True
        if edge.attend():
            self._heard_at, moved = time.monotonic(), True
        return moved

    @property
    def settled(self) -> bool:
        """Whether the broker has answered for every row."""
        return self.tray.ring.empty and not self.edge.held

    @property
    def held_up(self) -> bool:
        """Whether rows wait for a broker that is away."""
        return not (self.settled or self.edge.publisher.is_up)

    def pause(self) -> float:
        """Answers cannot wake the run, so it looks for them often."""
        return _ANSWER_SECONDS if self.edge.held and self.edge.publisher.is_up else math.inf

    def insist(self) -> None:
        """Give up on a broker that has been silent too long."""
        seconds = self.edge.block.timeout_s
        if self.edge.held and time.monotonic() - self._heard_at > seconds:
            fate = "a rerun will send them" if self._is_kept else "give --state to keep them"
            raise LinkError(
                f"{self.edge.publisher.address} has taken nothing for {seconds:g} s,"
                f" so rows are not delivered; {fate}"
            )

    def conclude(self) -> None:
        """Wait until it is `settled`."""
        while not self.settled:
            if not self.serve():
                self.insist()
                self.edge.publisher.answers.wait(_NAP_SECONDS)

    def flush(self, durable: bool) -> None:
        """With no state, only the broker can keep a row. With it, waiting only spares repeats."""
        if self.is_open and not self._is_kept:
            self.conclude()
        deadline = time.monotonic() + _CHECKPOINT_WAIT_SECONDS
        while self.edge.held and self.edge.publisher.is_up and time.monotonic() < deadline:
            self.edge.publisher.answers.wait(_NAP_SECONDS)
            self.edge.attend()

    def snapshot(self) -> dict[str, Array]:
        """The rows that are held."""
        return self.edge.snapshot()

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Carry on from a snapshot."""
        self.edge.restore(saved)

    def open(self) -> None:
        """Call the broker, unless that is done."""
        if not self.is_open:
            # Even a failed opening leaves a thread to be ended.
            self.is_open, self._heard_at = True, time.monotonic()
            self.edge.open(self.resume_at)

    def close(self, failed: bool) -> None:
        """With no state to keep them, first deliver the last rows."""
        try:
            if self.is_open and not (failed or self._is_kept):
                self.conclude()
        finally:
            super().close(failed)
