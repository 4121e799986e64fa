"""Takes whole lines from a pipe as they arrive."""

import io
import os
import select
import weakref
from pathlib import Path
from typing import ClassVar

from kafflow.errors import DataError
from kafflow.graph.block import STANDARD_STREAM, Role
from kafflow.graph.planning.files import is_pipe
from kafflow.tables.containers import match_signature
from kafflow.tables.decoding import TextDecoder
from kafflow.tables.grid import MOST_LINE_BYTES

_STANDARD_INPUT = (STANDARD_STREAM, Path("/dev/stdin"))
_READ_BYTES = 1 << 18


def comes_as_lines(path: Path) -> bool:
    """Whether a path is a pipe or standard input, which DuckDB cannot open again and again."""
    return path in _STANDARD_INPUT or is_pipe(path, Role.READS)


class Lines:
    """The lines that have come from a pipe, in `waiting` until their reader removes them."""

    # A graph looks at its table each time it is laid out, as for a restore, and a pipe cannot
    # give its first lines twice. So they are kept here for as long as nothing has consumed them.
    _unread: ClassVar[weakref.WeakValueDictionary[tuple[int, int], Lines]] = (
        weakref.WeakValueDictionary()
    )

    def __init__(self, path: Path, encoding: str) -> None:
        self._descriptor = os.dup(0) if path in _STANDARD_INPUT else os.open(path, os.O_RDONLY)
        self.close = weakref.finalize(self, os.close, self._descriptor)
        self._decoder = TextDecoder(encoding)
        self._partial = ""
        self._after_return = False
        self._is_at_start = True
        self.waiting: list[str] = []
        self.ended = False

    @classmethod
    def of(cls, path: Path, encoding: str) -> Lines:
        """The lines of a pipe, from the first that has not been consumed."""
        status = os.fstat(0) if path in _STANDARD_INPUT else path.stat()
        identity = status.st_dev, status.st_ino
        lines = cls._unread[identity] = cls._unread.get(identity) or cls(path, encoding)
        return lines

    def consume(self) -> None:
        """Claim these lines, for a reader that is about to remove them."""
        for identity in [key for key, lines in self._unread.items() if lines is self]:
            del self._unread[identity]

    def ready(self, seconds: float | None) -> bool:
        """Wait at most so long for more to come. Returns whether it has."""
        return not self.ended and bool(select.select([self._descriptor], [], [], seconds)[0])

    def receive(self) -> None:
        """Add what has come to `waiting`. This blocks unless the pipe is `ready`."""
        data = os.read(self._descriptor, _READ_BYTES)
        self.ended = not data
        if self._is_at_start and (container := match_signature(data)):
            raise DataError(
                f"it holds {container} data, which cannot be read from a pipe;"
                " give a file, or decompress it"
            )
        self._is_at_start = False
        text = self._decoder.decode(data).replace("\r\r\n", "\r\n")
        if self._after_return and text.startswith("\r\n"):
            text = text[1:]
        # A line goes on at its carriage return, without waiting to see whether a line feed follows.
        if self._after_return and text.startswith("\n"):
            self.waiting[-1:] = [line + "\n" for line in self.waiting[-1:]]
            text, self._after_return = text[1:], False
        if text:
            self._after_return = text.endswith("\r")
        text = self._partial + text
        # A file system that loses power may leave NUL bytes in place of the last writes.
        lines = io.StringIO(text.rstrip("\0") if self.ended else text, newline="").readlines()
        whole = self.ended or not lines or lines[-1].endswith(("\r", "\n"))
        self._partial = "" if whole else lines.pop()
        if len(self._partial) > MOST_LINE_BYTES:
            raise DataError(f"it has a line of more than {MOST_LINE_BYTES >> 10} KiB")
        self.waiting += lines
        if self.ended:
            self.close()
