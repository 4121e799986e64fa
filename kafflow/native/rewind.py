"""Puts a struct back as it was built, from compiled code."""

from collections.abc import Iterator

import numpy as np

from kafflow.native.calls import Entry
from kafflow.native.copies import Copies
from kafflow.native.memory import Array
from kafflow.native.structs import Struct


def memory_of(*structs: Struct) -> Iterator[Array]:
    """The numbers and the arrays of these structs and of all within them."""
    for part in (part for struct in structs for _, part in struct._tree()):
        # An entry learns its function's address after it is built, and must keep it.
        if not isinstance(part, Entry):
            yield part._memory
            yield from (each for each in part._references.values() if isinstance(each, np.ndarray))


class Rewind(Copies):
    """A record of new structs and all within them, which `run` makes as new again.

    Memory that is all zeros needs no copy.
    """

    def __init__(self, *structs: Struct) -> None:
        super().__init__(
            [(live, live.copy() if live.any() else None) for live in memory_of(*structs)]
        )

    def records_of(self, memory: Array) -> Iterator[Array]:
        """The bytes from which it would put a piece of memory back, for the caller to change."""
        offsets = memory.ctypes.data - self.spans[:, 0]
        for index in np.flatnonzero((offsets >= 0) & (offsets < self.spans[:, 2])):
            live, kept = self.pairs[index]
            if kept is None:
                self.pairs[index] = live, (kept := np.zeros_like(live))
                self.spans[index, 1] = kept.ctypes.data
            yield kept.reshape(-1).view(np.uint8)[offsets[index] :][: memory.nbytes]
