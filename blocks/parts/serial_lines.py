"""Splits a serial port's bytes into lines, and detects those that a reset has interrupted.

A board that resets within a line is silent for a while, and then starts a new line. Joined, `2`
and `21.6` would pass for the reading 221.6.
"""

import json
import re
from typing import NamedTuple

from kafflow.errors import DataError
from kafflow.tables.messages import MOST_MESSAGE_BYTES, Layout
from kafflow.tables.rows import split_text

# A pause of this many timeouts is taken for a reset. A shorter one may be a delay in transmission.
RESET_TIMEOUT_COUNT = 3
_LINE_END = re.compile(rb"[\r\n]")


class Line(NamedTuple):
    """A line without its terminator. An interrupted one must not become a row."""

    data: bytes
    is_interrupted: bool = False


def _is_json_document(data: bytes) -> bool:
    try:
        return isinstance(json.loads(data), dict | list)
    except ValueError, RecursionError:
        return False


class LineSplitter:
    """`partial` is the unfinished line. With `skips_first_line`, the start of that one is lost."""

    def __init__(self, layout: Layout, timeout_s: float, skips_first_line: bool) -> None:
        self._layout, self._timeout_s, self._skips_line = layout, timeout_s, skips_first_line
        self.partial = b""
        self.skipped_count = 0
        # The offset in `partial` and the duration of each pause of at least `timeout_s`.
        self._pauses: list[tuple[int, float]] = []

    def split_lines(self, data: bytes, pause_s: float) -> list[Line]:
        """The lines that `data` completes. It arrived after a silence of `pause_s`."""
        if 0 < len(self.partial) <= MOST_MESSAGE_BYTES and pause_s >= self._timeout_s:
            self._pauses.append((len(self.partial), pause_s))
        *complete, partial = _LINE_END.split(self.partial + data)
        self.partial = partial[: MOST_MESSAGE_BYTES + 1]
        if not complete:
            return []
        first, pauses = complete[0], self._pauses
        self._pauses = []
        lines = self._resolve_pauses(first, pauses) if pauses else [Line(first)]
        if self._skips_line:
            self.skipped_count += bool(lines.pop(0).data)
            self._skips_line = False
        return [line for line in (*lines, *map(Line, complete[1:])) if line.data]

    def _resolve_pauses(self, data: bytes, pauses: list[tuple[int, float]]) -> list[Line]:
        if self._is_intact(data, pauses):
            return [Line(data)]
        for index, (offset, pause_s) in reversed(list(enumerate(pauses))):
            rest = data[offset:]
            later = [(position - offset, each) for position, each in pauses[index + 1 :]]
            is_reset = pause_s >= RESET_TIMEOUT_COUNT * self._timeout_s
            # If the whole is well formed too, `rest` may be the delayed end of its first cell.
            if (is_reset or not self._is_well_formed(data)) and self._is_intact(rest, later):
                return [Line(data[:offset], is_interrupted=True), Line(rest)]
        return [Line(data, is_interrupted=True)]

    def _is_intact(self, data: bytes, pauses: list[tuple[int, float]]) -> bool:
        """A board may pause between two cells, as to read a sensor, and anywhere within JSON."""
        delimiter = self._layout.settings.delimiter.encode()
        return _is_json_document(data) or (
            self._is_well_formed(data)
            and all(
                data[offset:].strip()
                and (
                    data[:offset].rstrip(b" ").endswith(delimiter)
                    or data[:offset].endswith(delimiter)
                    or data[offset:].startswith(delimiter)
                )
                for offset, _ in pauses
            )
        )

    def _is_well_formed(self, data: bytes) -> bool:
        if data.lstrip().startswith((b"{", b"[")):
            return _is_json_document(data)
        try:
            rows, _ = split_text(
                [data.decode(errors="replace")], self._layout.settings.delimiter, True
            )
        except DataError:
            return False
        return [len(row) for row in rows] == [len(self._layout.cells)]
