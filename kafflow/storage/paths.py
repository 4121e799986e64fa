"""Classifies paths, and names the files that are written beside an output."""

import os
import secrets
from itertools import count
from pathlib import Path

# File systems allow 255 bytes in a name. The rest is for the marker and the suffix.
_MAX_STEM_BYTES = 200
_MAX_SYMLINK_DEPTH = 40
_DRAFT_TOKEN_BYTES = 6


def find_descriptor(path: Path) -> int | None:
    """Return the file descriptor that a path such as /dev/stdout names, or None."""
    for _ in range(_MAX_SYMLINK_DEPTH):
        if path.name.isdecimal() and path.parent.resolve() == Path("/dev/fd").resolve():
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def is_stream(path: Path) -> bool:
    """Return whether output to `path` can only be appended: a pipe, a device or a descriptor."""
    return find_descriptor(path) is not None or (path.exists() and not path.is_file())


def _truncate_name(name: str) -> str:
    return os.fsencode(name)[:_MAX_STEM_BYTES].decode(errors="ignore")


def get_draft_prefix(target: Path) -> Path:
    """Return the path that every draft of `target` starts with."""
    return target.with_name(f".{_truncate_name(target.name)}")


def generate_draft_path(target: Path) -> Path:
    """Return a unique hidden path in the directory of `target`, for one rename to replace it."""
    return Path(f"{get_draft_prefix(target)}.{secrets.token_hex(_DRAFT_TOKEN_BYTES)}.partial")


def find_unused_sibling(path: Path, marker: str) -> Path:
    """Return the first of out.MARKER.csv, out.MARKER-2.csv and so on that does not exist."""
    markers = (f"{marker}-{number}" if number > 1 else marker for number in count(1))
    names = (f"{_truncate_name(path.stem)}.{each}{path.suffix}" for each in markers)
    return next(sibling for sibling in map(path.with_name, names) if not os.path.lexists(sibling))
