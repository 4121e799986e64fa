"""The `audio_file_sink` block."""

import io
import os
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, Literal

import numpy as np
import soundfile
from pydantic import Field

from kafflow.blocks.parts.destination import Destination
from kafflow.blocks.parts.pipe_encoder import PIPE_OUTPUT_FORMATS, PipeBuffer, can_rewrite_header
from kafflow.blocks.parts.plain_audio import SAMPLE_BYTES
from kafflow.errors import DataError, KafflowError, UsageError, suggestion
from kafflow.graph.block import (
    STANDARD_STREAM,
    Block,
    Input,
    OutputPath,
    Ports,
    Report,
    Role,
    Sink,
    Stream,
)
from kafflow.graph.planning.files import is_pipe
from kafflow.native import Array

_SUBTYPES = {"float32": "FLOAT", "float64": "DOUBLE", "int16": "PCM_16", "int24": "PCM_24"}
_STEPS = {"PCM_16": 2**15, "PCM_24": 2**23}
_FORMATS = ("wav", "flac", "ogg", "mp3", "aiff", "au", "caf", "rf64", "w64")
_LARGEST_32_BIT_FILE = 2**32 - 2**22
_UPDATE_HEADER_NOW = 0x1060
_SET_ADD_PEAK_CHUNK = 0x1050
_FRAMES_AT_A_TIME = 1 << 14


class AudioFileSink(Block):
    """Writes audio in the format that the file's extension names, as floats where that allows.

    Other encodings clip at full scale. NaN is written as silence. The summary counts both.
    """

    outputs = ()

    input: Input
    path: OutputPath = Field(description="A file, or - for AU format on standard output.")
    encoding: Literal["float32", "float64", "int16", "int24"] | None = Field(
        None, description="By default float32, and int24 for FLAC."
    )

    def _format(self) -> tuple[str, str]:
        name = "au" if self.path == STANDARD_STREAM else self.path.suffix[1:].lower() or "wav"
        if name not in _FORMATS:
            raise UsageError(f"path has the unknown extension {name!r}{suggestion(name, _FORMATS)}")
        if name not in PIPE_OUTPUT_FORMATS and self.path.is_fifo():
            raise UsageError(
                f"{self.path} is a pipe: expected a format that needs no seeking"
                f" ({', '.join(PIPE_OUTPUT_FORMATS)}), got {name}"
            )
        wanted = [self.encoding] if self.encoding else ["float32", "int24"]
        for encoding in wanted:
            if soundfile.check_format(name, _SUBTYPES[encoding]):
                return name, _SUBTYPES[encoding]
        if self.encoding:
            raise UsageError(f"a .{name} file cannot hold {self.encoding}")
        return name, soundfile.default_subtype(name)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The format must be able to hold the stream."""
        stream = inputs["input"].real_only()
        if stream.known_rate() % 1 or stream.known_rate() >= 2**31:
            raise UsageError(f"an audio file cannot have a rate of {stream.rate} Hz; resample it")
        name, subtype = self._format()
        try:
            with soundfile.SoundFile(
                io.BytesIO(), "w", int(stream.known_rate()), stream.width, subtype, format=name
            ) as trial:
                trial.write(np.zeros((1, stream.width)))
        except soundfile.LibsndfileError:
            raise UsageError(f"a .{name} file cannot hold {stream}") from None
        return {}

    def start(self, ports: Ports) -> Sink:
        """Nothing is written yet."""
        return _Sink(self.path, *self._format(), ports.inputs["input"])


class _Watched(io.FileIO):
    """Keeps its first failure. libsndfile tells of none as it writes an encoder's last frames."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(data)


@contextmanager
def _ctrl_c_put_off() -> Iterator[None]:
    """Raised in a callback from libsndfile, it would be printed and forgotten, with some bytes."""
    handler, struck = signal.getsignal(signal.SIGINT), list[int]()
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGINT, lambda number, _: struck.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if struck:
            handler(signal.SIGINT, None)


