"""Turns rows round, in a temporary file."""

import tempfile
import weakref
from collections.abc import Iterator, Mapping

import numpy as np

from kafflow.native import Array

_PIECE_BYTES = 1 << 20


class Spool:
    """Takes (rows, width) arrays by name, and gives the rows back last first."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        self._row = np.dtype([])

    def add(self, arrays: Mapping[str, Array]) -> None:
        """Take more rows."""
        self._names = list(arrays)
        self._row = np.dtype([("", rows.dtype, rows.shape[1:]) for rows in arrays.values()])
        records = np.empty(len(arrays[self._names[0]]), self._row)
        for index, rows in enumerate(arrays.values()):
            records[f"f{index}"] = rows
        self._file.write(records.tobytes())

    def backwards(self) -> Iterator[dict[str, Array]]:
        """All the rows, in pieces. This ends the spool."""
        end = self._file.tell()
        while end:
            size = min(end, max(_PIECE_BYTES // self._row.itemsize, 1) * self._row.itemsize)
            end = self._file.seek(end - size)
            records = np.frombuffer(self._file.read(size), self._row)[::-1]
            yield {name: records[f"f{i}"].copy() for i, name in enumerate(self._names)}
        self.close()
