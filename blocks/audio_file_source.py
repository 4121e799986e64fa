"""The `audio_file_source` block."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.audio_reader import AudioReader
from kafflow.blocks.parts.byte_input import ByteInput
from kafflow.blocks.resample import Resample
from kafflow.errors import DataError
from kafflow.graph.block import Block, InputPath, Ports, Report, Source, Stream
from kafflow.native import Array


class AudioFileSource(Block):
    """Reads WAV, FLAC, Ogg, MP3 and all else that libsndfile does, with full scale at 1.

    A file that meets a stream of another rate is resampled to it; of two files, the slower is,
    but a reference or a target takes the other's rate. A cut-off file is read as far as it goes.
    The summary tells of both.
    """

    path: InputPath = Field(description="A file, or - for standard input.")
    dtype: Literal["float32", "float64"] = "float32"

    @cached_property
    def _opened(self) -> list[AudioReader]:
        # A pipe can be opened only once, so the reader that gave the header goes on to the samples.
        return []

    def reader(self) -> AudioReader:
        """A reader at the start of the file."""
        if not self._opened or self._opened[0].used:
            self._opened[:] = [AudioReader(ByteInput(self.path))]
        return self._opened[0]

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The file's own channels and rate."""
        return {"output": Stream(np.dtype(self.dtype), self.reader().channels, self.reader().rate)}

    def start(self, ports: Ports) -> Source:
        """Read from the start."""
        return _Source(self, ports.outputs["output"])

    def resampler(self, source: str, rate: float) -> Block:
        """A recording's rate is an accident of the recorder."""
        return Resample(input=source, rate=rate)


class _Source(Source):
    def __init__(self, block: AudioFileSource, stream: Stream) -> None:
        self._block, self._stream, self._reader = block, stream, block.reader()
        self.rows = self._reader.frames

    def read(self) -> Iterator[dict[str, Array] | None]:
        reader = self._reader = self._block.reader()
        if (reader.channels, reader.rate) != (self._stream.width, self._stream.rate):
            raise DataError(f"{self._block.path} has changed since the graph was checked")
        for piece in reader.pieces(self._stream.dtype):
            yield None if piece is None else {"output": piece}

    def wait(self, seconds: float) -> None:
        self._reader.wait(seconds)

    def report(self) -> Report:
        return Report(notes=self._reader.notes)
