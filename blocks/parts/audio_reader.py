"""Reads an audio file or pipe to its true end, and notices what is missing."""

import os
import re
from collections.abc import Iterator

import numpy as np

from kafflow.blocks.parts import plain_audio
from kafflow.blocks.parts.audio_header import (
    JOINED_WAV_FILES,
    SIGNATURE_BYTES,
    W64_SIGNATURE,
    open_audio,
)
from kafflow.blocks.parts.byte_input import ByteInput
from kafflow.blocks.parts.pipe_decoder import PIPE_FORMATS, PipeDecoder, decode_frames
from kafflow.blocks.parts.plain_audio import END_TIMEOUT_S, SLACK_BYTES, is_placeholder
from kafflow.errors import DataError
from kafflow.native import Array

_VALUES_AT_A_TIME = 1 << 15
_UNKNOWN_FRAMES = 1 << 48
_SHORTFALL = re.compile(r"(?:data|SSND|riff|Riff size|Data Size) *: (\d+) \(should be (\d+)\)")
_UNENDED = re.compile(r"(?:lacks|without) an end-of-stream", re.IGNORECASE)
_MP3_LENGTH_HEADER = re.compile(rb"Xing|Info|VBRI")
_APE_FOOTER = re.compile(rb"APETAGEX.{4}(?P<size>.{4})", re.DOTALL)
_OTHER_MP3_TAGS = re.compile(rb"LYRICS200|3DI")
_MP3_FOOTER_BYTES = 160
_MAX_TRAILING_BYTES = 1 << 22
_AIFF_DATA_OFFSET = re.compile(r"SSND : .*\n +Offset +: (\d+)")
_W64_DATA_SIZE = re.compile(r"^data : (\d+)", re.MULTILINE)
_W64_CHUNK_HEADER_BYTES = 24
_PADDED_24_BIT_LOG = "24 bit samples in 32 bit containers"
_PADDING_PROBE_BYTES = 1 << 20
_COMPRESSED_FORMATS = ("FLAC", "OGG", "MP3")


