"""Writes a file so that a crash leaves either its old content or its new content."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from kafflow.storage.paths import find_descriptor, generate_draft_path, is_stream


def sync_to_disk(path: Path) -> None:
    """Wait until the content of a file, or the entries of a directory, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def open_stream(path: Path) -> BinaryIO:
    """Open a pipe, a device or a descriptor for writing.

    A descriptor is duplicated, because opening /dev/stdout would truncate a redirected file.
    """
    descriptor = find_descriptor(path)
    return path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path` when the context ends without an error.

    A pipe, a device or a descriptor cannot be replaced, so it is written directly.
    """
    try:
        with open_stream(Path(path)) if is_stream(Path(path)) else _write_draft(Path(path)) as file:
            yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def _write_draft(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()
    draft_path = generate_draft_path(target)
    try:
        with draft_path.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft_path)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft_path.replace(target)
        sync_to_disk(target.parent)
    finally:
        draft_path.unlink(missing_ok=True)
