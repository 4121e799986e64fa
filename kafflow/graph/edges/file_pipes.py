"""The pump of a source that reads standard input or a FIFO."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from kafflow.errors import DataError
from kafflow.graph.edges.journal import Entry, Journal
from kafflow.graph.edges.pipes import PipePump
from kafflow.graph.edges.repeats import RepeatFilter, StreamDigest, pack_rows, unpack_rows
from kafflow.native import Array

# The trace of the first journal entry of a pipe that repeated nothing.
_NEW_PIPE = b"new pipe"
_ALL_RUNS = "all_runs"
_LAST_PIPE = "last_pipe"


class FilePipePump(PipePump):
    """With a state directory, skips the rows that a rerun's pipe repeats.

    It keeps a digest of all the rows so far, and one of those since the last new pipe started.
    `has_dates` tells whether a connected port carries dates.
    """

    has_dates = False
    _digests: Mapping[str, StreamDigest] = {}
    _filter: RepeatFilter | None = None
    _has_appended = False

    def _create_digest(self) -> StreamDigest:
        return StreamDigest(pack_rows(self.feed.tray.arrays, self.feed.tray.arrays)[:0].copy())

    def keep_in(self, folder: Path, name: str) -> None:
        """Take up the journal, and compare the pipe with what earlier runs have read."""
        if self.feed.tray.arrays and not self._digests:
            self._digests = {key: self._create_digest() for key in (_ALL_RUNS, _LAST_PIPE)}
        super().keep_in(folder, name)
        if self._digests:
            self._filter = RepeatFilter(list(map(replace, self._digests.values())), self.has_dates)

    def _recover(self, entry: Entry) -> None:
        self._update_digests(entry.arrays, entry.trace)

    def _append(self, journal: Journal, arrays: Mapping[str, Array]) -> None:
        is_new_pipe = self._filter and not (self._has_appended or self._filter.skipped_count)
        trace = _NEW_PIPE if is_new_pipe else b""
        journal.append(arrays, trace)
        self._has_appended = True
        self._update_digests(arrays, trace)

    def _update_digests(self, arrays: Mapping[str, Array], trace: bytes) -> None:
        if not self._digests:
            return
        if trace == _NEW_PIPE:
            self._digests = {**self._digests, _LAST_PIPE: self._create_digest()}
        rows = pack_rows(arrays, self.feed.tray.arrays)
        for digest in self._digests.values():
            digest.extend(rows)

    def _read_from(self, row: int) -> Iterator[Mapping[str, Array] | None]:
        examples = self.feed.tray.arrays
        for arrays in super()._read_from(row):
            if not (self._filter and self._filter.is_active):
                yield arrays
            elif arrays is not None:
                yield self._unpack(self._filter.filter(pack_rows(arrays, examples)))
            else:
                yield self._unpack(self._filter.release()) if self._filter.is_hold_expired else None
        if self._filter and (held := self._unpack(self._filter.finish())):
            yield held

    def _unpack(self, rows: Array) -> dict[str, Array] | None:
        return unpack_rows(rows, self.feed.tray.arrays) if len(rows) else None

    def get_notes(self) -> list[str]:
        """Return what the comparison with earlier runs has found."""
        if self._filter and (count := self._filter.skipped_count):
            return [f"skipped the first {count:,} rows, which repeat those of an earlier run"]
        if self._filter and (count := self._filter.ambiguous_count):
            return [
                f"the first {count:,} rows are identical to those of an earlier run; they were"
                " added, because a steady signal gives identical rows too"
            ]
        return []

    def snapshot(self) -> dict[str, Array]:
        """Return the offsets in the journal, and the digests."""
        saved = super().snapshot()
        for key, digest in self._digests.items():
            saved[f"{key}.head"] = digest.head
            saved[f"{key}.totals"] = np.array([digest.row_count, digest.crc], np.int64)
        return saved

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Continue from a snapshot. One of format version 1 has no digests."""
        super().restore(saved)
        if f"{_ALL_RUNS}.head" in saved:
            self._digests = {key: self._parse_digest(saved, key) for key in (_ALL_RUNS, _LAST_PIPE)}

    def _parse_digest(self, saved: Mapping[str, Array], key: str) -> StreamDigest:
        head = saved[f"{key}.head"]
        row_count, crc = saved[f"{key}.totals"].astype(np.int64, casting="no").tolist()
        expected = self._create_digest().head
        if (head.dtype, head.shape[1:]) != (expected.dtype, expected.shape[1:]):
            raise DataError("its pipe had rows of another type or width")
        if not (bool(row_count) <= len(head) <= row_count and 0 <= crc < 1 << 32):
            raise DataError("the digest of its pipe is out of range")
        return StreamDigest(head, row_count, crc)

    def close(self, failed: bool) -> None:
        """Journal the rows that are still held for comparison, so that the next run has them."""
        try:
            if self.journal and self._filter and (held := self._unpack(self._filter.release())):
                self._append(self.journal, held)
        finally:
            super().close(failed)