class AudioReader:
    """An open file. `frames` is its length, if it tells that. Reading fills `notes`."""

    def __init__(self, source: ByteInput) -> None:
        self._source = source
        self._path = source.path
        self._descriptor = source.descriptor
        self._bytes = os.fstat(source.descriptor).st_size
        self._decoder = PipeDecoder(source) if source.is_pipe else None
        file = (
            self._decoder.file
            if self._decoder
            else open_audio(os.dup(source.descriptor), source.path)
        )
        self._file = file
        self.rate = int(file.samplerate)
        self.channels = int(file.channels)
        self.needs_double_precision = file.subtype in ("PCM_32", "DOUBLE")
        self.notes: list[str] = []
        self.used = False
        self._is_plain = False
        self._failure: str | None = None
        self._claimed: int | None = file.frames if file.frames < _UNKNOWN_FRAMES else None
        frame_bytes = plain_audio.SAMPLE_BYTES.get(file.subtype, 0) * self.channels
        if _PADDED_24_BIT_LOG in file.extra_info and self._misreads_padding():
            raise DataError(
                f"{self._path}: expected 3 bytes for each sample at a bit depth of 24, got 4;"
                " with arecord, use -f S24_3LE or S32_LE instead of S24_LE"
            )
        if self._decoder:
            if file.format not in _COMPRESSED_FORMATS:
                self._bypass_decoder(self._decoder, frame_bytes)
        elif file.frames == 0:
            self._refuse_as_empty()
        elif file.format == "MP3":
            # Without that header, among the frames just read, the length is only a guess.
            start = max(self._position() - SLACK_BYTES, 0)
            if not _MP3_LENGTH_HEADER.search(os.pread(self._descriptor, SLACK_BYTES, start)):
                self._claimed = None
        elif frame_bytes and file.format in ("WAV", "WAVEX") and file.endian == "FILE":
            self._look_past_the_end(frame_bytes)
        if file.format == "W64" and source.wait_for_bytes(SIGNATURE_BYTES) == W64_SIGNATURE:
            raise DataError(
                f"{self._path} has a second W64 header among its samples, as sox writes to a pipe;"
                " give sox `-t wav` instead"
            )
        self.frames = None if source.is_pipe else self._claimed

    def _misreads_padding(self) -> bool:
        """Return whether libsndfile would misread 24-bit samples that occupy 4 bytes each.

        It takes them as packed in 3 bytes, or as 32-bit samples. The latter is right only if the
        padding is the low byte, and not the high byte as in ALSA's S24_LE.
        """
        if self._file.subtype != "PCM_32" or self._decoder:
            return bool(self._file.subtype == "PCM_24")
        return any(os.pread(self._descriptor, _PADDING_PROBE_BYTES, self._position())[::4])

    def _bypass_decoder(self, decoder: PipeDecoder, frame_bytes: int) -> None:
        """Read a pipe's uncompressed samples directly, so that none is held back."""
        file = self._file
        # On a pipe, libsndfile loses its position in RF64 and CAF, and decodes ADPCM past its end.
        if not frame_bytes or file.format not in plain_audio.BYTE_ORDERS:
            raise DataError(f"{self._path} is {file.format} ({file.subtype}), but {PIPE_FORMATS}")
        decoder.restore_input()
        self._is_plain = True
        data_bytes = file.frames * frame_bytes
        if file.format == "W64" and (size := _W64_DATA_SIZE.search(file.extra_info)):
            data_bytes = int(size[1]) - _W64_CHUNK_HEADER_BYTES
        if file.format == "AIFF" and (offset := _AIFF_DATA_OFFSET.search(file.extra_info)):
            padding = self._source.wait_for_bytes(min(int(offset[1]), _MAX_TRAILING_BYTES))
            self._source.buffer = self._source.buffer[len(padding) :]
        is_known = 0 < data_bytes < _UNKNOWN_FRAMES and not is_placeholder(data_bytes)
        self._claimed = data_bytes // frame_bytes if is_known else None

    def _refuse_as_empty(self) -> None:
        if self._bytes > SLACK_BYTES or "***" in self._file.extra_info:
            raise DataError(
                f"{self._path}: its header says 0 frames, but it holds {self._bytes:,} bytes; its"
                " writer did not finish. `sox --ignore-length` can mend it"
            )
        raise DataError(f"{self._path} is empty: it holds no samples")

    def _look_past_the_end(self, frame_bytes: int) -> None:
        """A recorder that was killed, or that went past 4 GiB, leaves a header that says less."""
        start, size = self._position(), self._file.frames * frame_bytes
        if plain_audio.has_samples_after(self._descriptor, start + size):
            self._is_plain, self._claimed = True, (self._bytes - start) // frame_bytes
            if not is_placeholder(size):
                self.notes.append(
                    f"{self._path} holds {self._claimed / self.rate:.2f} s, though its header"
                    f" says {self._file.frames / self.rate:.2f} s; all of it was read"
                )

    def _position(self) -> int:
        return os.lseek(self._descriptor, 0, os.SEEK_CUR)

    def wait(self, seconds: float) -> None:
        """Return when a pipe has more, or when the time is up."""
        if self._decoder and not self._is_plain:
            self._decoder.wait_for_progress(seconds)
        else:
            self._source.wait_for_data(seconds)

    def pieces(self, dtype: np.dtype[np.floating]) -> Iterator[Array | None]:
        """All that decodes, as (frames, channels), or None while a pipe has no more."""
        self.used = True
        frame_count = 0
        for piece in self._decode_pieces(dtype):
            frame_count += 0 if piece is None else len(piece)
            yield piece
        # If the run stops early, a decoder thread may still use the file, so it is not closed here.
        with self._file:
            self._account(frame_count)

    def _decode_pieces(self, dtype: np.dtype[np.floating]) -> Iterator[Array | None]:
        if self._is_plain:
            yield from plain_audio.pieces(self._source, self._file, self._claimed, dtype)
        elif self._decoder:
            yield from self._decoder.read_frames(dtype)
            self._failure = self._decoder.failure
        else:
            frame_count = _VALUES_AT_A_TIME // self.channels
            while self._failure is None:
                piece, self._failure = decode_frames(self._file, frame_count, dtype)
                if len(piece) == 0:
                    return
                yield piece

    def _measure_unread(self) -> tuple[int, bytes]:
        """The number of bytes that the decoder left, and enough of the last to hold a footer."""
        source = self._source
        if source.is_pipe:
            unread = source.peek_bytes(_MAX_TRAILING_BYTES, END_TIMEOUT_S) or source.buffer
            return len(unread), unread[-_MP3_FOOTER_BYTES:]
        footer_start = max(self._bytes - _MP3_FOOTER_BYTES, 0)
        footer = os.pread(self._descriptor, _MP3_FOOTER_BYTES, footer_start)
        return self._bytes - self._position(), footer

    def _require_all_read(self) -> None:
        """libsndfile stops at the end of a file's first stream, or at its guess of the length."""
        unread, end = self._measure_unread()
        slack = SLACK_BYTES
        if footer := _APE_FOOTER.search(end):
            slack += int.from_bytes(footer["size"], "little")
        elif _OTHER_MP3_TAGS.search(end):
            slack += self._bytes // 50
        if self._file.format == "MP3":
            cause = "has no length header, or is several files joined"
        else:
            cause = "holds several streams"
        if unread > slack:
            raise DataError(
                f"{self._path} {cause}, so its last {unread:,} bytes cannot be decoded;"
                " convert it to WAV with ffmpeg"
            )

    def _account(self, total: int) -> None:
        # The FLAC decoder fails on whatever follows a complete stream, even a tag.
        is_complete_flac = self._file.format == "FLAC" and total >= (self._claimed or np.inf)
        failure = None if is_complete_flac else self._failure
        if total == 0:
            raise DataError(f"{self._path}: no samples could be decoded. {failure or ''}".strip())
        log, missing = self._file.extra_info, (self._claimed or total) - total
        if is_complete_flac and missing < 0:
            raise DataError(f"{self._path} holds several streams; decode each by itself")
        if is_complete_flac or self._file.format in ("MP3", "OGG"):
            self._require_all_read()
        if self._source.is_pipe and self._is_plain and plain_audio.has_file_next(self._source):
            raise DataError(f"{self._path} {JOINED_WAV_FILES}")
        if not self._source.is_pipe and (sizes := _SHORTFALL.search(log)):
            claimed, present = map(int, sizes.groups())
            if 0 < present < claimed < _UNKNOWN_FRAMES and not is_placeholder(claimed):
                missing = round(total * (claimed - present) / present)
        kept = f"{self._path} is cut off or damaged: {total / self.rate:.2f} s were read"
        if missing > 0:
            self.notes.append(
                f"{kept}, and {missing / self.rate:.2f} s ({missing:,} frames) are missing"
            )
        elif failure or _UNENDED.search(log):
            self.notes.append(f"{kept}; the file does not say how much is missing")
