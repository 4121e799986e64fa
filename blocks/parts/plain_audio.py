"""Uncompressed samples, read past libsndfile.

It stops where a WAV header tells it to, even if that length is a placeholder or out of date. On a
pipe it also waits for a whole piece, and no signal can interrupt it.
"""

import io
import os
import re
import struct
from collections.abc import Iterator

import numpy as np
import soundfile

from kafflow.blocks.parts.byte_input import ByteInput
from kafflow.native import Array

SAMPLE_BYTES = {
    **dict.fromkeys(("PCM_S8", "PCM_U8", "ULAW", "ALAW"), 1),
    "PCM_16": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
}
BYTE_ORDERS = {"WAV": "LITTLE", "WAVEX": "LITTLE", "W64": "LITTLE", "AU": "BIG", "AIFF": "BIG"}
END_TIMEOUT_S = 0.1
"""How long to wait on a pipe for data after the end of a file."""
SLACK_BYTES = 4096
"""So much of a file may be headers, tags or padding without a closer look."""

_BYTES_AT_A_TIME = 1 << 17
_CHUNK = struct.Struct("<4sI")
_WAV_START = re.compile(rb"RIFF.{4}WAVE", re.DOTALL)


def is_placeholder(size: int) -> bool:
    """Writers that cannot seek back, such as sox and ffmpeg on a pipe, claim about 2 or 4 GiB."""
    return abs(size - 2**31) < 2**25 or abs(size - 2**32) < 2**25


def has_samples_after(descriptor: int, position: int) -> bool:
    """Whether a WAV file goes on from there with something other than chunks and tags."""
    length = os.fstat(descriptor).st_size
    while position + SLACK_BYTES < length:
        # A chunk of odd size should be followed by a zero, but not every writer adds it.
        position += position % 2 and os.pread(descriptor, 1, position) == b"\0"
        name, size = _CHUNK.unpack(os.pread(descriptor, _CHUNK.size, position))
        if name.startswith((b"LIST", b"ID3", b"id3 ", b"APET")):
            return False
        position += _CHUNK.size + size
        if not re.fullmatch(rb"[\w ]{4}", name) or position > length:
            return True
    return False


def has_file_next(source: ByteInput) -> bool:
    """Whether another WAV file follows at once on a pipe."""
    data = source.peek_bytes(SLACK_BYTES, END_TIMEOUT_S) or source.buffer
    return bool(_WAV_START.search(data))


def pieces(
    source: ByteInput, header: soundfile.SoundFile, frames: int | None, dtype: np.dtype[np.floating]
) -> Iterator[Array | None]:
    """The frames that follow a header, as they come: so many, or all. None stands for a wait."""
    frame_bytes = SAMPLE_BYTES[header.subtype] * header.channels
    max_bytes = None if frames is None else frames * frame_bytes
    layout = {
        "format": "RAW",
        "subtype": header.subtype,
        "endian": BYTE_ORDERS[header.format] if header.endian == "FILE" else header.endian,
        "samplerate": header.samplerate,
        "channels": header.channels,
    }
    window = io.BytesIO(bytes(_BYTES_AT_A_TIME + frame_bytes))
    with soundfile.SoundFile(window, **layout) as decoder:
        for data in source.read_frames(frame_bytes, _BYTES_AT_A_TIME, max_bytes):
            if data is None:
                yield None
                continue
            window.seek(0)
            window.write(data)
            decoder.seek(0)
            yield decoder.read(len(data) // frame_bytes, dtype.name, always_2d=True)
