"""The `array_sink` block."""

import fcntl
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from kafflow.blocks.parts.destination import Destination
from kafflow.errors import UsageError
from kafflow.graph.block import (
    STANDARD_STREAM,
    Block,
    Input,
    OutputPath,
    Ports,
    Report,
    Sink,
    Stream,
)
from kafflow.native import Array
from kafflow.storage.paths import find_descriptor


class ArraySink(Block):
    """Writes a .npy file of shape (samples, channels), or (samples,) for one channel."""

    outputs = ()

    input: Input
    path: OutputPath

    def start(self, ports: Ports) -> Sink:
        """Nothing is written yet."""
        if self.path == STANDARD_STREAM or self.path.is_fifo() or _is_appending(self.path):
            raise UsageError("path cannot be a pipe, as a .npy file starts with its length")
        return _Sink(self.path, ports.inputs["input"])


def _is_appending(path: Path) -> bool:
    """Return whether `path` names a descriptor whose file has content that must be kept."""
    descriptor = find_descriptor(path)
    if descriptor is None or not path.is_file():
        return False
    return bool(fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND or path.stat().st_size)


class _Sink(Sink):
    def __init__(self, path: Path, stream: Stream) -> None:
        self._path, self._stream, self._rows = path, stream, 0

    def open(self, resume_at: int) -> None:
        self._destination, self._rows = Destination(self._path, resume_at > 0), resume_at
        self._write_header()
        self._destination.header_size = self._destination.file.tell()
        if resume_at:
            data = resume_at * self._stream.width * self._stream.dtype.itemsize
            self._destination.cut_to(self._destination.file.tell() + data)

    def _write_header(self) -> None:
        # NumPy pads the header so that the length can grow without moving the data.
        width, file = self._stream.width, self._destination.file
        shape = (self._rows,) if width == 1 else (self._rows, width)
        file.seek(0)
        header = {"descr": self._stream.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)

    def write(self, arrays: Mapping[str, Array]) -> int:
        self._destination.file.write(arrays["input"].data)
        self._rows += len(arrays["input"])
        return self._rows

    def flush(self) -> None:
        end = self._destination.file.tell()
        self._write_header()
        self._destination.file.seek(end)

    def close(self, failed: bool) -> None:
        try:
            self._write_header()
        finally:
            self._destination.close(failed)

    def report(self) -> Report:
        return Report({"wrote": str(self._path), "rows": self._rows})
