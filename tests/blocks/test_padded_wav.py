"""`arecord -f S24_LE` writes a bit depth of 24 with 4 bytes for each sample."""

import struct
from pathlib import Path

import numpy as np
import pytest

from kafflow.errors import KafflowError
from tests.blocks.test_audio_files import read_audio
from tests.blocks.test_audio_limits import piped

pytestmark = pytest.mark.usefixtures("folder")


SAMPLES = np.arange(-3000, 3000, dtype="<i4")


def write_padded_wav(samples):
    data = samples.tobytes()
    format_chunk = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, 8000, 32000, 4, 24)
    body = b"WAVE" + format_chunk + struct.pack("<4sI", b"data", len(data)) + data
    Path("in.wav").write_bytes(struct.pack("<4sI", b"RIFF", len(body)) + body)


def test_a_file_that_is_padded_in_the_high_byte_is_not_read_48_db_too_quiet():
    write_padded_wav(SAMPLES)
    with pytest.raises(KafflowError, match="bit depth of 24, got 4"):
        read_audio("in.wav")


def test_a_file_that_is_padded_in_the_low_byte_is_read():
    write_padded_wav(SAMPLES << 8)
    np.testing.assert_array_equal(read_audio("in.wav")[0], SAMPLES / 2**23)


def test_padded_samples_on_a_pipe_are_not_decoded_as_packed_samples():
    write_padded_wav(SAMPLES)
    with piped("cat in.wav") as pipe, pytest.raises(KafflowError, match="bit depth of 24, got 4"):
        read_audio(pipe)
