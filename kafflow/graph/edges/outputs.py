"""Lets the graph reach the files that a sink opens, so that no sink need make them safe."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol, Self

from kafflow.storage.paths import find_unused_sibling, is_stream

BACKUP_MARKER = "previous"
PARTIAL_MARKER = "partial"


class Backup(NamedTuple):
    """The earlier content of an output, which is kept until the run that replaced it completes."""

    path: str
    size: int
    modified_ns: int

    @classmethod
    def from_path(cls, path: Path) -> Self:
        """Describe the file at `path` as it is now."""
        status = path.stat()
        return cls(str(path), status.st_size, status.st_mtime_ns)

    @classmethod
    def create(cls, path: Path) -> Self:
        """Rename the file at `path` to a backup."""
        return cls.from_path(path.rename(find_unused_sibling(path, BACKUP_MARKER)))

    def delete(self) -> None:
        """Delete the file, unless it has been changed or replaced since it was described."""
        path = Path(self.path)
        with suppress(OSError):
            if f".{BACKUP_MARKER}" in path.name and self == self.from_path(path):
                path.unlink()


class Checksum(NamedTuple):
    """The CRC-32 of a file's bytes from offset `start` to `end`."""

    start: int
    end: int
    crc: int


class Output(Protocol):
    """A file that a sink has opened.

    Attributes:
        path: The path as the sink's settings give it.
        backup: The file that this one has replaced, if it is being kept.
        reopen_count: How often the sink has followed a change that another program made.
    """

    path: Path
    backup: Backup | None
    reopen_count: int

    def verify(self) -> None:
        """Raise a DataError if rows that are written now would not reach the file at `path`."""

    def commit(self, durable: bool) -> None:
        """Put the rows under the final name; and if `durable`, on the disk."""

    def get_checksum(self) -> Checksum | None:
        """Return the checksum of the committed content, or None for a stream."""

    def has_changed_since_close(self) -> bool:
        """Return whether another program has modified or removed the closed file."""

    def clean_up(self, has_rows: bool) -> None:
        """After a failed run: remove a new file that has no rows, or say where the rows are."""


@dataclass
class OutputScope:
    """Collects the `outputs` that one sink opens.

    They are `is_reproducible` if running the graph again would write the same rows.
    """

    is_reproducible: bool = True
    outputs: list[Output] = field(default_factory=list)


_scope: ContextVar[OutputScope] = ContextVar("scope")
_spared: ContextVar[dict[Path, Path]] = ContextVar("spared")


def get_scope() -> OutputScope:
    """Return the scope of the sink that is being opened."""
    return _scope.get(OutputScope())


@contextmanager
def enter_scope(scope: OutputScope) -> Iterator[None]:
    """Make `scope` the current one."""
    with _scope.set(scope):
        yield


@contextmanager
def sparing(spared: dict[Path, Path]) -> Iterator[None]:
    """Meanwhile no earlier file is replaced. `spared` gets each, and what was written instead."""
    with _spared.set(spared):
        yield


def final_name(path: Path, partial_path: Path | None = None) -> Path:
    """Return where an output goes as it is closed: `path`, or beside a file that is spared.

    `partial_path` is the name to use in that case, if the output has one already.
    """
    spared = _spared.get(None)
    if spared is None or not path.is_file() or is_stream(path):
        return path
    spared[path.resolve()] = partial_path or find_unused_sibling(path, PARTIAL_MARKER)
    return spared[path.resolve()]
