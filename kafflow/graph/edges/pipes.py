"""The pumps of sources that cannot give their rows a second time."""

import logging
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kafflow import storage
from kafflow.errors import DataError
from kafflow.graph.edges.journal import Entry, Journal
from kafflow.graph.edges.pumps import SourcePump
from kafflow.native import Array

MOST_SPOOL_BYTES = 1 << 30
_log = logging.getLogger(__name__)


class Place(NamedTuple):
    """How far a journal had been given to the graph, and whether that was all of the stream."""

    given: int
    is_end: bool


class JournalPump(SourcePump):
    """With a state folder, rows go into a journal before they go into the graph.

    A rerun is fed from the journal until that is used up. `_given` is the offset of the first entry
    that the feed has not had, and `_recorded` that of the first which the edge knows nothing of.
    """

    journal: Journal | None = None
    _given = _recorded = _given_before = 0

    def keep_in(self, folder: Path, name: str) -> None:
        """Take up the journal that an earlier run left, or start one."""
        self.journal = Journal(folder, name, self.feed.tray.arrays)
        self._given_before = self._given
        for entry in self.journal.recover(self._recorded):
            with storage.reading(folder / name, "journal"):
                self._recover(entry)

    def _recover(self, entry: Entry) -> None:
        """Apply a journal entry that was written after the last checkpoint."""

    def _replay(self) -> bool:
        if not self.journal or self._given == self.journal.end:
            return False
        arrays, _, self._given = self.journal.read(self._given)
        if arrays:
            self.feed.give(arrays)
        return True

    def secure(self) -> None:
        """Bring the journal to the disk."""
        if self.journal:
            self.journal.sync()

    @property
    def place(self) -> Place:
        """Where a checkpoint of this moment would stand."""
        return Place(self._given, self.awaits_checkpoint)

    def saved(self, written: bool) -> None:
        """See `saved_at`."""
        self.saved_at(self.place, written)

    def saved_at(self, place: Place, written: bool) -> None:
        """Keep only what the last two checkpoints need. It may have moved on since the later."""
        if self.journal and written:
            self.journal.close()
            self.journal.forget(self._given_before)
            self._given_before = place.given

    def snapshot(self) -> dict[str, Array]:
        """The places in the journal."""
        recorded = self.journal.end if self.journal else 0
        return {"journal": np.array([self._given, recorded], np.int64)}

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Carry on from a snapshot."""
        self._given, self._recorded = saved["journal"].astype(np.int64, casting="no").tolist()
        if not 0 <= self._given <= self._recorded:
            raise DataError("its places in the journal contradict one another")

    def close(self, failed: bool) -> None:
        """Finish the journal."""
        if self.journal:
            self.journal.close()


class AcknowledgingPump(JournalPump):
    """A source whose journalled rows may be acknowledged, so a stop must write them out."""

    @property
    def is_behind(self) -> bool:
        """Whether the feed or the journal has rows that have not entered the graph."""
        return not self.feed.empty or bool(self.journal and self._given < self.journal.end)

    def catch_up(self) -> bool:
        """Pass such rows on, and take no new ones. Returns whether there were any."""
        return self._replay() if self.feed.hungry else self.feed.refill()


class PipePump(JournalPump):
    """Takes a pipe to go on where it left off. While the graph is held up, it can read ahead.

    A read may block, and changes nothing that is saved. It happens within `while_reading`.
    """

    repeatable = False
    while_reading: Callable[[], AbstractContextManager[None]] = nullcontext
    _scratch: tempfile.TemporaryDirectory[str] | None = None
    _is_full = _end_is_saved = False

    @property
    def savable(self) -> bool:
        """The next run's pipe may bring more, so the end of this one is never saved."""
        return not self.feed.ended

    @property
    def awaits_checkpoint(self) -> bool:
        """So the last checkpoint is written just before the end."""
        if self._scratch or not self.journal or self._end_is_saved:
            return False
        return self._exhausted and self._given == self.journal.end and self.feed.empty

    def saved_at(self, place: Place, written: bool) -> None:
        """Let the end through."""
        self._end_is_saved |= place.is_end
        super().saved_at(place, written)

    def serve(self) -> bool:
        """Feed the graph from the journal first."""
        if not self.feed.hungry or not self._replay():
            return super().serve()
        if self._scratch and self.journal:
            self.journal.forget(self._given)
        self.idle = False
        return True

    def _next_piece(self) -> Mapping[str, Array] | None:
        with self.while_reading():
            return super()._next_piece()

    def _rows_to_skip(self) -> int:
        return 0

    def _give(self, arrays: Mapping[str, Array]) -> None:
        if self.journal and not self._scratch:
            # What is sent on must never be ahead of what a power cut leaves.
            self._append(self.journal, arrays)
            self.journal.sync()
            self._given = self.journal.end
        self.feed.give(arrays)

    def spool(self) -> bool:
        """Read on into the journal, so that whatever fills the pipe need not wait."""
        if self._exhausted or self.feed.ended:
            return False
        if not self.journal:
            self._scratch = tempfile.TemporaryDirectory(prefix="kafflow-spool-")
            self.journal = Journal(Path(self._scratch.name), "spool", self.feed.tray.arrays)
        was_full, self._is_full = self._is_full, self.journal.end - self._given >= MOST_SPOOL_BYTES
        if self._is_full and not was_full:
            _log.warning("the spool holds %d MiB, and the input must wait", MOST_SPOOL_BYTES >> 20)
        if not self._is_full and (arrays := self._next_piece()) is not None:
            self._append(self.journal, arrays)
        return not (self._is_full or self._exhausted)

    def _append(self, journal: Journal, arrays: Mapping[str, Array]) -> None:
        journal.append(arrays)
