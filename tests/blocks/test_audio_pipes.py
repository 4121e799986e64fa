"""Audio and raw samples on pipes, against sox, ffmpeg and flac."""

import io
import os
import select
import signal
import subprocess
import threading
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile

import kafflow as kf
from tests.blocks.test_audio_files import COPY, RATE, read_audio, write_audio
from tests.blocks.test_audio_limits import SOUND, piped, saved
from tests.helpers import COMMAND, decibels

pytestmark = pytest.mark.usefixtures("folder")

TIMEOUT_S = 120
FFMPEG = "ffmpeg -v quiet -i in.wav"


@pytest.mark.parametrize(
    "writer",
    [
        "flac -s -c in.wav",
        *(f"sox -V0 in.wav -t {name} -" for name in ("aiff", "aifc", "au", "flac")),
        *(f"{FFMPEG} -f {name} -" for name in ("aiff", "au", "flac", "w64")),
    ],
)
def test_a_lossless_stream_is_read_exactly(writer, program):
    program(writer.split()[0])
    saved("in.wav")
    with piped(writer) as pipe:
        samples, summary = read_audio(pipe)
    assert np.array_equal(samples, SOUND)
    assert summary.notes == []


@pytest.mark.parametrize("name", ["ogg", "opus", "mp3"])
def test_a_lossy_stream_gives_the_samples_of_the_same_file(name, program):
    saved("in.wav")
    subprocess.run([program("ffmpeg"), *FFMPEG.split()[1:], f"in.{name}"], check=True)
    with piped(f"cat in.{name}") as pipe:
        samples, summary = read_audio(pipe)
    np.testing.assert_allclose(samples, read_audio(f"in.{name}")[0], atol=1e-6)
    assert summary.notes == []


@pytest.mark.parametrize(
    ("writer", "message"),
    [
        ("sox -V0 in.wav -t w64 -", "second W64 header"),
        (f"{FFMPEG} -f wav -c:a adpcm_ms -", r"is WAV \(MS_ADPCM\), but a pipe can carry"),
        ("cat in.ogg in.ogg", "holds several streams"),
        ("cat in.flac in.flac", "holds several streams"),
        ("echo not audio", "cannot be read as audio"),
    ],
)
def test_a_stream_that_would_give_wrong_samples_is_rejected(writer, message, program):
    program(writer.split()[0])
    for name in "in.wav", "in.ogg", "in.flac":
        saved(name)
    with piped(writer) as pipe, pytest.raises(kf.KafflowError, match=message):
        read_audio(pipe)


def test_a_cut_off_flac_stream_of_unknown_length_is_reported(program):
    program("ffmpeg")
    saved("in.wav")
    with piped(f"{FFMPEG} -f flac - | head -c 60000") as pipe:
        samples, summary = read_audio(pipe)
    assert np.array_equal(samples, SOUND[: len(samples)])
    assert "is cut off" in summary.notes[0]


def test_a_flac_file_may_end_in_a_tag_but_not_in_a_second_stream():
    whole = saved("in.flac")
    Path("in.flac").write_bytes(whole + b"TAG" + bytes(125))
    samples, summary = read_audio("in.flac")
    assert np.array_equal(samples, SOUND)
    assert summary.notes == []
    Path("in.flac").write_bytes(2 * whole)
    with pytest.raises(kf.DataError, match="holds several streams"):
        read_audio("in.flac")


def test_the_offset_of_an_aiff_streams_samples_is_skipped():
    header, marker, rest = saved("in.aiff").partition(b"SSND")
    size = int.from_bytes(rest[:4]) + 6
    chunk = size.to_bytes(4) + (6).to_bytes(4) + rest[8:12] + b"\x7f" * 6 + rest[12:]
    Path("in.aiff").write_bytes(header + marker + chunk)
    with piped("cat in.aiff") as pipe:
        assert np.array_equal(read_audio(pipe)[0], SOUND)


@pytest.mark.parametrize("name", ["aiff", "w64", "flac", "ogg", "mp3", "cf32"])
def test_a_run_can_be_stopped_while_its_pipe_is_idle(name):
    read_end, write_end = os.pipe()
    path = f"/dev/fd/{read_end}"
    if name == "cf32":
        os.write(write_end, bytes(803))
        source = kf.blocks.IQSource(path, format="cf32")
    else:
        os.write(write_end, saved(f"in.{name}")[:16_000])
        source = kf.blocks.AudioFileSource(path)
    graph = kf.Graph({"x": source, "save": kf.blocks.ArraySink(input="x", path="out.npy")})
    summary = graph.run(lambda row_count, total: row_count and graph.stop())
    assert not summary.complete
    samples = np.load("out.npy")
    assert len(samples) > 0
    expected = np.zeros(100) if name == "cf32" else soundfile.read(f"in.{name}")[0][: len(samples)]
    np.testing.assert_allclose(samples, expected, atol=1e-6)
    os.close(read_end)
    os.close(write_end)


def test_a_run_can_be_stopped_before_its_fifo_has_a_writer():
    os.mkfifo("in.cf32")
    sink = kf.blocks.ArraySink(input="x", path="out.npy")
    graph = kf.Graph({"x": kf.blocks.IQSource("in.cf32"), "save": sink})
    assert not graph.run(lambda *_: graph.stop()).complete


