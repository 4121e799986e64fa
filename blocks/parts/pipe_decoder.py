"""Runs libsndfile on a pipe without blocking the caller.

libsndfile's reads block, and it restarts them after a signal. So it runs in a thread and reads an
internal pipe, to which the caller's thread copies the input. Closing that pipe ends the thread.
"""

import io
import os
import select
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from kafflow.blocks.parts.audio_header import SIGNATURE_BYTES, SequentialFile, open_audio
from kafflow.blocks.parts.byte_input import ByteInput, poll_descriptors
from kafflow.native import Array

PIPE_FORMATS = "a pipe can carry WAV, AU, AIFF or W64 of uncompressed samples, FLAC, Ogg or MP3"

_CHUNK_BYTES = 1 << 16
_FRAMES_PER_READ = 4096
_UNKNOWN_LENGTH = 1 << 62


def decode_frames(
    file: SequentialFile, frame_count: int, dtype: np.dtype[np.floating]
) -> tuple[Array, str | None]:
    """Up to `frame_count` frames, and libsndfile's message if it failed after those."""
    frames = np.full((frame_count, file.channels), np.nan, dtype)
    try:
        return file.read(frame_count, out=frames), None
    except soundfile.LibsndfileError as error:
        return frames[~np.isnan(frames[:, -1])], error.error_string


class _RewindableInput(io.FileIO):
    """A pipe that can return to its start, as the FLAC decoder does after reading the signature.

    The decoder reports a cut-off frame only if the position reaches the length before a read fails.
    So one byte is held back, to be returned when the end is known.
    """

    _position = 0
    _start = b""
    _held_back = b""

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET, /) -> int:
        self._position = offset + (0, self._position, _UNKNOWN_LENGTH)[whence]
        return self._position

    def readinto(self, buffer: memoryview, /) -> int:  # type: ignore[override]
        if self._position == 0 and not self._start:
            self._start = self.read(len(buffer))
        data = self._start[self._position : self._position + len(buffer)]
        while not data and self._position < _UNKNOWN_LENGTH:
            if received := self.read(len(buffer)):
                data = self._held_back + received[:-1]
                self._held_back = received[-1:]
            else:
                data = self._held_back
                self._position = _UNKNOWN_LENGTH - len(data)
                break
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def __del__(self) -> None:
        self.close()


class _Worker[T]:
    """Calls `function` in a thread, with a pipe for its output. `output` ends when it returns."""

    def __init__(self, function: Callable[[BinaryIO], T]) -> None:
        read_end, write_end = os.pipe()
        self.output = io.FileIO(read_end)
        weakref.finalize(self, self.output.close).atexit = False
        os.set_blocking(read_end, False)
        self.future: Future[T] = Future()
        arguments = function, write_end, self.future
        threading.Thread(target=self._call, args=arguments, name="decoder", daemon=True).start()

    @staticmethod
    def _call(function: Callable[[BinaryIO], T], write_end: int, future: Future[T]) -> None:
        try:
            with open(write_end, "wb") as output:
                result = function(output)
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(result)


def _open_pipe(descriptor: int, is_flac: bool, path: Path, _: BinaryIO) -> SequentialFile:
    file = _RewindableInput(descriptor) if is_flac else descriptor
    return open_audio(file, path, f" ({PIPE_FORMATS})")


def _write_decoded(
    file: SequentialFile, dtype: np.dtype[np.floating], output: BinaryIO
) -> str | None:
    while True:
        frames, failure = decode_frames(file, _FRAMES_PER_READ, dtype)
        output.write(frames.tobytes())
        output.flush()
        if failure or len(frames) == 0:
            return failure


class PipeDecoder:
    """`file` is the open pipe. After `read_frames`, `failure` is libsndfile's error, if any."""

    def __init__(self, source: ByteInput) -> None:
        self._source = source
        self.failure: str | None = None
        is_flac = source.wait_for_bytes(SIGNATURE_BYTES).startswith(b"fLaC")
        read_end, write_end = os.pipe()
        os.set_blocking(write_end, False)
        self._read_end = io.FileIO(read_end)
        self._write_end = io.FileIO(write_end, "w")
        for end in self._read_end, self._write_end:
            weakref.finalize(self, end.close).atexit = False
        opener = _Worker(partial(_open_pipe, os.dup(read_end), is_flac, source.path))
        self._output = opener.output
        while self._output.read(1) is None:
            self._copy_input()
            self.wait_for_progress(1)
        self.file = opener.future.result()

    def _copy_input(self) -> None:
        if self._write_end.closed or (data := self._source.read_available(_CHUNK_BYTES)) is None:
            return
        if data:
            written_bytes = self._write_end.write(data) or 0
            self._source.buffer = data[written_bytes:] + self._source.buffer
        else:
            self._write_end.close()

    def wait_for_progress(self, timeout_s: float) -> None:
        """Return when there is output to read or input to copy, or after `timeout_s`."""
        if self._output.closed:
            self._source.wait_for_data(timeout_s)
            return
        events = {self._output.fileno(): select.POLLIN}
        if not self._write_end.closed and self._source.buffer:
            events[self._write_end.fileno()] = select.POLLOUT
        elif not self._write_end.closed:
            events[self._source.descriptor] = select.POLLIN
        poll_descriptors(events, timeout_s)

    def restore_input(self) -> None:
        """Stop decoding, and return the bytes that libsndfile has not read to the source."""
        self._write_end.close()
        self._source.buffer = self._read_end.readall() + self._source.buffer

    def read_frames(self, dtype: np.dtype[np.floating]) -> Iterator[Array | None]:
        """Decoded frames as (frames, channels), or None while there are none."""
        decoder = _Worker(partial(_write_decoded, self.file, dtype))
        self._output = decoder.output
        frame_bytes = dtype.itemsize * self.file.channels
        data = b""
        while (received := self._output.read(_CHUNK_BYTES)) != b"":
            self._copy_input()
            data += received or b""
            frame_count = len(data) // frame_bytes
            frames = np.frombuffer(data, dtype, frame_count * self.file.channels)
            data = data[frames.nbytes :]
            yield frames.reshape(frame_count, -1) if frame_count else None
        self.failure = decoder.future.result()
        self.restore_input()
