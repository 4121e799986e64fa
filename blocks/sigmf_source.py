"""The `sigmf_source` block."""

import hashlib
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.audio_header import SIGNATURE_BYTES, has_audio_signature
from kafflow.blocks.parts.raw_samples import RawFormat
from kafflow.blocks.parts.recordings import RecordingBlock, RecordingName
from kafflow.blocks.parts.sigmf_metadata import Metadata
from kafflow.blocks.parts.sigmf_storage import StoredFile, open_recording
from kafflow.errors import DataError
from kafflow.graph.block import InputPath, Ports, Report, Source, Stream
from kafflow.native import Array

_BYTES_AT_A_TIME = 1 << 19
# zipfile raises RuntimeError for an encrypted member or an unknown compression method.
_READ_ERRORS = (
    DataError,
    EOFError,
    OSError,
    RuntimeError,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


class SigMFSource(RecordingBlock):
    """Reads a SigMF recording in single precision, with its sample rate.

    Integers span -1 to 1. Header and trailing bytes are skipped, and a checksum is verified.
    """

    path: InputPath = Field(
        description="Its .sigmf-meta or .sigmf-data file, or a .sigmf archive, compressed or not."
    )
    recording: RecordingName = None

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The recording's own channels and rate."""
        return {"output": _Source(self, verify=False).stream}

    def start(self, ports: Ports) -> Source:
        """Open and verify the recording."""
        return _Source(self, verify=True)


class _Source(Source):
    rows: int

    def __init__(self, block: SigMFSource, verify: bool) -> None:
        self._block = block
        with self._open_recording() as (self._metadata, dataset):
            fields = self._metadata.global_fields
            self._layout = RawFormat(block.path, fields.datatype)
            self._frame_bytes = self._layout.sample_bytes * fields.num_channels
            self._ranges = self._metadata.find_sample_ranges(dataset.size, self._frame_bytes)
            if verify:
                self._verify_dataset(dataset)
        self.rows = sum(map(len, self._ranges)) // self._frame_bytes
        dtype = np.dtype(np.complex64 if self._layout.is_complex else np.float32)
        self.stream = Stream(dtype, fields.num_channels, fields.sample_rate or None)

    @contextmanager
    def _open_recording(self) -> Iterator[tuple[Metadata, StoredFile]]:
        path = self._block.path
        try:
            with open_recording(path, self._block.recording) as recording:
                yield recording
        except _READ_ERRORS as error:
            reason = str(error).partition("\n")[0].removesuffix(":")
            raise DataError(f"{path} is not a whole, valid SigMF recording: {reason}") from None

    def _verify_dataset(self, dataset: StoredFile) -> None:
        with dataset.open() as file:
            if self._ranges[0] and has_audio_signature(file.read(SIGNATURE_BYTES)):
                raise DataError(
                    "its dataset starts with a WAV or other audio header, but its first capture has"
                    " no core:header_bytes"
                )
            if not (expected := self._metadata.global_fields.sha512):
                return
            file.seek(0)
            actual = hashlib.file_digest(file, "sha512").hexdigest()
        if actual != expected.lower():
            raise DataError(
                f"its dataset's hash does not match: expected core:sha512 {expected[:16]}…,"
                f" got {actual[:16]}…"
            )

    def read(self) -> Iterator[dict[str, Array]]:
        chunk_bytes = max(_BYTES_AT_A_TIME // self._frame_bytes, 1) * self._frame_bytes
        with self._open_recording() as (_, dataset), dataset.open() as file:
            for byte_range in self._ranges:
                file.seek(byte_range.start)
                for start in byte_range[::chunk_bytes]:
                    byte_count = min(chunk_bytes, byte_range.stop - start)
                    if len(data := file.read(byte_count)) < byte_count:
                        raise DataError("its dataset became shorter while it was being read")
                    samples = self._layout.decode(data).astype(self.stream.dtype, copy=False)
                    yield {"output": samples.reshape(-1, self.stream.width)}

    def report(self) -> Report:
        return Report(notes=self._metadata.get_notes(self.rows))
