"""A log on disk of what a source gave, for a source that cannot give it again."""

import bisect
import os
import struct
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from kafflow.errors import DataError
from kafflow.native import Array
from kafflow.storage import sync_to_disk

_SIZES = struct.Struct("<QQ")
_CHECKS = struct.Struct("<II")
_HEAD_BYTES = _SIZES.size + _CHECKS.size
_SEGMENT_BYTES = 1 << 24
# Each entry is flushed, so the buffer only joins a small body to its head.
_BUFFER_BYTES = 1 << 13


class Entry(NamedTuple):
    """Some rows, what the source noted beside them, and the offset of the next entry."""

    arrays: dict[str, Array]
    trace: bytes
    end: int


class Journal:
    """Entries one after another, in files that are named by the offset of their first byte."""

    def __init__(self, folder: Path, name: str, examples: Mapping[str, Array]) -> None:
        self._folder, self._name, self._examples = folder, name, examples
        self._row_bytes = sum(rows[0].nbytes for rows in examples.values())
        paths = folder.glob(f"{name}-{'[0-9]' * 20}")
        self._starts = sorted(int(path.name.split("-")[-1]) for path in paths)
        self._file: BinaryIO | None = None
        self._unsynced = False
        self.end = 0

    def _path(self, start: int) -> Path:
        return self._folder / f"{self._name}-{start:020}"

    def recover(self, offset: int) -> Iterator[Entry]:
        """The entries from an offset on. One that a crash cut short is dropped."""
        while entry := self._find(offset):
            offset = entry.end
            yield entry
        if self._starts and self._starts[-1] > offset:
            raise DataError(f"a file of the journal {self._folder / self._name} is cut off or gone")
        self.end = offset

    def _find(self, offset: int) -> Entry | None:
        if not (place := bisect.bisect(self._starts, offset)):
            return None
        with (path := self._path(start := self._starts[place - 1])).open("rb") as file:
            file.seek(offset - start)
            if len(head := file.read(_HEAD_BYTES)) < _HEAD_BYTES or not any(head):
                return None
            rows, traced = _SIZES.unpack_from(head)
            checks, size = _CHECKS.unpack_from(head, _SIZES.size), rows * self._row_bytes + traced
            sound = checks[0] == zlib.crc32(head[: _SIZES.size])
            if sound and size > os.fstat(file.fileno()).st_size - file.tell():
                return None
            body = file.read(size * sound)
        if not sound or checks[1] != zlib.crc32(body):
            raise DataError(f"the journal {path} is damaged at byte {offset - start:,}")
        arrays, place = {}, 0
        for port, like in self._examples.items():
            arrays[port] = np.ndarray((rows, like.shape[1]), like.dtype, body, place)
            place += arrays[port].nbytes
        return Entry(arrays, body[place:], offset + _HEAD_BYTES + size)

    def read(self, offset: int) -> Entry:
        """The entry at an offset before the end."""
        if not (entry := self._find(offset)):
            raise DataError(f"a file of the journal {self._folder / self._name} is cut off or gone")
        return entry

    def append(self, arrays: Mapping[str, Array], trace: bytes = b"") -> None:
        """Add an entry. It outlasts the process at once, and a power cut after `sync`."""
        examples = self._examples.items() if arrays else ()
        columns = [np.ascontiguousarray(arrays[port], like.dtype) for port, like in examples]
        body = b"".join([*columns, trace])
        sizes = _SIZES.pack(len(columns[0]) if columns else 0, len(trace))
        if self._file is None or self._file.tell() > _SEGMENT_BYTES:
            self._file = self._next_file()
        self._file.write(sizes + _CHECKS.pack(zlib.crc32(sizes), zlib.crc32(body)))
        self._file.write(body)
        self._file.flush()
        self.end, self._unsynced = self.end + _HEAD_BYTES + len(body), True

    def _next_file(self) -> BinaryIO:
        self.close()
        file = self._path(self.end).open("wb", buffering=_BUFFER_BYTES)
        self._starts = sorted({*self._starts, self.end})
        sync_to_disk(self._folder)
        return file

    def sync(self) -> None:
        """Wait until the disk has every entry."""
        if self._file and self._unsynced:
            os.fsync(self._file.fileno())
        self._unsynced = False

    def forget(self, offset: int) -> None:
        """Delete the files that end before an offset."""
        while len(self._starts) > 1 and self._starts[1] <= offset:
            self._path(self._starts.pop(0)).unlink(missing_ok=True)

    def close(self) -> None:
        """Finish the present file. Another entry would start a new one."""
        if self._file:
            with self._file:
                self.sync()
        self._file = None
