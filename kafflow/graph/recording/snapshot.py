"""What a recorder holds at one moment, as plain data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from kafflow.native import Array

ROWS, COUNT, SUM, SQUARES, LOWEST, HIGHEST = range(6)
"""The columns of a lane of bins: its rows, and then figures of the values that are finite."""

Bookmark = Sequence[int]
"""The stride and the end of a lane that has been read."""


@dataclass
class Snapshot:
    """A header that JSON can hold, and the arrays that it names.

    The header has `seconds`, the time that each block has taken, and `pictures`. Each of those has
    its `block`, `kind`, `title`, `caption`, `wide`, its kind's settings, and `lanes`. A lane has a
    `role`, a `label`, and the name of its `array`. Element n of a recorded lane stands for the
    `stride` rows from `start + n * stride` on, of a stream that has come to row `end` at `rate`.
    `is_rerun` says that the run carries on from a saved state, and has had no new row, and
    `stands_in` that no block has a picture, so these are of the streams that reach the ends.
    """

    header: dict[str, Any]
    arrays: dict[str, Array]

    def recorded_lanes(self) -> Iterator[dict[str, Any]]:
        """The lanes that follow a stream, of all pictures."""
        lanes = (lane for picture in self.header["pictures"] for lane in picture["lanes"])
        return (lane for lane in lanes if "end" in lane)

    def bookmarks(self) -> dict[str, Bookmark]:
        """What a recorder needs to know to leave out what this snapshot has."""
        return {lane["array"]: (lane["stride"], lane["end"]) for lane in self.recorded_lanes()}

    def complete(self, earlier: Self) -> None:
        """Put back the slots that were `omitted`, from the snapshot whose bookmarks were given."""
        starts = {lane["array"]: lane["start"] for lane in earlier.recorded_lanes()}
        for lane in self.recorded_lanes():
            if slots := self.header["omitted"].pop(name := lane["array"], 0):
                stop = (lane["start"] - starts[name]) // lane["stride"]
                before = earlier.arrays[name][stop - slots : stop]
                self.arrays[name] = np.concatenate([before, self.arrays[name]])
                lane["start"] -= slots * lane["stride"]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One snapshot from those of a graph's nodes, whose blocks all differ."""
        shown = [part for part in parts if not part.header["stands_in"]] or parts
        pictures = [picture for part in shown for picture in part.header["pictures"]]
        seconds = {name: spent for part in parts for name, spent in part.header["seconds"].items()}
        arrays = {name: array for part in parts for name, array in part.arrays.items()}
        is_rerun = all(part.header["is_rerun"] for part in parts)
        return cls({"pictures": pictures, "seconds": seconds, "is_rerun": is_rerun}, arrays)