def test_ctrl_c_interrupts_the_wait_for_a_header():
    Path("copy.yaml").write_text(COPY.replace('"-"', "in.ogg") % "out.wav")
    header_start = saved("whole.ogg")[:20]
    os.mkfifo("in.ogg")
    with (
        subprocess.Popen([*COMMAND, "run", "copy.yaml"], stderr=subprocess.PIPE) as process,
        open("in.ogg", "wb", buffering=0) as fifo,
    ):
        fifo.write(header_start)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=TIMEOUT_S)[1] == b"Interrupted.\n"
    assert process.returncode == 1


def test_repeated_ctrl_c_interrupts_a_write_to_a_full_pipe():
    saved("in.wav", np.tile(SOUND, (4, 1)))
    Path("copy.yaml").write_text(COPY.replace('"-"', "in.wav") % "-")
    with psutil.Popen([*COMMAND, "run", "copy.yaml"], stdout=subprocess.PIPE) as process:
        assert process.stdout.read(4) == b".snd"
        for _ in range(TIMEOUT_S):
            process.send_signal(signal.SIGINT)
            if psutil.wait_procs([process], timeout=0.5)[0]:
                break
        else:
            process.kill()
            pytest.fail("the process ignored SIGINT")


def write_to_fifo(samples, name):
    os.mkfifo(name)
    received = []
    reader = threading.Thread(target=lambda: received.append(Path(name).read_bytes()), daemon=True)
    reader.start()
    write_audio(samples, name)
    reader.join(TIMEOUT_S)
    return received[0]


@pytest.mark.parametrize("name", ["flac", "wav", "au"])
@pytest.mark.parametrize("frame_count", [1, len(SOUND)])
def test_what_is_written_to_a_fifo_reads_back_whole(name, frame_count, program):
    expected = SOUND[:frame_count, 0]
    Path(f"copy.{name}").write_bytes(write_to_fifo(expected, f"fifo.{name}"))
    with piped(f"cat copy.{name}") as pipe:
        for path in f"copy.{name}", pipe:
            samples, summary = read_audio(path)
            assert np.array_equal(samples, expected)
            assert summary.notes == []
    for command in (
        f"ffmpeg -v error -i copy.{name} -f f32le -",
        f"sox -V1 copy.{name} -t f32 -",
    ):
        executable, *arguments = command.split()
        decoded = subprocess.run([program(executable), *arguments], capture_output=True, check=True)
        assert np.array_equal(np.frombuffer(decoded.stdout, "<f4"), expected)
    if name == "flac":
        subprocess.run([program("flac"), "--silent", "--test", "copy.flac"], check=True)


@pytest.mark.parametrize("name", ["ogg", "mp3"])
def test_a_lossy_stream_written_to_a_fifo_is_complete(name):
    tone = 0.5 * np.sin(0.1 * np.arange(50_000))
    Path("copy").write_bytes(write_to_fifo(tone, f"fifo.{name}"))
    with piped("cat copy") as pipe:
        samples, summary = read_audio(pipe)
    # An MP3 stream has no header that gives the encoder's delay.
    delays = range(len(samples) - len(tone) + 1)
    assert min(decibels(samples[delay : delay + len(tone)] - tone) for delay in delays) < -30
    assert summary.notes == []


def test_a_format_that_needs_seeking_is_rejected_before_the_fifo_is_opened():
    os.mkfifo("out.aiff")
    with pytest.raises(kf.UsageError, match=r"needs no seeking .*got aiff"):
        write_audio([0.0], "out.aiff")


def test_raw_samples_reach_a_pipe_at_once():
    read_end, write_end = os.pipe()
    sink = kf.blocks.IQSink("x", path=f"/dev/fd/{write_end}", format="rf32")
    graph = kf.Graph({"x": kf.blocks.Inlet(), "sink": sink})
    graph.process([0.5])
    assert select.select([read_end], [], [], 0)[0]
    assert os.read(read_end, 16) == np.float32(0.5).tobytes()
    graph.finish()
    os.close(read_end)
    os.close(write_end)


@pytest.mark.parametrize("bit_depth", [12, 20, 32])
def test_an_unsupported_flac_bit_depth_is_named(bit_depth, program):
    sample_bytes = -(-bit_depth // 8)
    wav = bytearray(
        saved("in.wav", np.zeros(100), subtype=f"PCM_{8 * sample_bytes}", format="WAVEX")
    )
    valid_bits_offset = wav.index(b"fmt ") + 26
    wav[valid_bits_offset] = bit_depth
    subprocess.run([program("flac"), "-s", "-o", "in.flac", "-"], input=wav, check=True)
    with piped("cat in.flac") as pipe:
        for path in "in.flac", pipe:
            with pytest.raises(kf.UsageError, match=f"bit depth .* got {bit_depth} bits"):
                read_audio(path)


def test_an_unsupported_wav_bit_depth_is_named(program):
    saved("in.wav")
    arguments = [*FFMPEG.split()[1:], "-c:a", "pcm_s64le", "wide.wav"]
    subprocess.run([program("ffmpeg"), *arguments], check=True)
    with pytest.raises(kf.UsageError, match=r"bit depth .* got 64 bits"):
        read_audio("wide.wav")


def test_a_supported_bit_depth_is_not_blamed_for_a_damaged_header():
    soundfile.write(wav := io.BytesIO(), SOUND, RATE, "FLOAT", format="WAV")
    Path("in.wav").write_bytes(wav.getvalue().replace(b"data", b"junk"))
    with pytest.raises(kf.UsageError, match="No 'data' chunk") as caught:
        read_audio("in.wav")
    assert "bit depth" not in str(caught.value)
