"""Recognizes a pipe that starts again with the rows that earlier runs have processed."""

import math
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kafflow.errors import DataError
from kafflow.native import Array

_MAX_HEAD_BYTES = 1 << 16
_MIN_HEAD_ROWS = 64
# A steady sensor gives equal rows in any two runs. So many distinct ones are no coincidence.
_MIN_DISTINCT_ROWS = 8
_MAX_HOLD_S = 2.0


def pack_rows(arrays: Mapping[str, Array], examples: Mapping[str, Array]) -> Array:
    """Return the rows of all the ports in `examples` as one (rows, bytes) array."""
    columns = (np.ascontiguousarray(arrays[port], like.dtype) for port, like in examples.items())
    return np.hstack([column.view(np.uint8) for column in columns])


def unpack_rows(rows: Array, examples: Mapping[str, Array]) -> dict[str, Array]:
    """Invert `pack_rows`."""
    ends = np.cumsum([like[0].nbytes for like in examples.values()])
    columns = zip(examples.items(), np.split(rows, ends[:-1], axis=1), strict=True)
    return {port: np.ascontiguousarray(data).view(like.dtype) for (port, like), data in columns}


@dataclass
class StreamDigest:
    """The first rows of a stream as `head`, and the number and the CRC-32 of all its rows."""

    head: Array
    row_count: int = 0
    crc: int = 0

    def extend(self, rows: Array) -> None:
        """Add packed rows."""
        capacity = max(_MAX_HEAD_BYTES // max(rows.shape[1], 1), _MIN_HEAD_ROWS)
        if self.row_count < capacity:
            self.head = np.concatenate([self.head, rows[: capacity - self.row_count]])
        self.row_count += len(rows)
        self.crc = zlib.crc32(rows.data, self.crc)


class RepeatFilter:
    """Drops the start of a pipe if it equals one of the `earlier` streams.

    Rows are held while they equal the start of such a stream but do not yet prove a repeat.

    Args:
        earlier: The digests of the streams that may be repeated.
        has_dates: Whether the rows have dates, so that one equal row proves a repeat.

    Attributes:
        skipped_count: The number of rows that were dropped.
        ambiguous_count: The length of a stream that recurred whole but was not dropped.
    """

    def __init__(self, earlier: list[StreamDigest], has_dates: bool) -> None:
        self._min_distinct_rows = 1 if has_dates else _MIN_DISTINCT_ROWS
        self._candidates = [digest for digest in earlier if digest.row_count]
        self._repeated: list[StreamDigest] = []
        self._first_rows = earlier[0].head[:0]
        self._released_count = 0
        self._hold_deadline = math.inf
        self._crc = 0
        self.skipped_count = 0
        self.ambiguous_count = 0

    @property
    def is_active(self) -> bool:
        """Whether further rows must go through `filter`."""
        return bool(self._candidates or self._repeated)

    @property
    def is_hold_expired(self) -> bool:
        """Whether the held rows are arriving live, and must not be delayed any longer."""
        return time.monotonic() > self._hold_deadline

    def filter(self, rows: Array) -> Array:
        """Take packed rows, and return those that are new."""
        if self._repeated:
            return self._skip(rows)
        self._first_rows = np.concatenate([self._first_rows, rows])
        self._candidates = [digest for digest in self._candidates if self._matches(digest)]
        provable = [digest for digest in self._candidates if self._is_proof(digest.head)]
        if provable and not self._released_count:
            if self._is_proof(self._first_rows[: max(len(digest.head) for digest in provable)]):
                self._repeated = sorted(provable, key=lambda digest: digest.row_count)
                self._candidates = []
                return self._skip(self.release())
            self._hold_deadline = min(self._hold_deadline, time.monotonic() + _MAX_HOLD_S)
            return rows[:0]
        seen_count = len(self._first_rows)
        for digest in self._candidates:
            if digest.row_count == len(digest.head) <= seen_count:
                self.ambiguous_count = max(self.ambiguous_count, digest.row_count)
        self._candidates = [digest for digest in self._candidates if len(digest.head) > seen_count]
        return self.release()

    def _matches(self, digest: StreamDigest) -> bool:
        count = min(len(self._first_rows), len(digest.head))
        return np.array_equal(self._first_rows[:count], digest.head[:count])

    def _is_proof(self, rows: Array) -> bool:
        return len(set(map(bytes, rows))) >= self._min_distinct_rows

    def _skip(self, rows: Array) -> Array:
        while self._repeated and len(rows):
            digest = self._repeated[0]
            count = min(digest.row_count - self.skipped_count, len(rows))
            self._crc = zlib.crc32(rows[:count].data, self._crc)
            self.skipped_count += count
            rows = rows[count:]
            if self.skipped_count < digest.row_count:
                break
            self._repeated = [] if self._crc == digest.crc else self._repeated[1:]
            if self._crc != digest.crc and not self._repeated:
                raise _build_error(f"differs within its first {digest.row_count:,} rows")
        return rows

    def release(self) -> Array:
        """Return the rows that are held, and hold no more."""
        held = self._first_rows[self._released_count :]
        self._released_count = len(self._first_rows)
        self._hold_deadline = math.inf
        return held

    def finish(self) -> Array:
        """Return the held rows of a pipe that has ended."""
        if self._repeated:
            expected_count = self._repeated[0].row_count
            raise _build_error(f"ends after {self.skipped_count:,} of {expected_count:,} rows")
        return self.release()


def _build_error(difference: str) -> DataError:
    return DataError(
        f"the pipe repeats the start of what earlier runs have read, but {difference}, so"
        " nothing was added; pipe only new rows, or use another --state and output"
    )