class _Sink(Sink):
    def __init__(self, path: Path, name: str, subtype: str, stream: Stream) -> None:
        self._path, self._name, self._subtype, self._stream = path, name, subtype, stream
        self._frames = self._clipped = self._gaps = 0
        self._watched: _Watched | None = None
        self._pipe_buffer: PipeBuffer | None = None
        if name in ("flac", "ogg", "mp3"):
            self.unresumable = f"a .{name} file cannot be added to"

    def open(self, resume_at: int) -> None:
        if resume_at and self.unresumable:
            raise UsageError(f"{self.unresumable}, so the run cannot carry on")
        self._destination, self._frames = Destination(self._path, resume_at > 0), resume_at
        descriptor, stream = self._destination.file.fileno(), self._stream
        self._is_pipe = is_pipe(self._path, Role.WRITES)
        try:
            if resume_at and not self._is_pipe:
                self._reopen(descriptor, resume_at)
                return
            layout = int(stream.known_rate()), stream.width, self._subtype
            if not can_rewrite_header(descriptor):
                self._pipe_buffer = PipeBuffer()
            elif self.unresumable:
                self._watched = _Watched(descriptor, "w", closefd=False)
            output = self._watched or self._pipe_buffer or descriptor
            with _ctrl_c_put_off():
                self._file = soundfile.SoundFile(
                    output, "w", *layout, format=self._name, closefd=False
                )
        except soundfile.LibsndfileError as error:
            self._destination.close(failed=True)
            raise KafflowError(f"{self._path}: {error.error_string}") from None
        # The peak chunk holds the time of day, which would make equal runs differ. RF64 has none,
        # and there the command would add one.
        if self._name != "rf64":
            self._command(_SET_ADD_PEAK_CHUNK)
        if self._name == "aiff" and not self._is_pipe:
            # Its header has shrunk, and what is left of the old one would count as samples.
            os.ftruncate(descriptor, os.lseek(descriptor, 0, os.SEEK_CUR))
        if not (self.unresumable or self._is_pipe):
            self._record_header_size(descriptor)

    def _record_header_size(self, descriptor: int) -> None:
        """The descriptor must be positioned after the last frame."""
        sample_bytes = self._frames * self._stream.width * SAMPLE_BYTES[self._subtype]
        self._destination.header_size = os.lseek(descriptor, 0, os.SEEK_CUR) - sample_bytes

    def _reopen(self, descriptor: int, resume_at: int) -> None:
        self._file = soundfile.SoundFile(descriptor, "r+", closefd=False)
        # libsndfile would fill the gap with silence.
        if self._file.frames < resume_at:
            self.close(failed=True)
            raise DataError(f"{self._path} is shorter than when the graph's state was saved")
        self._file.truncate(self._file.seek(resume_at))
        self._record_header_size(descriptor)
        self._update_header()

    def _command(self, number: int) -> None:
        soundfile._snd.sf_command(self._file._file, number, soundfile._ffi.NULL, 0)

    def write(self, arrays: Mapping[str, Array]) -> int:
        rows = arrays["input"]
        if not (finite := np.isfinite(rows)).all():
            self._gaps += int(np.count_nonzero(~finite))
            rows = np.where(finite, rows, 0)
        if self._subtype not in ("FLOAT", "DOUBLE"):
            self._clipped += int(np.count_nonzero(np.abs(rows) > 1))
            rows = np.clip(rows, -1, 1)
        if steps := _STEPS.get(self._subtype):
            # libsndfile rounds down, which adds an offset and doubles the largest error.
            rows = np.rint(rows * steps) / steps
        if self._name in ("wav", "aiff") and self._destination.size() > _LARGEST_32_BIT_FILE:
            raise KafflowError(f"a .{self._name} file holds at most 4 GiB; write .rf64 instead")
        try:
            # The Vorbis encoder puts each write on the stack.
            for start in range(0, len(rows), _FRAMES_AT_A_TIME):
                with _ctrl_c_put_off() if self._watched or self._pipe_buffer else nullcontext():
                    self._file.write(rows[start : start + _FRAMES_AT_A_TIME])
        except soundfile.LibsndfileError:
            reason = soundfile._ffi.string(soundfile._snd.sf_strerror(self._file._file)).decode()
            raise KafflowError(f"{self._path} could not be written: {reason}") from None
        self._check_written()
        self._send_to_pipe()
        self._update_header()
        self._frames += len(rows)
        return self._frames

    def _send_to_pipe(self) -> None:
        if self._pipe_buffer:
            self._pipe_buffer.send_to(self._destination.file.fileno())

    def _check_written(self) -> None:
        if self._watched and (failure := self._watched.failure):
            raise KafflowError(f"{self._path} could not be written: {failure.strerror}")

    def _update_header(self) -> None:
        """The file is then whole as it stands, even if the process is killed."""
        if not (self.unresumable or self._is_pipe):
            self._command(_UPDATE_HEADER_NOW)

    def close(self, failed: bool) -> None:
        finished = False
        try:
            with _ctrl_c_put_off():
                self._file.close()
                self._check_written()
                finished = True
            self._send_to_pipe()
        except soundfile.LibsndfileError as error:
            raise KafflowError(f"{self._path} could not be written: {error.error_string}") from None
        finally:
            self._destination.close(failed or not finished)

    def report(self) -> Report:
        notes = {
            "were clipped; lower the level, or write floats to a .wav file": self._clipped,
            "were NaN or infinite, and are silence in the file": self._gaps,
        }
        return Report(
            {"wrote": str(self._path), "rows": self._frames},
            [f"{count:,} samples {note}" for note, count in notes.items() if count],
        )
