"""The file that a sink writes."""

import logging
import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from kafflow.errors import DataError
from kafflow.graph.block import STANDARD_STREAM, Role
from kafflow.graph.edges.outputs import (
    BACKUP_MARKER,
    PARTIAL_MARKER,
    Backup,
    Checksum,
    final_name,
    get_scope,
)
from kafflow.graph.planning.files import is_pipe
from kafflow.storage.atomic import open_stream, sync_to_disk
from kafflow.storage.checksums import compute_checksum
from kafflow.storage.locks import is_open_at, open_locked
from kafflow.storage.paths import find_unused_sibling, generate_draft_path

_MAX_HEADER_BYTES = 4096
# No CRC-32 is negative, so no file matches this.
_UNKNOWN_CHECKSUM = Checksum(0, 0, -1)
_log = logging.getLogger(__name__)


class Destination:
    """An open, locked output. An earlier file of that name is lost only if the run completes.

    A new file is written in place, so that it can be watched and its rows survive a failure.
    Otherwise the rows go to a draft. A saved state or a sender relies on the final name, so the
    first `commit` renames the draft and keeps the earlier file as a `backup`.

    Args:
        path: A file, a pipe, a device, or - for standard output.
        resume: Whether to keep the content of the file, for `cut_to`.

    Attributes:
        header_size: The number of leading bytes that the sink rewrites as the file grows.
            The checksum excludes them.
    """

    file: BinaryIO
    header_size = _MAX_HEADER_BYTES
    backup: Backup | None = None
    reopen_count = 0

    def __init__(self, path: Path, resume: bool) -> None:
        scope = get_scope()
        self.path = path
        self._is_reproducible = scope.is_reproducible
        self._is_stream = is_pipe(path, Role.WRITES)
        self._is_disposable = not self._is_stream and not path.exists()
        self._is_committed = False
        self._is_directory_synced = False
        self._target = path.resolve()
        # The working directory may change, and a symbolic link may be pointed elsewhere.
        self._visible_path = path.absolute()
        self._draft: Path | None = None
        self._locks = ExitStack()
        self._min_size = 0
        self._checksum: Checksum | None = None
        self._closed_status: os.stat_result | None = None
        if path == STANDARD_STREAM:
            self.file = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
        elif self._is_stream:
            self.file = open_stream(path)
        else:
            self.file = open_locked(path, 0 if resume else os.O_CREAT)
            if not resume and self.size():
                self._protect_existing_file()
        scope.outputs.append(self)

    def _protect_existing_file(self) -> None:
        if not os.access(self._target.parent, os.W_OK) or self._target.is_mount():
            # No rename can replace it, so it is overwritten and a copy is kept.
            suffix = f".{BACKUP_MARKER}{self._target.suffix}"
            with tempfile.NamedTemporaryFile(
                prefix="kafflow-", suffix=suffix, delete=False
            ) as copy:
                shutil.copyfileobj(self.file, copy)
            self.backup = Backup.from_path(Path(copy.name))
            self.file.truncate(self.file.seek(0))
            return
        with ExitStack() as locks:
            locks.enter_context(self.file)
            if self._is_reproducible:
                self._draft = generate_draft_path(self._target)
            else:
                # These rows cannot be read again, so the user must find them even after a kill.
                self._draft = find_unused_sibling(self._target, PARTIAL_MARKER)
            self.file = open_locked(self._draft, os.O_CREAT | os.O_EXCL)
            self._locks = locks.pop_all()
        shutil.copymode(self._target, self._draft)
        self._is_disposable = True

    @property
    def _current_path(self) -> Path:
        return self._draft or self._visible_path

    def verify(self) -> None:
        """Raise a DataError if another program has deleted, replaced or truncated the file."""
        if self._is_stream:
            return
        status = os.fstat(self.file.fileno())
        if status.st_size < self._min_size:
            change = "truncated"
        elif status.st_nlink == 0 and not is_open_at(self.file, self._current_path):
            change = "deleted or replaced"
        elif self._is_committed and not is_open_at(self.file, self._current_path):
            change = "moved"
        else:
            self._min_size = status.st_size
            return
        raise DataError(f"{self.path} was {change} by another program while it was being written")

    def commit(self, durable: bool) -> None:
        """Put the rows under the final name; and if `durable`, on the disk."""
        self.file.flush()
        self._is_disposable = False
        self._is_committed = True
        if self._draft:
            if self._target.exists():
                self.backup = Backup.create(self._target)
            self._draft.replace(self._target)
            self._draft = None
            self._locks.close()
        if durable and not self._is_stream:
            os.fsync(self.file.fileno())
            if not self._is_directory_synced:
                sync_to_disk(self._target.parent)
                self._is_directory_synced = True

    def get_checksum(self) -> Checksum | None:
        """Return the checksum of all that follows the header, reading only the new bytes."""
        if self._is_stream:
            return None
        if self.has_changed_since_close():
            return _UNKNOWN_CHECKSUM
        size = self._current_path.stat().st_size
        header_size = min(self.header_size, size)
        known = self._checksum
        if known is None or known.start != header_size:
            known = Checksum(header_size, header_size, 0)
        crc = compute_checksum(self._current_path, known.end, size, known.crc)
        self._checksum = Checksum(header_size, size, crc)
        return self._checksum

    def has_changed_since_close(self) -> bool:
        """Return whether another program has modified or removed the closed file."""
        if (closed := self._closed_status) is None:
            return False
        if not self._current_path.is_file():
            return True
        status = self._current_path.stat()
        return (status.st_size, status.st_mtime_ns) != (closed.st_size, closed.st_mtime_ns)

    def clean_up(self, has_rows: bool) -> None:
        """After a failed run: remove a new file that has no rows, or say where the rows are."""
        if self._is_disposable and not has_rows:
            (self._draft or self._target).unlink(missing_ok=True)
        elif self._draft and not self._is_reproducible:
            _log.warning("%s is unchanged; this run's rows are in %s", self.path, self._draft)

    def size(self) -> int:
        """Return the number of bytes that have reached the file."""
        return os.fstat(self.file.fileno()).st_size

    def cut_to(self, size: int) -> None:
        """Continue at byte `size`, dropping whatever was written after it. A pipe just goes on."""
        if self._is_stream:
            return
        if self.size() < size:
            raise DataError(f"{self.path} is shorter than when the graph's state was saved")
        self.file.truncate(self.file.seek(size))

    def close(self, failed: bool) -> None:
        """Finish the file. Rows that cannot be read again are kept even if the run `failed`."""
        try:
            with self._locks, self.file:
                self.file.flush()
                if not (self._is_stream or self._is_reproducible):
                    self._recover_if_deleted()
                if not failed:
                    self.verify()
                    self._publish_draft()
                if not (failed or self._is_stream):
                    self._closed_status = os.fstat(self.file.fileno())
        finally:
            if self._draft and self._is_reproducible:
                self._draft.unlink(missing_ok=True)

    def _publish_draft(self) -> None:
        if self._draft:
            partial_path = None if self._is_reproducible else self._draft
            self._draft.replace(final_name(self._target, partial_path))
            self._draft = None

    def _recover_if_deleted(self) -> None:
        if os.fstat(self.file.fileno()).st_nlink == 0:
            self._save_copy(self.file, PARTIAL_MARKER)

    def _save_copy(self, source: BinaryIO, marker: str) -> None:
        """Copy a file that no longer has a name to a sibling of the output."""
        copy_path = find_unused_sibling(self._visible_path, marker)
        with copy_path.open("xb") as copy:
            os.fchmod(copy.fileno(), os.fstat(source.fileno()).st_mode & 0o777)
            source.seek(0)
            shutil.copyfileobj(source, copy)
            copy.flush()
            os.fsync(copy.fileno())
        _log.warning("the rows that were written to %s are now in %s", self.path, copy_path)
