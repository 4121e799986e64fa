"""Audio that libsndfile, left to itself, would shorten or alter without a word."""

import fcntl
import os
import signal
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile

import kafflow as kf
from kafflow.blocks.audio_file_sink import _Watched
from kafflow.blocks.parts.audio_reader import AudioReader
from kafflow.blocks.parts.byte_input import ByteInput
from tests.blocks.test_audio_files import RATE, read_audio, write_audio

pytestmark = pytest.mark.usefixtures("folder")

SOUND = np.round(3000 * np.random.default_rng(0).normal(size=(50_000, 2))) / 32768


def saved(name, samples=SOUND, **layout):
    soundfile.write(name, samples, RATE, **layout)
    return Path(name).read_bytes()


def claiming(wav, size):
    at = wav.index(b"data") + 4
    return wav[:4] + struct.pack("<I", at + size - 4) + wav[8:at] + struct.pack("<I", size)


@contextmanager
def piped(command):
    with subprocess.Popen(command, shell=True, stdout=subprocess.PIPE) as writer:
        fcntl.fcntl(writer.stdout, fcntl.F_SETPIPE_SZ, 1 << 20)
        yield Path(f"/dev/fd/{writer.stdout.fileno()}")


def saving(path, **settings):
    sink = kf.blocks.AudioFileSink(input="x", path=path, **settings)
    return kf.Graph({"x": kf.blocks.Inlet(rate=RATE), "sink": sink})


def test_a_wav_file_is_read_past_a_header_that_is_out_of_date():
    whole = saved("in.wav")
    Path("in.wav").write_bytes(claiming(whole, 4 * RATE) + whole[44:])
    samples, summary = read_audio("in.wav")
    assert np.array_equal(samples, SOUND)
    assert "holds 3.12 s, though its header says 1.00 s" in summary.notes[0]


@pytest.mark.parametrize("start", [b"iXML" + struct.pack("<I", 9000), b"ID3\3\0\0\0\0"])
def test_what_follows_the_samples_of_a_wav_file_is_not_taken_for_them(start):
    Path("in.wav").write_bytes(saved("in.wav") + start + b"x" * 9000)
    with piped("cat in.wav") as pipe:
        for path in "in.wav", pipe:
            samples, summary = read_audio(path)
            assert np.array_equal(samples, SOUND)
            assert summary.notes == []


def test_a_stream_is_read_past_the_two_gibibytes_that_sox_claims():
    header = claiming(saved("in.wav", subtype="DOUBLE"), 0x7FFFF000)
    with open("in.wav", "wb") as file:
        file.write(header)
        file.seek(2**31, os.SEEK_CUR)
        file.write(SOUND.tobytes())
    reader = AudioReader(ByteInput(Path("in.wav")))
    assert (reader.frames, reader.notes) == (2**27 + len(SOUND), [])
    with piped("cat in.wav") as pipe:
        pieces = AudioReader(ByteInput(pipe)).pieces(SOUND.dtype)
        assert sum(len(piece) for piece in pieces if piece is not None) == reader.frames


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        ("in.wav", {"subtype": "PCM_24"}),
        ("in.wav", {"endian": "BIG"}),
        ("in.wav", {"format": "WAVEX", "subtype": "FLOAT"}),
        ("in.au", {"subtype": "ULAW"}),
        ("in.au", {"endian": "LITTLE"}),
        ("in.au", {}),
        ("in.aiff", {}),
        ("in.aiff", {"endian": "LITTLE"}),
        ("in.aiff", {"subtype": "FLOAT"}),
        ("in.w64", {"subtype": "PCM_24"}),
        ("in.flac", {}),
        ("in.ogg", {}),
    ],
)
def test_a_pipe_gives_what_the_file_does_and_tells_if_it_is_cut_off(name, layout):
    size = len(saved(name, **layout))
    with piped(f"cat {name}") as pipe:
        samples, summary = read_audio(pipe)
    assert np.array_equal(samples, soundfile.read(name, dtype="float32")[0])
    assert summary.notes == []
    with piped(f"head -c {size // 2} {name}") as pipe:
        assert "is cut off" in read_audio(pipe)[1].notes[0]


@pytest.mark.parametrize("name", ["in.rf64", "in.caf"])
def test_a_format_that_needs_to_seek_is_refused_on_a_pipe(name):
    saved(name)
    with piped(f"cat {name}") as pipe, pytest.raises(kf.UsageError, match="a pipe can carry WAV"):
        read_audio(pipe)


def test_a_pipe_that_falls_silent_gives_what_has_come_and_lets_the_run_stop():
    reading, writing = os.pipe()
    os.write(writing, saved("in.wav")[: 44 + 4 * 100])
    source = kf.blocks.AudioFileSource(path=f"/dev/fd/{reading}")
    graph = kf.Graph({"x": source, "save": kf.blocks.AudioFileSink(input="x", path="out.wav")})
    graph.run(lambda rows, total: rows == 100 and graph.stop())
    assert np.array_equal(soundfile.read("out.wav")[0], SOUND[:100])
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize(("name", "repeats"), [("in.ogg", 1), ("in.mp3", 30)])
def test_files_that_were_joined_are_not_taken_for_the_first_alone(name, repeats):
    mono = SOUND[:, 0]
    Path(name).write_bytes(saved(name, np.tile(mono, repeats)) + saved(name, mono[:25_000]))
    with pytest.raises(kf.DataError, match="bytes cannot be decoded"):
        read_audio(name)


