"""Provides a file in a form that DuckDB reads correctly, copying it only where necessary."""

import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from kafflow.errors import DataError
from kafflow.tables.containers import decompress_file
from kafflow.tables.decoding import TextDecoder
from kafflow.tables.grid import MOST_LINE_BYTES
from kafflow.tables.rows import normalize_line_ends

_BLOCK_BYTES = 1 << 18
# DuckDB takes a path as a UTF-8 glob pattern, in which a backslash is a directory separator.
_LITERAL_PATH = re.compile(r"[^*?\[\\\ud800-\udfff]*")


class StagedFile:
    """`path` is the user's file, or a temporary file that lives as long as this object."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._initial_size: int | None = path.stat().st_size
        self._directory: Path | None = None
        self._file_count = 0
        if not _LITERAL_PATH.fullmatch(str(self.path)):
            link = self._create_path()
            link.symlink_to(self.path)
            self.path = link

    def _create_path(self) -> Path:
        if self._directory is None:
            self._directory = Path(tempfile.mkdtemp())
            weakref.finalize(self, shutil.rmtree, self._directory, ignore_errors=True)
        self._file_count += 1
        return self._directory / f"table{self._file_count}"

    @contextmanager
    def replace_content(self) -> Iterator[Path]:
        """Yield the path of a new temporary file, which then becomes `path`."""
        target = self._create_path()
        yield target
        if self.path.parent == self._directory:
            self.path.unlink()
        self.path = target
        self._initial_size = None

    def has_grown(self) -> bool:
        """Return whether another program has appended to `path` since it was opened."""
        try:
            return self._initial_size is not None and self.path.stat().st_size > self._initial_size
        except FileNotFoundError:
            return False

    def decompress(self, compression: str) -> None:
        """DuckDB would hold a whole compressed file in memory, and ignore its checksum."""
        with self.replace_content() as target:
            decompress_file(self.path, compression, target)

    def truncate(self, size: int) -> None:
        """Keep only the first `size` bytes."""
        with self.replace_content() as target:
            shutil.copyfile(self.path, target)
            with target.open("r+b") as file:
                file.truncate(size)

    def normalize_text(self, encoding: str) -> None:
        """Make the content UTF-8 with LF or CRLF line ends, and with no NUL padding at its end."""
        if encoding == "utf-8" and self._is_normalized():
            return
        decoder = TextDecoder(encoding)
        pending = ""
        with (
            self.replace_content() as target,
            self.path.open("rb") as source,
            target.open("w", encoding="utf-8", newline="") as output,
        ):
            for block in iter(partial(source.read, _BLOCK_BYTES), b""):
                text = pending + decoder.decode(block)
                complete = text.rstrip("\r\0")
                pending = text[len(complete) :][:MOST_LINE_BYTES]
                output.write(normalize_line_ends(complete))
            output.write(normalize_line_ends(pending.rstrip("\0")))

    def _is_normalized(self) -> bool:
        """DuckDB drops the character after a lone CR if other lines end in CRLF."""
        block = b""
        for index, block in enumerate(self.read_blocks()):
            if index == 0:
                TextDecoder("utf-8").decode(block)
            if b"\r" in block:
                codes = np.frombuffer(block, np.uint8)
                if block.endswith(b"\r") or ((codes[:-1] == 13) & (codes[1:] != 10)).any():
                    return False
        # A non-ASCII last byte may belong to a truncated character.
        return block[-1:].isascii() and not block.endswith(b"\0")

    def read_blocks(self, offset: int = 0) -> Iterator[bytes]:
        """Yield the content from byte `offset`, in blocks that end at a line end if possible."""
        with self.path.open("rb") as file:
            file.seek(offset)
            while block := file.read(_BLOCK_BYTES):
                yield block + file.readline(MOST_LINE_BYTES)

    def read_lines(self, offset: int = 0) -> Iterator[list[str]]:
        """Yield the lines of normalized text from byte `offset`, with their ends, in batches."""
        decoder = TextDecoder("utf-8")
        for block in self.read_blocks(offset):
            if len(block) - block.rfind(b"\n") > MOST_LINE_BYTES:
                raise DataError(f"it has a line of more than {MOST_LINE_BYTES >> 10} KiB")
            yield re.findall(r".*\n|.+", decoder.decode(block))

    def read_tail(self, offset: int, line_count: int) -> tuple[list[str], int]:
        """Return the last lines after byte `offset`, and the byte offset of the very last.

        The list is empty if the file ends with a line end.
        """
        size = self.path.stat().st_size
        start = max(offset, size - 2 * MOST_LINE_BYTES)
        with self.path.open("rb") as file:
            file.seek(start)
            lines = file.read(size - start).rsplit(b"\n", line_count + 1)
        if not lines[-1]:
            return [], size
        if start > offset or len(lines) > line_count + 1:
            del lines[: min(1, len(lines) - 1)]
        return [line.decode(errors="replace") for line in lines], size - len(lines[-1])
