"""I/Q recordings in WAV files, laid out as SDR programs write them."""

import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

import kafflow as kf
from tests.blocks.test_audio_limits import piped
from tests.helpers import read

pytestmark = pytest.mark.usefixtures("folder")

RATE = 10_000_000
PAIRS = np.random.default_rng(0).integers(-128, 128, (3000, 2)) / 128
SAMPLES = PAIRS @ [1, 1j]


def build_chunk(name, body):
    return name + struct.pack("<I", len(body)) + body


def write_wav(path, values, before=b"", after=b""):
    format_tag = 3 if values.dtype.kind == "f" else 1
    frame_bytes = 2 * values.itemsize
    layout = format_tag, 2, RATE, RATE * frame_bytes, frame_bytes, 8 * values.itemsize
    chunks = build_chunk(b"fmt ", struct.pack("<HHIIHH", *layout)) + before
    chunks += build_chunk(b"data", values.tobytes()) + after
    Path(path).write_bytes(build_chunk(b"RIFF", b"WAVE" + chunks))


@pytest.mark.parametrize(
    "values",
    [
        (PAIRS * 128 + 128).astype("u1"),
        (PAIRS * 2**15).astype("<i2"),
        (PAIRS * 2**31).astype("<i4"),
        PAIRS.astype("<f4"),
    ],
    ids=lambda values: values.dtype.name,
)
@pytest.mark.parametrize("position", ["before", "after"])
def test_two_channels_are_i_and_q_at_the_files_rate(values, position):
    write_wav("baseband.WAV", values, **{position: build_chunk(b"auxi", b"\x7f" * 164)})
    source = kf.blocks.CaptureSource("baseband.WAV")
    assert source.connect({})["output"].rate == RATE
    samples, summary = read(source)
    assert np.array_equal(samples, SAMPLES)
    assert summary.notes == []


@pytest.mark.parametrize("block_type", ["capture_source", "iq_source"])
@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "W64", "FLAC", "AIFF"])
@pytest.mark.parametrize(
    ("name", "sample_format"), [("x.wav", "ci16"), ("x.cf32", None), ("x.bin", "ru8")]
)
def test_a_header_overrides_the_name_and_the_format(block_type, container, name, sample_format):
    soundfile.write(name, PAIRS, 192_000, "PCM_16", format=container)
    samples, _ = read({"type": block_type, "path": name, "format": sample_format})
    assert np.array_equal(samples, SAMPLES)


def test_a_header_on_a_pipe_is_not_read_as_samples():
    write_wav("x.wav", (PAIRS * 2**15).astype("<i2"))
    with piped("head -c 3 x.wav; sleep 0.1; tail -c +4 x.wav") as pipe:
        assert np.array_equal(read(kf.blocks.CaptureSource(pipe, format="cu8"))[0], SAMPLES)
    with piped("cat x.wav") as pipe, pytest.raises(kf.DataError, match="WAV or other audio header"):
        read(kf.blocks.CaptureSource(pipe, format="ri16"))


def test_one_channel_is_a_real_signal_and_three_are_rejected():
    soundfile.write("real.wav", PAIRS[:, 0], 48_000)
    assert np.array_equal(read(kf.blocks.CaptureSource("real.wav"))[0], PAIRS[:, 0])
    soundfile.write("three.wav", np.zeros((10, 3)), 48_000)
    with pytest.raises(kf.UsageError, match="or 2 for I and Q, got 3 channels"):
        read(kf.blocks.CaptureSource("three.wav"))


def test_a_file_of_several_data_chunks_is_not_truncated_to_one():
    values = (PAIRS * 2**15).astype("<i2")
    timestamp = build_chunk(b"kiwi", bytes(10))
    write_wav("x.wav", values, timestamp, timestamp + build_chunk(b"data", values.tobytes()))
    with pytest.raises(kf.UsageError, match="expected one WAV data chunk"):
        read(kf.blocks.CaptureSource("x.wav"))
