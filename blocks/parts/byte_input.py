"""Reads bytes from a file or a pipe without blocking, so that a run can always be stopped."""

import os
import select
import stat
import weakref
from collections.abc import Iterator, Mapping
from pathlib import Path

from kafflow.graph.block import STANDARD_STREAM

_PEEK_CHUNK_BYTES = 1 << 16


def poll_descriptors(events: Mapping[int, int], timeout_s: float) -> bool:
    """Wait until a descriptor has its `select.POLL*` event. Returns False after `timeout_s`."""
    poller = select.poll()
    for descriptor, event in events.items():
        poller.register(descriptor, event)
    return bool(poller.poll(1000 * timeout_s))


class ByteInput:
    """An open file, pipe or standard input. `buffer` holds bytes that are to be read again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.buffer = b""
        # Without O_NONBLOCK, opening a FIFO blocks until it has a writer.
        flags = os.O_RDONLY | os.O_NONBLOCK
        self.descriptor = os.dup(0) if path == STANDARD_STREAM else os.open(path, flags)
        weakref.finalize(self, os.close, self.descriptor)
        self.is_pipe = not stat.S_ISREG(os.fstat(self.descriptor).st_mode)

    def wait_for_data(self, timeout_s: float) -> bool:
        """Wait until `read_available` has a result. Returns False after `timeout_s`."""
        return bool(self.buffer) or self.wait_for_new_data(timeout_s)

    def wait_for_new_data(self, timeout_s: float) -> bool:
        """Wait for bytes beyond `buffer`, or for the end. Returns False after `timeout_s`."""
        return poll_descriptors({self.descriptor: select.POLLIN}, timeout_s)

    def read_available(self, max_bytes: int) -> bytes | None:
        """Up to `max_bytes`; an empty result at the end of the input; None if it would block."""
        if self.buffer:
            data = self.buffer[:max_bytes]
            self.buffer = self.buffer[max_bytes:]
            return data
        return os.read(self.descriptor, max_bytes) if self.wait_for_data(0) else None

    def peek_bytes(self, count: int, timeout_s: float = 0) -> bytes | None:
        """The next `count` bytes, unconsumed; fewer at the end; None after a read's `timeout_s`."""
        if not self.is_pipe:
            return os.pread(self.descriptor, count, os.lseek(self.descriptor, 0, os.SEEK_CUR))
        while len(self.buffer) < count:
            if not self.wait_for_new_data(timeout_s):
                return None
            if not (data := os.read(self.descriptor, _PEEK_CHUNK_BYTES)):
                break
            self.buffer += data
        return self.buffer[:count]

    def wait_for_bytes(self, count: int) -> bytes:
        """Like `peek_bytes`, with no timeout. A signal can interrupt it."""
        while (data := self.peek_bytes(count, timeout_s=1)) is None:
            pass
        return data

    def read_frames(
        self, frame_bytes: int, chunk_bytes: int, max_bytes: int | None = None
    ) -> Iterator[bytes | None]:
        """Whole frames as they arrive, or None while a read would block.

        It ends after `max_bytes`, if given. A last, incomplete frame is left in `buffer`.
        """
        remaining_bytes = 2**63 if max_bytes is None else max_bytes
        incomplete = b""
        while remaining_bytes and (
            (data := self.read_available(min(remaining_bytes, chunk_bytes))) != b""
        ):
            if data is None:
                yield None
                continue
            remaining_bytes -= len(data)
            data = incomplete + data
            whole_bytes = len(data) - len(data) % frame_bytes
            incomplete = data[whole_bytes:]
            if whole_bytes:
                yield data[:whole_bytes]
        self.buffer = incomplete + self.buffer
