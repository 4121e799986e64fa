"""The `capture_source` block."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from kafflow.blocks.parts.captures import block_for
from kafflow.blocks.parts.raw_samples import SampleFormat
from kafflow.blocks.parts.recordings import RecordingBlock, RecordingName
from kafflow.errors import DataError
from kafflow.graph.block import InputPath, Ports, Report, Source, Stream
from kafflow.native import Array

_TELLING_ROWS = 33


class CaptureSource(RecordingBlock):
    """Reads one signal from .npy, a table, SigMF, WAV or a raw file, as the name says.

    Two real columns or channels are I and Q. A table's time column is left out. A WAV file is known
    by its header, and gives the stream its rate; the other formats give none.
    """

    path: InputPath
    format: SampleFormat = None
    recording: RecordingName = None

    @cached_property
    def _opened(self) -> _Source:
        return _Source(self)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """One channel, real or complex."""
        return {"output": self._opened.stream}

    def start(self, ports: Ports) -> Source:
        """Hand the open file over. The next graph with this block looks at it afresh."""
        source = self._opened
        del vars(self)["_opened"]
        return source

    def pieces(self) -> Iterator[Array]:
        """The signal, outside any graph."""
        source = _Source(self)
        for arrays in source.read():
            if arrays is None:
                source.wait(1.0)
            else:
                yield arrays["output"]


class _Source(Source):
    def __init__(self, block: CaptureSource) -> None:
        reader = block_for("source", block.path, block.format, recording=block.recording)
        self._port, given = next(iter((outputs := reader.connect({})).items()))
        self._paired, self._path = given.width == 2 and given.dtype.kind != "c", block.path
        if given.width != 1 and not self._paired:
            raise DataError(
                f"{block.path} has {given.width} columns, but a capture has one, or I and Q"
            )
        dtype = np.result_type(given.dtype, 1j) if self._paired else given.dtype
        self.stream = Stream(dtype, 1, given.rate if reader.type_name() == "iq_source" else None)
        source = reader.start(Ports("", {}, outputs, frozenset([self._port]), False, {}, {}))
        assert isinstance(source, Source)  # noqa: S101 - narrows the type
        self._source, self.rows, self._is_judged = source, source.rows, False

    def read(self) -> Iterator[dict[str, Array] | None]:
        for arrays in self._source.read():
            yield None if arrays is None else {"output": self._as_signal(arrays[self._port])}

    def _as_signal(self, rows: Array) -> Array:
        if not self._paired:
            return rows
        # Further on, a short piece of a slow signal may well only rise.
        if not self._is_judged and len(rows) >= _TELLING_ROWS:
            self._is_judged = True
            if np.all(np.diff(rows[:, 0]) > 0):
                raise DataError(
                    f"{self._path} has two columns, but the first only rises, so they are not I and"
                    " Q; title it time, or leave it out"
                )
        return np.ascontiguousarray(rows, self.stream.dtype.char.lower()).view(self.stream.dtype)

    def wait(self, seconds: float) -> None:
        self._source.wait(seconds)

    def report(self) -> Report:
        return self._source.report()
