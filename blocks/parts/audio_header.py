"""Recognizes audio files by their first bytes, and explains why libsndfile rejects a header."""

import re
from typing import Any

import soundfile

from kafflow.errors import DataError

SIGNATURE_BYTES = 12
W64_SIGNATURE = b"riff.\x91\xcf\x11\xa5\xd6\x28\xdb"
JOINED_WAV_FILES = "holds several WAV files, end to end; join them with sox"

_SIGNATURE = re.compile(
    rb"(?:RIFF|RIFX|RF64|BW64).{4}WAVE|FORM.{4}AIF[FC]|fLaC[\0\x80]|OggS\0|caff\0\x01|\.snd\0\0|"
    + re.escape(W64_SIGNATURE),
    re.DOTALL,
)
_LOGGED_BIT_DEPTH = re.compile(r"(?:Bit Width *:|Sample Size *:|bits_per_sample) (\d+)")
_GET_LOG_INFO = 0x1001


def has_audio_signature(data: bytes) -> bool:
    """Whether `data` starts with the header of WAV or of another audio container."""
    return _SIGNATURE.match(data) is not None


class SequentialFile(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read, which garbles MP3 and fails at the end of piped FLAC."""

    def seekable(self) -> bool:
        """Never, so that soundfile only reads."""
        return False


def open_audio(file: Any, name: object, advice: str = "") -> SequentialFile:
    """Read the header from a descriptor or a file object. Errors cite `name`, and add `advice`."""
    try:
        return SequentialFile(file)
    except soundfile.LibsndfileError as error:
        # This is libsndfile's message for a second RIFF marker.
        if "No 'RIFF' chunk" in error.error_string:
            raise DataError(f"{name} {JOINED_WAV_FILES}") from None
        log = _get_failure_log()
        if log.count("\ndata : ") > 1:
            raise DataError(f"{name}: expected one WAV data chunk, got several") from None
        if bit_depth := _find_unsupported_bit_depth(log):
            raise DataError(
                f"{name} cannot be read as audio: expected a bit depth of 8, 16 or 24 (outside"
                f" FLAC, also 32, or 64 as floats), got {bit_depth} bits; convert it with"
                " ffmpeg -i INPUT -c:a pcm_f64le OUTPUT.wav"
            ) from None
        raise DataError(f"{name} cannot be read as audio: {error.error_string}{advice}") from None


def _get_failure_log() -> str:
    """libsndfile's account of the last header that it rejected. soundfile has no call for it."""
    log = soundfile._ffi.new("char[]", 1 << 14)
    soundfile._snd.sf_command(soundfile._ffi.NULL, _GET_LOG_INFO, log, len(log))
    return str(soundfile._ffi.string(log).decode(errors="replace"))


def _find_unsupported_bit_depth(log: str) -> int | None:
    # ADPCM has 4 bits.
    supported = {4, 8, 16, 24}
    if "FLAC" not in log:
        supported |= {32, 64} if "float" in log.lower() else {32}
    match = _LOGGED_BIT_DEPTH.search(log)
    return int(match[1]) if match and int(match[1]) not in supported else None
