"""Frames that carry only the samples which a shared predictor missed.

Each also has a hash of all its values as the node worked them out. If the hub's differ in any bit,
it uses none of them, and both ends start a new predictor at that frame.
"""

import hashlib
import struct
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from kafflow.errors import DataError
from kafflow.native import Array
from kafflow.net.backlog import Backlog
from kafflow.net.packing import Packer, Unpacker
from kafflow.net.wire import RESET, Greeting, Head, Layout, WireError
from kafflow.sensing.surprise import HOLDING_WOULD_SEND, ROWS, SENT, TRUSTED, SurpriseCoder

_HASH_BYTES = 8
_SURPRISE = struct.Struct("<Bd")
# A place's top bit, which no frame is long enough to need.
_TRUSTED_PLACE = ROWS


def _hash(values: Array) -> bytes:
    return hashlib.blake2b(values.data, digest_size=_HASH_BYTES).digest()


class SurprisePacker(Packer):
    """Codes rows just before they are first sent, and keeps the result in case they go again."""

    columns: ClassVar = [(np.dtype(float), 1), (np.dtype(np.uint8), 1)]

    def __init__(self, backlog: Backlog, layout: Layout, greeting: Greeting) -> None:
        super().__init__(backlog, layout, greeting)
        self._samples, self._values, self._marks = (rows[:, 0] for rows in backlog.columns)
        self._coder = SurpriseCoder(greeting.tolerance)
        self._coded = self._reset_at = self._sent = self._holding_sends = self._resets = 0

    def compile(self) -> None:
        """Compile the predictor."""
        self._coder.encode(0)

    def _count(self, marks: Array, sign: int) -> None:
        self._sent += sign * int(np.count_nonzero(marks & SENT))
        self._holding_sends += sign * int(np.count_nonzero(marks & HOLDING_WOULD_SEND))

    def skip(self, stop: int) -> None:
        """Bring the predictor up to a row."""
        coder = self._coder
        while self._coded < stop:
            _, span = next(self._backlog.spans(self._coded, min(stop, self._coded + ROWS)))
            count = span.stop - span.start
            coder.values[:count] = self._samples[span]
            coder.encode(count)
            self._values[span], self._marks[span] = coder.values[:count], coder.marks[:count]
            self._count(self._marks[span], 1)
            self._coded += count

    def pack(self, start: int, pressing: bool) -> tuple[int, int, list[Any]]:
        """Rows that were all predicted wait for a surprise, a full frame or a heartbeat."""
        backlog = self._backlog
        stop = min(start + ROWS, self._reset_at if start < self._reset_at else backlog.last)
        _, span = next(backlog.spans(start, stop))
        count = span.stop - span.start
        self.skip(start + count)
        values, marks = self._values[span], self._marks[span]
        surprises = [
            _SURPRISE.pack(row + _TRUSTED_PLACE * bool(mark & TRUSTED), values[row])
            for row, mark in enumerate(marks.tolist())
            if mark & SENT
        ]
        if not (pressing or surprises or start + count < backlog.last or not backlog.room):
            return 0, 0, []
        return count, RESET * (0 < start == self._reset_at), [_hash(values), *surprises]

    def diverged(self, start: int) -> None:
        """Code the rows again, with a new predictor."""
        for _, span in self._backlog.spans(start, self._coded):
            self._count(self._marks[span], -1)
        self._coder.reset()
        self._coded = self._reset_at = start
        self._resets += 1

    def figures(self) -> dict[str, float | int | str]:
        """The share of samples sent, beside that of holding the last value."""
        percent = 100 / max(self._coded, 1)
        shares = {"sent_percent": self._sent, "baseline_hold_percent": self._holding_sends}
        resets = {"resynchronized": self._resets} if self._resets else {}
        return {**{name: count * percent for name, count in shares.items()}, **resets}

    def snapshot(self) -> dict[str, Array]:
        """The predictor, and the counts."""
        counts = self._coded, self._reset_at, self._sent, self._holding_sends, self._resets
        return self._coder.snapshot() | {"counts": np.array(counts, np.int64)}

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Carry on from a snapshot."""
        self._coder.restore(saved)
        counts = saved["counts"].astype(np.int64, casting="no").tolist()
        self._coded, self._reset_at, self._sent, self._holding_sends, self._resets = counts
        backlog = self._backlog
        if not (
            backlog.first.rows <= self._coded <= backlog.last and self._reset_at <= self._coded
        ):
            raise DataError("its predictor is not at the rows that it holds")


class SurpriseUnpacker(Unpacker):
    """Gives the values, and 1 beside each that was sent."""

    remembers = True

    def __init__(self, layout: Layout, greeting: Greeting) -> None:
        self._coder = SurpriseCoder(greeting.tolerance)
        self.compile()

    def compile(self) -> None:
        """Compile the predictor."""
        self._coder.decode(0)

    def unpack(self, head: Head, body: memoryview) -> list[Array] | None:
        """Predict the rest, and check all against the node's hash."""
        count, given = head.rows, len(body) - _HASH_BYTES
        if count > ROWS or given < 0 or given % _SURPRISE.size:
            raise WireError(f"it has {len(body):,} bytes for {count:,} rows sent on surprise")
        values, marks = (
            self._coder.values[:count, np.newaxis],
            self._coder.marks[:count, np.newaxis],
        )
        marks.fill(0)
        for place, value in _SURPRISE.iter_unpack(body[_HASH_BYTES:]):
            trusted, row = divmod(place, _TRUSTED_PLACE)
            if row >= count:
                raise WireError("it places a sample beyond its rows")
            values[row, 0], marks[row, 0] = value, SENT | TRUSTED * trusted
        if head.flags & RESET:
            self.reset()
        self._coder.decode(count)
        return [values.copy(), marks & SENT] if _hash(values) == body[:_HASH_BYTES] else None

    def reset(self) -> None:
        """Start a new predictor."""
        self._coder.reset()

    def snapshot(self) -> bytes:
        """The predictor's fields, one after another: a thousand of them would be slow by name."""
        return b"".join(array.tobytes() for array in self._coder.snapshot().values())

    def restore(self, saved: bytes) -> None:
        """Carry on from a snapshot."""
        fields, start = self._coder.snapshot(), 0
        if len(saved) != sum(array.nbytes for array in fields.values()):
            raise DataError("its predictors are those of another version of kafflow")
        for path, like in fields.items():
            fields[path] = np.ndarray(like.shape, like.dtype, saved, start)
            start += like.nbytes
        self._coder.restore(fields)
