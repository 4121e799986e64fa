"""The canceller on simulated rooms, where the echo and the talker are known exactly."""

import numpy as np
import pytest
from scipy import signal

import kafflow as kf
from kafflow.echo.simulation import simulate
from tests.helpers import decibels

RATE = 16000


def cancel(far, mic, rate=RATE, suppress=False, **settings):
    """The aligned output, and the canceller's report."""
    far, mic = (each.reshape(len(each), -1) for each in (far, mic))
    channels = {"far_channels": far.shape[1], "mic_channels": mic.shape[1]}
    canceller = kf.EchoCanceller(rate, suppress=suppress, **channels, **settings)
    output = canceller.process(far, mic)
    report, flush = canceller.summary(), np.zeros((canceller.latency_samples, 1))
    last = canceller.process(flush * far[:1], flush * mic[:1])
    return np.r_[output, last][canceller.latency_samples :].squeeze(), report


def reduction(mic, output, first_s, last_s, rate=RATE):
    span = slice(round(first_s * rate), round(last_s * rate))
    return decibels(mic[span]) - decibels(output[span])


def plain(**settings):
    return simulate(**{"duration_s": 8, "distortion": False, "talker": False} | settings)


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 32000, 44100, 48000])
def test_every_rate_cancels_within_32_ms(rate):
    scene = plain(rate=rate)
    output, report = cancel(scene.far, scene.mic, rate)
    assert reduction(scene.mic, output, 4, 8, rate) > 25
    assert report.figures["delay_ms"] == pytest.approx(100, abs=12)
    assert report.notes == []
    assert kf.EchoCanceller(rate).latency_samples <= 0.032 * rate


@pytest.mark.parametrize("delay_s", [0, 0.45, 0.99])
def test_any_delay_up_to_a_second_is_found(delay_s):
    scene = plain(delay_s=delay_s)
    output, report = cancel(scene.far, scene.mic)
    assert reduction(scene.mic, output, 4, 8) > 25
    assert report.figures["delay_ms"] == pytest.approx(1000 * delay_s, abs=12)


@pytest.mark.parametrize("delay_s", [0.04, 0.11, 0.4])
def test_a_jump_in_the_delay_is_followed(delay_s):
    scene = plain()
    mic = np.r_[scene.mic[: 4 * RATE], plain(delay_s=delay_s).mic[4 * RATE :]]
    assert reduction(mic, cancel(scene.far, mic)[0], 6, 8) > 20


@pytest.mark.parametrize("ppm", [-200, 150])
def test_clock_drift_is_measured_and_followed(ppm):
    scene = plain(duration_s=20)
    mic = signal.resample(scene.mic, round(len(scene.mic) * (1 + ppm / 1e6)))[: 19 * RATE]
    output, report = cancel(scene.far[: len(mic)], mic)
    assert report.figures["drift_ppm"] == pytest.approx(ppm, abs=20)
    assert reduction(mic, output, 12, 19) > 25


def test_a_muted_microphone_does_not_unteach_the_room():
    scene = plain()
    scene.mic[: 1 * RATE] = scene.mic[4 * RATE : 6 * RATE] = 0
    assert reduction(scene.mic, cancel(scene.far, scene.mic)[0], 6.1, 7) > 20


def test_the_kernels_pay_when_the_loudspeaker_distorts():
    scene = simulate(talker=False)
    linear, kernel = (cancel(scene.far, scene.mic, kernel=on)[0] for on in (False, True))
    assert reduction(linear, kernel, 6, 12) > 10


def test_a_clipping_microphone_is_modelled_and_reported():
    scene = plain()
    mic = np.clip(20 * scene.mic, -1, 1)
    (linear, _), (kernel, report) = (cancel(scene.far, mic, kernel=on) for on in (False, True))
    assert reduction(linear, kernel, 4, 8) > 6
    assert "microphone is clipping" in report.notes[0]


@pytest.mark.parametrize("suppress", [False, True])
def test_the_second_talker_comes_through(suppress):
    scene = simulate()
    output, _ = cancel(scene.far, scene.mic, suppress=suppress)
    assert reduction(scene.near, output - scene.near, 9, 12) > 12


@pytest.mark.parametrize("suppress", [False, True])
def test_with_nothing_played_the_microphone_passes_unchanged(suppress, rng):
    mic = plain().mic + 0.01 * rng.normal(size=8 * RATE)
    output, report = cancel(0 * mic, mic, suppress=suppress)
    assert reduction(mic, output - mic, 0, 8) > 60
    assert "reference is silent" in report.notes[0]


