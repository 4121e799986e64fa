"""The rows that a sender holds until they are safe."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from kafflow.errors import DataError
from kafflow.native import Array, aligned_zeros, compiled
from kafflow.native.compiler import pinned
from kafflow.net.wire import MOST_INDEX, Mark

_DIGEST_MASK = (1 << 64) - 1


@compiled
def _digest(words: Array, place: int, count: int, position: int) -> int:
    """A sum over words and their positions, so it is the same however the stream is cut up."""
    total, key = np.uint64(0), np.uint64(position + 1) * np.uint64(0x9E3779B97F4A7C15)
    for word in words[place : place + count]:
        bits = (key + np.uint64(word)) * np.uint64(0xBF58476D1CE4E5B9)
        total += bits ^ (bits >> np.uint64(29))
        key += np.uint64(0x9E3779B97F4A7C15)
    return total  # type: ignore[return-value]


def compiled_digest() -> Callable[[Array, int, int, int], int]:
    """The digest of some words of an array, given their position in a stream."""
    return pinned(_digest, (np.zeros(0, np.uint32), 0, 0, 0))


class Backlog:
    """A ring of rows from `first` up to `last`, in columns. Row n lies at n % capacity.

    The first `digested` columns are the stream itself. The others are for a packer's own use.
    """

    def __init__(
        self, columns: Sequence[tuple[np.dtype[Any], int]], digested: int, capacity: int
    ) -> None:
        self.capacity, self.first, self.last = capacity, Mark(), 0
        self.columns = [aligned_zeros((capacity, width), dtype) for dtype, width in columns]
        self._words = [rows.reshape(-1).view(np.uint32) for rows in self.columns[:digested]]

    @property
    def room(self) -> int:
        """How many more rows fit."""
        return self.capacity - (self.last - self.first.rows)

    def spans(self, start: int, stop: int) -> Iterator[tuple[int, slice]]:
        """Each unbroken run of these rows: the index of its first, and where it lies."""
        while start < stop:
            place = start % self.capacity
            count = min(stop - start, self.capacity - place)
            yield start, slice(place, place + count)
            start += count

    def append(self, columns: Sequence[Array]) -> None:
        """Add rows to the first columns. There must be room."""
        count, place = len(columns[0]), self.last % self.capacity
        fitting = self.capacity - place
        for ring, rows in zip(self.columns, columns, strict=False):
            if count <= fitting:
                ring[place : place + count] = rows
            else:
                ring[place:], ring[: count - fitting] = rows[:fitting], rows[fitting:]
        self.last += count

    def compile(self) -> None:
        """Prepare `extend`."""
        self._digest = compiled_digest()

    def extend(self, mark: Mark, stop: int) -> Mark:
        """The mark at a later row."""
        total = mark.digest
        for start, span in self.spans(mark.rows, stop):
            for words in self._words:
                each = len(words) // self.capacity
                count = each * (span.stop - span.start)
                total += self._digest(words, each * span.start, count, each * start)
        return Mark(stop, total & _DIGEST_MASK)

    def snapshot(self) -> dict[str, Array]:
        """Copies of the rows, and their place."""
        places = np.arange(self.first.rows, self.last) % self.capacity
        saved = {f"rows{i}": rows.take(places, 0) for i, rows in enumerate(self.columns)}
        return saved | {"first": np.array(self.first, np.uint64)}

    def restore(self, saved: Mapping[str, Array]) -> None:
        """Fill an empty backlog from a snapshot."""
        columns = [saved[f"rows{i}"] for i in range(len(self.columns))]
        if len(columns[0]) > self.capacity:
            raise DataError("it holds more undelivered rows than window_mib has room for")
        self.first = Mark(*saved["first"].astype(np.uint64, casting="no").tolist())
        shapes = [(len(columns[0]), ring.shape[1]) for ring in self.columns]
        if self.first.rows > MOST_INDEX or [rows.shape for rows in columns] != shapes:
            raise DataError("its undelivered rows are out of shape or range")
        self.last = self.first.rows
        self.append(columns)
