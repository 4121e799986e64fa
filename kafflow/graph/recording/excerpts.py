"""The tape that keeps stretches of a stream as they are."""

import math

import numpy as np

from kafflow.graph.recording.snapshot import Bookmark
from kafflow.graph.recording.tapes import Spacing, Tap, Tape, Track
from kafflow.native import Array, inlined
from kafflow.native.rows import copy_values


class Excerpts(Tape):
    """Keeps the first `length` rows of each slot, in the stream's first or in `every_channel`."""

    track: Track
    words: int

    def __init__(
        self, tap: Tap, spacing: Spacing, length: int, every_channel: bool = False
    ) -> None:
        # Copying does not care what the bytes mean, so one compiled version serves all types.
        self.track, self._dtype = Track(tap, np.dtype(np.float32)), tap.dtype
        self._shape = (length, tap.width) if every_channel else (length,)
        self.words = math.prod(self._shape[1:]) * tap.dtype.itemsize // 4
        super().__init__(spacing, length * self.words, np.float32)

    def read(self, known: Bookmark | None = None) -> tuple[Array, dict[str, int]]:
        """The excerpts, as (slots, length) or (slots, length, channels). NaN fills the last up."""
        slots, where = super().read(known)
        excerpts = slots.view(self._dtype).reshape(len(slots), *self._shape)
        filled = where["end"] - where["start"] - (len(slots) - 1) * where["stride"]
        excerpts[-1:, filled:] = math.nan
        return excerpts, where

    @inlined
    def end(self) -> int:
        """An input's position also counts padding."""
        return int(min(self.track.position[0], self.track.ring.written))

    @inlined
    def show(self, count: int) -> int:
        """See `Tape.show`."""
        return self.track.place(self.seen, count)

    @inlined
    def take(self, place: int, offset: int, first: int, count: int) -> None:
        """See `Tape.take`."""
        samples, slots, words = self.track.window.samples, self.slots, self.words
        count = max(min(count, slots.shape[1] // words - offset), 0)
        if samples.shape[1] == words:
            to = place * slots.shape[1] + offset * words
            copy_values(slots, to, samples, first * words, count * words)
            return
        for t in range(count):
            for word in range(words):
                slots[place, (offset + t) * words + word] = samples[first + t, word]

    @inlined
    def merge(self, place: int, later: int) -> None:
        """The earlier excerpt stays."""