def test_with_headphones_the_talker_is_not_suppressed():
    talker = plain(seed=1).mic
    output, _ = cancel(plain().far, talker, suppress=True)
    assert reduction(talker, output, 4, 8) < 1


def test_both_channels_of_a_stereo_reference_are_cancelled():
    scene = plain(loudspeakers=2)
    assert reduction(scene.mic, cancel(scene.far, scene.mic)[0], 4, 8) > 25


def test_a_stereo_reference_may_have_identical_channels():
    scene = plain(duration_s=60)
    assert reduction(scene.mic, cancel(scene.far.repeat(2, axis=1), scene.mic)[0], 50, 60) > 25


def test_microphones_are_treated_apart():
    far, mics = plain().far, [plain(delay_s=delay).mic for delay in (0.02, 0.3)]
    together, _ = cancel(far, np.column_stack(mics), suppress=True)
    for mic, output in zip(mics, together.T, strict=True):
        np.testing.assert_array_equal(output, cancel(far, mic, suppress=True)[0])


@pytest.mark.parametrize(("far_gain", "mic_gain"), [(0.03, 1), (1, 0.01), (32768, 32768)])
def test_levels_do_not_matter(far_gain, mic_gain):
    scene = plain()
    output, _ = cancel(far_gain * scene.far, mic_gain * scene.mic)
    assert reduction(mic_gain * scene.mic, output, 4, 8) > 25


@pytest.mark.parametrize("sound", ["tone", "constant", "square", "clicks"])
def test_a_reference_that_is_not_speech_leaves_it_stable(sound):
    scene, times = plain(), np.arange(40 * RATE)
    odd = {
        "tone": 0.5 * np.sin(2 * np.pi * 440 / RATE * times),
        "constant": 0.5 + 0 * times,
        "square": signal.square(2 * np.pi * 100 / RATE * times),
        "clicks": 1.0 * (times % 4000 == 0),
    }[sound]
    mic = np.r_[0.5 * np.roll(odd, 800), scene.mic]
    output, _ = cancel(np.r_[odd, scene.far[:, 0]], mic)
    assert reduction(mic, output, 0, 40) >= 0
    assert reduction(mic, output, 44, 48) > 15


def test_the_suppressor_works_after_another_canceller():
    scene = simulate(distortion=False)
    left = scene.mic - 0.9 * scene.echo
    inlet = kf.blocks.Inlet(rate=RATE)
    suppressor = {"type": "echo_suppressor", "input": "left", "mic": "mic"}
    graph = kf.Graph({"left": inlet, "mic": inlet, "s": suppressor, "out": kf.blocks.Outlet("s")})
    output = np.r_[graph.process(left=left, mic=scene.mic), graph.finish()]
    assert reduction(left, output, 4, 9) > 15
    assert abs(reduction(scene.near, output, 9, 12)) < 3


@pytest.mark.parametrize("echo_gain", [0, 0.01])
def test_a_talker_is_left_alone_where_the_echo_is_weak_or_absent(echo_gain):
    scene, talker = plain(), simulate(duration_s=8).near
    output, _ = cancel(scene.far, echo_gain * scene.mic + talker, suppress=True)
    assert decibels(talker) - decibels(output - talker) > 20


@pytest.mark.parametrize(("far_gain", "mic_gain"), [(32768, 1), (1, 0.03)])
def test_unequal_gains_change_nothing(far_gain, mic_gain):
    scene = simulate(duration_s=8)
    expected, _ = cancel(scene.far, scene.mic)
    output, _ = cancel(far_gain * scene.far, mic_gain * scene.mic)
    assert decibels(output / mic_gain - expected) < decibels(expected) - 20


def test_an_offset_on_the_microphone_does_no_harm():
    scene = plain()
    assert reduction(scene.mic, cancel(scene.far, scene.mic + 0.03, suppress=True)[0], 4, 8) > 30


def test_loudspeakers_in_opposite_phase_do_not_hide_the_delay():
    scene = plain(delay_s=0.5)
    assert reduction(scene.mic, cancel(np.c_[scene.far, -scene.far], scene.mic)[0], 4, 8) > 25


def test_an_echo_that_moves_out_of_range_is_reported():
    scene, canceller = plain(duration_s=16), kf.EchoCanceller()
    canceller.process(scene.far[: 4 * RATE], scene.mic[: 4 * RATE])
    assert canceller.status().notes == []
    canceller.process(scene.far[4 * RATE :], scene.mic[2 * RATE : -2 * RATE])
    figures, notes = canceller.status()
    assert "delay_ms" not in figures
    assert "out of range" in notes[0]
