import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

import kafflow as kf
from tests.helpers import COMMAND, decibels, read

RATE = 16000
COPY = """
blocks:
  source: {type: audio_file_source, path: "-"}
  sink: {type: audio_file_sink, input: source, path: "%s"}
"""


@pytest.fixture
def sound(folder, rng):
    sound = np.round(3000 * rng.normal(size=100_000)) / 32768
    soundfile.write("in.wav", sound, RATE)
    return sound


def read_audio(path):
    return read({"type": "audio_file_source", "path": path})


def write_audio(samples, path, **settings):
    sink = kf.blocks.AudioFileSink(input="x", path=path, **settings)
    graph = kf.Graph({"x": kf.blocks.Inlet(rate=RATE), "sink": sink})
    graph.process(samples)
    graph.finish()
    return graph.summary().notes


@pytest.mark.parametrize("extension", ["wav", "flac", "ogg", "mp3", "aiff", "au", "w64", "rf64"])
def test_a_cut_off_file_gives_what_decodes_and_says_so(extension, sound):
    path = Path(f"whole.{extension}")
    soundfile.write(path, sound, RATE)
    whole, summary = read_audio(path)
    assert whole == pytest.approx(soundfile.read(path)[0], abs=1e-6)
    assert summary.notes == []
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    kept, summary = read_audio(path)
    assert 40_000 < len(kept) < 62_000
    assert np.array_equal(kept, whole[: len(kept)])
    assert "is cut off" in summary.notes[0]
    if extension != "ogg":
        assert f"{(len(whole) - len(kept)) / RATE:.2f} s" in summary.notes[0]


@pytest.mark.parametrize("format_name", ["flac", "wav"])
def test_a_file_written_to_a_pipe_is_read_whole(format_name, sound, program):
    command = [program("ffmpeg"), "-v", "quiet", "-i", "in.wav", "-f", format_name, "-"]
    Path("piped").write_bytes(subprocess.run(command, capture_output=True, check=True).stdout)
    samples, summary = read_audio("piped")
    assert np.array_equal(samples, sound)
    assert summary.notes == []


def test_an_mp3_with_no_length_header_is_not_silently_shortened(sound, program):
    command = [program("ffmpeg"), "-v", "quiet", "-i", "in.wav", "-write_xing", "0", "-q:a", "4"]
    subprocess.run([*command, "bare.mp3"], check=True)
    with pytest.raises(kf.DataError, match="no length header"):
        read_audio("bare.mp3")


@pytest.mark.parametrize("frames", [100, 100_000])
def test_a_header_that_says_zero_frames_is_named(frames, sound):
    whole = Path("in.wav").read_bytes()
    Path("in.wav").write_bytes(whole[:40] + bytes(4) + whole[44 : 44 + 2 * frames])
    with pytest.raises(kf.UsageError, match="header says 0 frames, but it holds"):
        read_audio("in.wav")


def test_empty_and_foreign_files_are_named(folder):
    soundfile.write("empty.wav", np.zeros(0), RATE)
    Path("text.wav").write_text("not audio")
    with pytest.raises(kf.UsageError, match=r"empty\.wav is empty"):
        read_audio("empty.wav")
    with pytest.raises(kf.UsageError, match=r"text\.wav cannot be read as audio"):
        read_audio("text.wav")


def test_files_of_two_rates_are_resampled_and_it_is_said(folder):
    blocks = {}
    for rate in (44100, 48000):
        soundfile.write(f"{rate}.wav", np.sin(2000 * np.arange(rate) / rate), rate, "FLOAT")
        blocks[f"file{rate}"] = kf.blocks.AudioFileSource(path=f"{rate}.wav")
    blocks["same"] = kf.blocks.Gain(input="file44100", factor=1)
    blocks["difference"] = kf.blocks.Subtract(inputs=["same", "file48000"])
    graph = kf.Graph(blocks | {"y": kf.blocks.Outlet(input="difference")})
    difference = graph.finish()
    assert len(difference) == 48000
    assert decibels(difference[100:-100]) < -90
    assert graph.summary().notes == ["file44100: resampled from 44100 Hz to 48000 Hz"]


def test_by_default_nothing_is_clipped(folder):
    assert write_audio([0.5, 7.0, -9.0], "out.wav") == []
    assert soundfile.read("out.wav")[0].tolist() == [0.5, 7, -9]


@pytest.mark.parametrize(("path", "encoding"), [("out.flac", None), ("out.wav", "int16")])
def test_clipping_and_nan_are_counted(path, encoding, folder):
    notes = write_audio([0.5, 7.0, -9.0, np.nan], path, encoding=encoding)
    assert soundfile.read(path)[0] == pytest.approx([0.5, 1, -1, 0], abs=1e-4)
    assert ["2 samples were clipped" in notes[0], "1 samples were NaN" in notes[1]] == [True] * 2


@pytest.mark.parametrize(
    ("path", "settings", "message"),
    [("out.wave", {}, "did you mean 'wav'"), ("out.flac", {"encoding": "float32"}, "cannot hold")],
)
def test_an_impossible_format_is_refused(path, settings, message, folder):
    with pytest.raises(kf.UsageError, match=message):
        write_audio([0.0], path, **settings)
    assert os.listdir() == []


@pytest.mark.parametrize(
    "writer",
    [
        "sox in.wav -t raw - | sox -V0 -t raw -r 16000 -e signed -b 16 - -t wav -",
        "ffmpeg -v quiet -i in.wav -f wav -",
        "arecord -q -D file -f S16_LE -r 16000 -s 100000",
    ],
    ids=lambda writer: writer.split()[0],
)
def test_pipes_from_other_programs_work(writer, sound, program, monkeypatch, folder):
    program(writer.split()[0])
    (sound * 32768).astype("<i2").tofile("in.raw")
    device = 'pcm.file { type file slave.pcm { type null } file "/dev/null" infile "in.raw" }'
    Path("alsa.conf").write_text(device)
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(folder / "alsa.conf"))
    Path("copy.yaml").write_text(COPY % "out.wav")
    with subprocess.Popen(writer, shell=True, stdout=subprocess.PIPE) as source:
        done = subprocess.run(
            [*COMMAND, "run", "copy.yaml"], stdin=source.stdout, capture_output=True
        )
    assert (done.returncode, b"Note" in done.stdout) == (0, False), done.stderr
    assert np.array_equal(soundfile.read("out.wav")[0], sound)


def test_standard_output_carries_the_audio_alone(sound):
    Path("copy.yaml").write_text(COPY % "-")
    with Path("in.wav").open("rb") as source:
        done = subprocess.run([*COMMAND, "run", "copy.yaml"], stdin=source, capture_output=True)
    Path("out.au").write_bytes(done.stdout)
    assert np.array_equal(soundfile.read("out.au")[0], sound)
    assert b"Finished" in done.stderr


@pytest.mark.parametrize("extension", ["wav", "flac", "ogg", "mp3"])
def test_a_disk_that_fills_at_the_last_bytes_fails_the_run(extension, folder):
    path = folder / f"out.{extension}"
    noise = kf.blocks.Signal("noise", amplitude=0.1, rate=16000, samples=20_000)
    graph = kf.Graph({"x": noise, "save": kf.blocks.AudioFileSink(input="x", path=path)})
    graph.run()
    whole, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(whole) - 50, limits[1]))
    try:
        with pytest.raises(kf.KafflowError, match=r"could not be written.*File too large"):
            graph.run()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == whole
