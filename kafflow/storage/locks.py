"""Exclusive locks that keep two runs from writing one file."""

import errno
import fcntl
import gc
import os
from pathlib import Path
from typing import BinaryIO

from kafflow.errors import BusyError


def try_lock(descriptor: int) -> bool:
    """Lock an open file until it is closed. Returns False if another open file holds the lock."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        # Some network file systems have no locks.
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP):
            raise
    return True


def open_locked(path: Path, flags: int = 0) -> BinaryIO:
    """Open `path` for reading and writing with the extra `os.open` flags, and lock it.

    Raises:
        BusyError: Another run has the file open.
    """
    file = os.fdopen(os.open(path, os.O_RDWR | flags, 0o666), "r+b")
    if not try_lock(file.fileno()):
        # A graph that a notebook has discarded holds its locks until it is collected.
        gc.collect()
    if try_lock(file.fileno()) and is_open_at(file, path):
        return file
    file.close()
    raise BusyError(f"another run is writing {path}; wait for it, or choose another output")


def is_open_at(file: BinaryIO, path: Path) -> bool:
    """Return whether `path` still names the open `file`."""
    try:
        return os.path.samestat(os.fstat(file.fileno()), path.stat())
    except FileNotFoundError:
        return False