def test_wav_files_that_were_joined_are_refused():
    Path("in.wav").write_bytes(2 * saved("in.wav"))
    with piped("cat in.wav") as pipe:
        for path in "in.wav", pipe:
            with pytest.raises(kf.KafflowError, match="several WAV files"):
                read_audio(path)


@pytest.mark.parametrize("pad", [b"", b"\0"])
def test_a_tag_after_an_odd_number_of_bytes_is_not_taken_for_samples(pad):
    mono = SOUND[:999, 0]
    whole = saved("in.wav", mono, subtype="PCM_24")
    end = whole.index(b"data") + 8 + 3 * len(mono)
    Path("in.wav").write_bytes(whole[:end] + pad + b"iXML" + struct.pack("<I", 9000) + b"x" * 9000)
    samples, summary = read_audio("in.wav")
    assert np.array_equal(samples.ravel(), mono)
    assert summary.notes == []


def test_an_mp3_may_end_in_a_tag_of_any_size():
    sound = saved("in.mp3")
    expected, _ = read_audio("in.mp3")
    footer = b"APETAGEX" + struct.pack("<IIII8x", 2000, 200_032, 1, 0)
    Path("in.mp3").write_bytes(sound + b"x" * 200_000 + footer)
    assert np.array_equal(read_audio("in.mp3")[0], expected)


def test_ctrl_c_while_an_encoder_writes_stops_the_run_and_leaves_a_whole_file(monkeypatch):
    write, sizes = _Watched.write, []

    def struck(file, data):
        sizes.append(len(data))
        if len(data) > 1000 and sum(size > 1000 for size in sizes) == 1:
            signal.raise_signal(signal.SIGINT)
        return write(file, data)

    monkeypatch.setattr(_Watched, "write", struck)
    np.save("in.npy", SOUND)
    sink = kf.blocks.AudioFileSink(input="x", path="out.flac")
    with pytest.raises(KeyboardInterrupt):
        kf.Graph({"x": kf.blocks.ArraySource("in.npy", rate=RATE), "sink": sink}).run()
    written, _ = soundfile.read("out.flac")
    assert len(written) > 0
    assert np.array_equal(written, SOUND[: len(written)])


def test_a_guess_of_an_mp3s_length_is_not_held_against_it(program):
    saved("in.wav")
    options = "-v quiet -i in.wav -ar 44100 -write_xing 0 -b:a 128k in.mp3"
    subprocess.run([program("ffmpeg"), *options.split()], check=True)
    samples, summary = read_audio("in.mp3")
    assert len(samples) >= len(SOUND) * 44100 / RATE
    assert summary.notes == []


@pytest.mark.parametrize("extension", ["wav", "aiff", "au", "caf", "rf64", "w64"])
def test_an_output_is_whole_at_every_moment_and_holds_no_time_of_day(extension):
    graph = saving(path := Path(f"out.{extension}"))
    for start, end in (0, 1), (1, 1000):
        graph.process(SOUND[start:end, 0])
        assert np.array_equal(soundfile.read(path)[0], SOUND[:end, 0])
    graph.finish()
    assert b"peak" not in path.read_bytes()[:200].lower()


@pytest.mark.parametrize(("encoding", "steps"), [("int16", 2**15), ("int24", 2**23)])
def test_integers_are_rounded_to_the_nearest(encoding, steps):
    write_audio(np.array([-0.01, 0.9, -0.4, 1.6]) / steps, "out.wav", encoding=encoding)
    assert (soundfile.read("out.wav")[0] * steps).tolist() == [0, 1, 0, 2]


def test_an_output_that_has_been_shortened_is_not_filled_up_with_silence():
    first = saving("out.wav")
    first.process(SOUND[:1000, 0])
    first.save("state")
    first.finish()
    short = saved("out.wav", SOUND[:10, 0], subtype="FLOAT")
    second = saving("out.wav")
    second.restore("state")
    with pytest.raises(kf.DataError, match=r"out\.wav has changed"):
        second.process(SOUND[:10, 0])
    assert len(Path("out.wav").read_bytes()) == len(short)


@pytest.mark.parametrize("extension", ["wav", "aiff", "au", "caf", "rf64", "w64"])
@pytest.mark.parametrize("encoding", ["float32", "int24"])
def test_only_the_header_is_excluded_from_an_outputs_checksum(extension, encoding):
    path = Path(f"out.{extension}")
    for start in 0, 100:
        graph = saving(path, encoding=encoding)
        if start:
            graph.restore("state")
        graph.process(SOUND[start : start + 100, 0])
        graph.save("state")
        header_size = graph["sink"]._destination.header_size
        graph.finish()
        sample_bytes = (start + 100) * (4 if encoding == "float32" else 3)
        assert header_size == path.stat().st_size - sample_bytes
    assert np.array_equal(soundfile.read(path)[0], SOUND[:200, 0])
