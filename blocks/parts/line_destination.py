"""A text output that follows its path when another program rotates, replaces or truncates it."""

import fcntl
import logging
import os
from typing import BinaryIO

from kafflow.blocks.parts.destination import Destination
from kafflow.graph.edges.outputs import BACKUP_MARKER
from kafflow.storage.locks import is_open_at, open_locked

_COMPARED_TAIL_BYTES = 256
_log = logging.getLogger(__name__)


def _read_tail(file: BinaryIO, byte_count: int) -> bytes:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), byte_count, max(size - byte_count, 0))


class LineDestination(Destination):
    """Appends whole lines, as a logger does.

    A run that can be repeated fails if its output is changed, because its result would be
    incomplete. Any other continues in the file that is now at the path.
    """

    header_size = 0
    _header = b""
    _offset = 0

    def start(self, header: bytes, offset: int | None) -> int:
        """Write `header`, or continue at byte `offset`. Returns the offset reached."""
        self._header = header
        if offset is None:
            self._write(header)
        else:
            self.cut_to(offset)
            self._offset = offset
        if self._follows_path:
            # Without this flag, a write just after a truncation would leave a hole of NUL bytes.
            flags = fcntl.fcntl(self.file, fcntl.F_GETFL)
            fcntl.fcntl(self.file, fcntl.F_SETFL, flags | os.O_APPEND)
        return self._offset

    @property
    def _follows_path(self) -> bool:
        return not (self._is_stream or self._is_reproducible)

    def append(self, lines: bytes) -> int:
        """Write `lines` to the file that the path names. Returns the offset reached."""
        self._follow_path()
        self._write(lines)
        while self._follows_path and self._has_changed():
            is_rotated = self._reopen()
            if is_rotated or _read_tail(self.file, len(lines)) == lines:
                break
            self._write(lines)
        return self._offset

    def verify(self) -> None:
        """Fail only in a run that does not follow its path."""
        if not self._follows_path:
            super().verify()

    def _write(self, data: bytes) -> None:
        self._offset += self.file.write(data)
        self.file.flush()

    def _has_changed(self) -> bool:
        return self.size() != self._offset or not is_open_at(self.file, self._current_path)

    def _follow_path(self) -> None:
        if self._follows_path and self._has_changed():
            self._reopen()

    def _recover_if_deleted(self) -> None:
        self._follow_path()

    def _reopen(self) -> bool:
        """Continue at the end of the file at the path. Returns whether the old one was renamed."""
        _log.warning("%s was changed by another program; continuing at its end", self.path)
        is_rotated = False
        if not is_open_at(self.file, self._current_path):
            is_replaced = self._current_path.exists()
            new_file = open_locked(self._current_path, os.O_CREAT | os.O_APPEND)
            with self.file as old_file:
                self.file = new_file
                is_rotated = os.fstat(old_file.fileno()).st_nlink > 0
                # An editor saves what it read earlier, without the rows that have come since.
                tails = {_read_tail(file, _COMPARED_TAIL_BYTES) for file in (old_file, new_file)}
                if is_replaced and not is_rotated and len(tails) > 1:
                    self._save_copy(old_file, BACKUP_MARKER)
            self._target = self._visible_path.resolve()
            self._is_directory_synced = False
        self._checksum = None
        self.reopen_count += 1
        self._offset = self.size()
        if self._offset == 0:
            self._write(self._header)
        elif _read_tail(self.file, 1) != b"\n":
            self._write(b"\n")
        return is_rotated
