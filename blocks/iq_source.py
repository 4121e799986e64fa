"""The `iq_source` block."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.audio_header import SIGNATURE_BYTES, has_audio_signature
from kafflow.blocks.parts.audio_reader import AudioReader
from kafflow.blocks.parts.byte_input import ByteInput
from kafflow.blocks.parts.raw_samples import RawFormat, SampleFormat, reject_container
from kafflow.errors import DataError
from kafflow.graph.block import (
    STANDARD_STREAM,
    Block,
    InputPath,
    Ports,
    Rate,
    Report,
    Role,
    Source,
    Stream,
)
from kafflow.graph.planning.files import is_pipe
from kafflow.native import Array

_BYTES_AT_A_TIME = 1 << 19
_AUDIO_SUFFIXES = (".wav", ".rf64", ".w64", ".flac")


class IQSource(Block):
    """Reads raw samples, as GNU Radio, rtl_sdr and the like write them. Integers span -1 to 1.

    A file with a WAV or other audio header is read as that header says, whatever `format` is. Its
    two channels are I and Q, and its rate is the default for `rate`.
    """

    path: InputPath = Field(description="A file or a pipe, or - for standard input.")
    format: SampleFormat = None
    rate: Rate = None

    @cached_property
    def _source(self) -> _Source:
        return _Source(self)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """One channel, real or complex."""
        return {"output": self._source.stream}

    def start(self, ports: Ports) -> Source:
        """Check the file's length. The next graph with this block examines the file again."""
        source = self._source
        del vars(self)["_source"]
        source.count_rows()
        return source


class _Source(Source):
    def __init__(self, block: IQSource) -> None:
        self._path = block.path
        self._input: ByteInput | None = None
        self._audio: AudioReader | None = None
        # Any other pipe is left unopened until the run, so that checking a graph does not block.
        is_audio = self._path.suffix.lower() in _AUDIO_SUFFIXES and not block.format
        if is_audio or not is_pipe(self._path, Role.READS):
            source = ByteInput(self._path)
            signature = source.wait_for_bytes(SIGNATURE_BYTES)
            reject_container(self._path, signature)
            if is_audio or has_audio_signature(signature):
                self._audio = AudioReader(source)
        if self._audio:
            self.stream = Stream(self._get_dtype(self._audio), 1, block.rate or self._audio.rate)
        else:
            self._layout = RawFormat(self._path, block.format)
            self.stream = Stream(self._layout.dtype, 1, block.rate)

    def _get_dtype(self, audio: AudioReader) -> np.dtype[Any]:
        if audio.channels > 2:
            raise DataError(
                f"{self._path}: expected 1 channel, or 2 for I and Q, got {audio.channels} channels"
            )
        real = np.dtype(np.float64 if audio.needs_double_precision else np.float32)
        return np.result_type(real, 1j) if audio.channels == 2 else real

    def count_rows(self) -> None:
        if self._audio:
            self.rows = self._audio.frames
        elif self._path != STANDARD_STREAM and self._path.is_file():
            self.rows = self._count_whole_samples(self._path.stat().st_size)

    def _count_whole_samples(self, size: int) -> int:
        count, rest = divmod(size, self._layout.sample_bytes)
        if rest:
            raise DataError(
                f"{self._path} has an odd length: {size:,} bytes are not a whole number of"
                f" {self._layout.name} samples, of {self._layout.sample_bytes} bytes each; it is"
                " cut off, or `format` is wrong"
            )
        return count

    def read(self) -> Iterator[dict[str, Array] | None]:
        if self._audio is None or self._audio.used:
            self._audio = None
            self._input = ByteInput(self._path)
            while (signature := self._input.peek_bytes(SIGNATURE_BYTES)) is None:
                yield None
            reject_container(self._path, signature)
            if not has_audio_signature(signature):
                yield from self._read_raw(self._input)
                return
            self._audio = AudioReader(self._input)
        yield from self._read_audio(self._audio)

    def _read_raw(self, source: ByteInput) -> Iterator[dict[str, Array] | None]:
        byte_count = 0
        for data in source.read_frames(self._layout.sample_bytes, _BYTES_AT_A_TIME):
            byte_count += len(data or b"")
            yield None if data is None else {"output": self._layout.decode(data)}
        self._count_whole_samples(byte_count + len(source.buffer))

    def _read_audio(self, audio: AudioReader) -> Iterator[dict[str, Array] | None]:
        dtype = self.stream.dtype
        if self._get_dtype(audio).kind != dtype.kind:
            raise DataError(
                f"{self._path} starts with a WAV or other audio header: expected"
                f" {2 if dtype.kind == 'c' else 1} channels for its `format`, got {audio.channels}"
            )
        for frames in audio.pieces(np.finfo(dtype).dtype):
            yield None if frames is None else {"output": frames.view(dtype)}

    def wait(self, seconds: float) -> None:
        if self._audio:
            self._audio.wait(seconds)
        elif self._input:
            self._input.wait_for_new_data(seconds)

    def report(self) -> Report:
        return Report(notes=self._audio.notes if self._audio else [])
