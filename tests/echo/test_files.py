"""The graph `echo`, on good files and bad."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy import signal

import kafflow as kf
from kafflow.echo.simulation import simulate
from tests.helpers import decibels

RATE = 16000
SCENE = simulate(duration_s=6, talker=False)
FAR, MIC = SCENE.far[:, 0], SCENE.mic

pytestmark = pytest.mark.usefixtures("folder")


def write(far, mic, far_rate=RATE, mic_rate=RATE):
    soundfile.write("far.wav", far, far_rate, "FLOAT")
    soundfile.write("mic.wav", mic, mic_rate, "FLOAT")


def run(far="far.wav", mic="mic.wav", **params):
    summary = kf.Graph.from_yaml("echo", far=far, mic=mic, out="out.wav", **params).run()
    return soundfile.read("out.wav")[0], " ".join(summary.notes)


@pytest.mark.parametrize(("far_rate", "mic_rate"), [(48000, 16000), (16000, 44100), (96000, 8000)])
def test_the_output_keeps_the_microphones_rate_and_length(far_rate, mic_rate):
    mic = signal.resample_poly(MIC, mic_rate, RATE)[:-7]
    write(signal.resample_poly(FAR, far_rate, RATE), mic, far_rate, mic_rate)
    output, notes = run()
    assert (soundfile.info("out.wav").samplerate, len(output)) == (mic_rate, len(mic))
    assert decibels(output[3 * mic_rate :]) < decibels(mic) - 20
    assert "far: resampled" in notes


@pytest.mark.parametrize(("far", "mic"), [(100, 9000), (9000, 100), (1, 1)])
def test_lengths_may_differ(far, mic):
    write(FAR[:far], MIC[:mic])
    assert len(run()[0]) == mic


def spoiled(samples, value):
    return np.where(np.arange(len(samples)) % 20000 == 9999, value, samples)


BAD = {
    "swapped": (MIC, FAR, "probably swapped"),
    "silent reference": (0 * FAR, MIC, "reference is silent"),
    "silent microphone": (FAR, 0 * MIC, "microphone is silent"),
    "clipped reference": (np.clip(10 * FAR, -1, 1), MIC, "reference is clipping"),
    "clipped microphone": (FAR, np.clip(50 * MIC, -1, 1), "microphone is clipping"),
    "unrelated": (simulate(duration_s=6, seed=1).far, MIC, "unrelated"),
    "too late": (FAR, simulate(duration_s=6, delay_s=1.6).mic, "out of range"),
    "NaN": (spoiled(FAR, np.nan), spoiled(MIC, np.nan), "10 samples were NaN"),
    "huge": (spoiled(FAR, 1e30), spoiled(MIC, -np.inf), "10 samples were NaN"),
}


@pytest.mark.parametrize("suppress", [False, True])
@pytest.mark.parametrize("case", BAD)
def test_bad_input_is_named_and_never_made_louder(case, suppress):
    far, mic, cause = BAD[case]
    write(far, mic)
    output, notes = run(suppress=suppress)
    assert cause in notes
    assert "silence in the file" not in notes
    assert decibels(output) <= decibels(np.nan_to_num(mic, neginf=0)) + 0.01


def test_a_cut_off_file_is_used_as_far_as_it_goes():
    write(FAR, MIC)
    Path("mic.wav").write_bytes(Path("mic.wav").read_bytes()[:200000])
    output, notes = run()
    assert len(output) == len(soundfile.read("mic.wav")[0])
    assert "mic.wav is cut off" in notes


@pytest.mark.parametrize(
    ("far", "rate", "message"),
    [(FAR[:0], RATE, "is empty"), (np.zeros((9, 6)), RATE, "stereo"), (FAR, 96000, "to 48000 Hz")],
)
def test_files_that_cannot_be_used_are_refused(far, rate, message):
    write(far, MIC, mic_rate=rate)
    with pytest.raises(kf.KafflowError, match=message):
        run()
    assert not Path("out.wav").exists()


def test_real_recordings_lose_18_db_of_echo_without_the_suppressor(data):
    high_pass, reductions = signal.butter(4, 100, "high", fs=RATE, output="sos"), []
    for path in sorted(data.glob("echo/fst_*_mic.flac")):
        output, _ = run(str(path).replace("_mic.", "_far."), path, suppress=False)
        both = signal.sosfiltfilt(high_pass, [soundfile.read(path)[0], output])
        before, after = map(decibels, both[:, len(output) // 2 :])
        reductions.append(before - after)
    assert np.mean(reductions) > 18
    assert min(reductions) > 0
