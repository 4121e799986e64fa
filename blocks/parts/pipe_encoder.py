"""Adapts libsndfile's encoders, which rewrite their headers, to an output that cannot seek."""

import fcntl
import io
import os
from typing import Any

PIPE_OUTPUT_FORMATS = ("wav", "au", "flac", "ogg", "mp3")

_UNKNOWN_SIZE = b"\xff" * 4


def can_rewrite_header(descriptor: int) -> bool:
    """Whether an encoder can seek back in an output: not in a pipe, nor in a file opened by >>."""
    try:
        os.lseek(descriptor, 0, os.SEEK_CUR)
    except OSError:
        return False
    return not fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND


class PipeBuffer(io.BytesIO):
    """Holds an encoder's output, and drops its rewrites of bytes that were already sent.

    Given the pipe itself, libsndfile would append FLAC's updated header to the stream, and no
    signal could interrupt a write that blocks.
    """

    _sent_bytes = 0
    _position = 0
    _is_interrupted = False

    def tell(self) -> int:
        """The position in the whole stream."""
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        """Move within the whole stream."""
        end = self._sent_bytes + super().seek(0, os.SEEK_END)
        self._position = offset + (0, self._position, end)[whence]
        return self._position

    def write(self, data: Any, /) -> int:
        """Keep the part of `data` that lies after the bytes already sent."""
        start = self._position - self._sent_bytes
        super().seek(max(start, 0))
        super().write(data[max(-start, 0) :])
        self._position += len(data)
        return len(data)

    def send_to(self, descriptor: int) -> None:
        """Write the bytes that it holds to the pipe, unless an earlier write did not complete."""
        if self._is_interrupted:
            return
        data = bytearray(self.getvalue())
        if self._sent_bytes == 0:
            _mark_length_unknown(data)
        self._sent_bytes += len(data)
        self.truncate(0)
        unsent = memoryview(data)
        self._is_interrupted = True
        while unsent:
            unsent = unsent[os.write(descriptor, unsent) :]
        self._is_interrupted = False


def _mark_length_unknown(header: bytearray) -> None:
    if header.startswith(b"RIFF"):
        size_offsets = [4, header.index(b"data") + 4]
    else:
        size_offsets = [8] if header.startswith(b".snd") else []
    for offset in size_offsets:
        header[offset : offset + 4] = _UNKNOWN_SIZE
