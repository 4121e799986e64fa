"""Files that hold nothing but samples, in the types that SigMF names."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from kafflow.blocks.parts.destination import Destination
from kafflow.errors import DataError, UsageError
from kafflow.graph.block import Report, Sink, Stream
from kafflow.native import Array

_NAME = re.compile(r"([cr])(f64|f32|i32|i16|i8|u32|u16|u8)(?:_([lb])e)?")
_ALIASES = {
    **dict.fromkeys(("cfile", "fc32"), "cf32"),
    **dict.fromkeys(("cs16", "sc16"), "ci16"),
    **dict.fromkeys(("cs8", "sc8"), "ci8"),
    "fc64": "cf64",
    "f32": "rf32",
    "f64": "rf64",
    "s16": "ri16",
    "s8": "ri8",
}
_CONTAINER_SIGNATURES = {
    "NumPy": rb"\x93NUMPY",
    "MATLAB": rb"MATLAB \d",
    "HDF5": rb"\x89HDF\r\n",
    "MIDAS BLUE": rb"BLUE(?:IEEE|EEEI)",
    "gzip": rb"\x1f\x8b\x08[\0\x08].{4}[\0\x02\x04][\0\x03\x0b\x13\xff]",
    "bzip2": rb"BZh\d1AY&SY",
    "xz": rb"\xfd7zXZ\0",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "ZIP": rb"PK\x03\x04",
}
_EXAMPLES = "cf32, ci16, ci8 or cu8 for I/Q, or rf32, ri16 or ri8 for real samples"


def check_sample_type(name: str) -> str:
    """Return `name`, or raise a ValueError if it names no sample type."""
    if not _NAME.fullmatch(_ALIASES.get(name, name)):
        raise ValueError(f"must be a sample type such as {_EXAMPLES}, got {name!r}")
    return name


SampleFormat = Annotated[
    Annotated[str, AfterValidator(check_sample_type)] | None,
    Field(description=f"A raw file's type, if its suffix does not tell: {_EXAMPLES}."),
]


def reject_container(path: Path, first_bytes: bytes) -> None:
    """Raise a DataError if `first_bytes` show a file that is compressed or has a header."""
    for name, signature in _CONTAINER_SIGNATURES.items():
        if re.match(signature, first_bytes, re.DOTALL):
            raise DataError(f"{path}: expected raw samples, got a {name} file; extract its samples")


class RawFormat:
    """How samples lie in a file. Integers span -1 to 1, and are little-endian unless said."""

    def __init__(self, path: Path, name: str | None) -> None:
        self.name = name or path.suffix[1:].lower()
        if not (match := _NAME.fullmatch(_ALIASES.get(self.name, self.name))):
            raise UsageError(
                f"{path} would be a raw file, but its name does not tell the samples' type; set"
                f" `format` to {_EXAMPLES}, or use .npy, .csv or .sigmf-meta"
            )
        self.is_complex, bits = match[1] == "c", int(match[2][1:])
        self.stored = np.dtype(f"{'>' if match[3] == 'b' else '<'}{match[2][0]}{bits // 8}")
        self.sample_bytes = self.stored.itemsize * (1 + self.is_complex)
        self._full_scale = 1 if self.stored.kind == "f" else 2 ** (bits - 1)
        self._zero = self._full_scale if self.stored.kind == "u" else 0
        self._real = np.result_type(self.stored, np.float32)
        self.dtype: np.dtype[Any] = (
            np.result_type(self._real, 1j) if self.is_complex else self._real
        )

    def decode(self, data: bytes) -> Array:
        """Whole samples, as a column."""
        values = np.frombuffer(data, self.stored).astype(self._real, copy=False)
        if self.stored.kind != "f":
            values = (values - self._zero) / self._full_scale
        return values.view(self.dtype).reshape(-1, 1)

    def encode(self, rows: Array) -> bytes:
        """The rows as the file holds them. Nothing is clipped."""
        values = rows.astype(self.dtype).view(self._real)
        if self.stored.kind != "f":
            if not np.all(np.abs(values) <= 1):
                raise DataError(
                    f"{self.name} holds -1 to 1, but a sample reaches {np.abs(values).max():g};"
                    " lower the gain, or write a floating-point type"
                )
            steps = np.minimum(
                np.round(values * np.float64(self._full_scale)), self._full_scale - 1
            )
            values = steps + self._zero
        return values.astype(self.stored).tobytes()


class RawSink(Sink):
    """Writes a stream's rows, one after another."""

    def __init__(self, path: Path, layout: RawFormat, stream: Stream) -> None:
        if stream.dtype.kind == "c" and not layout.is_complex:
            raise UsageError(f"{layout.name} holds real samples, but its input is complex")
        self._path, self._layout, self._width, self._rows = path, layout, stream.width, 0

    def open(self, resume_at: int) -> None:
        """Begin, or go on after some rows."""
        self._destination, self._rows = Destination(self._path, resume_at > 0), resume_at
        self._destination.header_size = 0
        if resume_at:
            self._destination.cut_to(resume_at * self._width * self._layout.sample_bytes)

    def write(self, arrays: Mapping[str, Array]) -> int:
        """Add rows."""
        self._destination.file.write(self._layout.encode(arrays["input"]))
        # A program that reads a pipe must not wait for the buffer to fill.
        self._destination.file.flush()
        self._rows += len(arrays["input"])
        return self._rows

    def close(self, failed: bool) -> None:
        """Finish the file."""
        self._destination.close(failed)

    def report(self) -> Report:
        """What was written."""
        return Report({"wrote": str(self._path), "rows": self._rows})
