"""Each block's arithmetic, against SciPy or a closed form."""

import numpy as np
import pytest
from scipy import signal, stats

import kafflow as kf
from tests.helpers import decibels, read, taps, through

RATE = 16000


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64, np.complex128])
def test_linear_blocks_keep_the_type_and_match_scipy(dtype, rng):
    x = rng.normal(size=(300, 2)) + (
        1j * rng.normal(size=(300, 2)) if np.dtype(dtype).kind == "c" else 0
    )
    x = x.astype(dtype)
    response = rng.normal(size=21)
    expected = [
        ({"type": "gain", "factor": -3}, -3 * x),
        ({"type": "fir", "taps": list(response)}, signal.lfilter(response, 1, x, axis=0)),
        ({"type": "delay", "samples": 4}, np.r_[np.zeros((4, 2)), x[:-4]]),
        ({"type": "select", "channels": [1, 0, 1]}, x[:, [1, 0, 1]]),
        ({"type": "delay_embedding", "length": 2}, np.c_[x, np.r_[np.zeros((1, 2)), x[:-1]]]),
    ]
    for block, wanted in expected:
        found = through(block, x)
        assert found.dtype == dtype
        assert found == pytest.approx(wanted, abs=100 * float(np.finfo(dtype).eps))


def test_a_delay_embedding_is_newest_first(rng):
    x = rng.normal(size=100)
    assert np.array_equal(through({"type": "delay_embedding", "length": 19}, x), taps(x, 19))


@pytest.mark.parametrize("kind", ["lowpass", "highpass"])
def test_the_default_biquad_is_butterworths(kind, rng):
    x = rng.normal(size=500)
    expected = signal.lfilter(*signal.butter(2, 1000, kind, fs=RATE), x)
    block = {"type": "biquad", "kind": kind, "frequency_hz": 1000}
    assert through(block, x, RATE) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("settings", "at_centre", "at_zero"),
    [
        ({"kind": "bandpass"}, 1, 0),
        ({"kind": "notch"}, 0, 1),
        ({"kind": "peak", "gain_db": 20}, 10, 1),
    ],
)
def test_biquad_gains(settings, at_centre, at_zero):
    block = {"type": "biquad", "frequency_hz": 1000, "q": 2, **settings}
    gains = abs(np.fft.rfft(through(block, signal.unit_impulse(RATE), RATE)))
    assert gains[[1000, 0]] == pytest.approx([at_centre, at_zero], abs=1e-9)


@pytest.mark.parametrize(
    "block",
    [
        {"type": "delay_embedding", "length": 8},
        {"type": "fir", "taps": [1, 2, 3]},
        {"type": "biquad", "kind": "lowpass", "frequency_hz": 100},
    ],
    ids=lambda block: block["type"],
)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_one_bad_sample_spoils_one_row(block, bad, rng):
    x = rng.normal(size=100)
    x[50] = x[49]
    expected = through(block, x, RATE)
    x[50] = bad
    found = through(block, x, RATE)
    assert not np.isfinite(found[50]).all()
    assert np.array_equal(np.delete(found, 50, axis=0), np.delete(expected, 50, axis=0))


@pytest.mark.parametrize(
    ("before", "after"), [(44100, 48000), (48000, 16000), (8000, 8000), (0.5, 2)]
)
@pytest.mark.parametrize("share", [0.1, 0.88])
def test_a_resampled_tone_is_the_same_tone(before, after, share):
    frequency = share * min(before, after) / 2
    found = through(
        {"type": "resample", "rate": after},
        np.sin(2 * np.pi * frequency * np.arange(3001) / before),
        before,
    )
    expected = np.sin(2 * np.pi * frequency * np.arange(np.ceil(3001 * after / before)) / after)
    assert len(found) == len(expected)
    assert decibels((found - expected)[300:-300]) < -80


def test_resampling_rejects_aliases():
    for frequency in (8001, 8300, 20000):
        tone = np.sin(2 * np.pi * frequency * np.arange(6000) / 48000)
        found = through({"type": "resample", "rate": 16000}, tone, 48000)
        assert decibels(found[300:-300]) - decibels(tone) < -85


def test_distortion_curves():
    x = np.linspace(-3, 3, 50)
    assert through({"type": "distort", "level": 2}, x) == pytest.approx(2 * np.tanh(x / 2))
    clipper = {"type": "distort", "curve": "clip", "asymmetry": 0.5}
    assert np.array_equal(through(clipper, x), np.clip(x, -0.5, 1.5))


def test_a_sine_and_its_meter():
    sine = {
        "type": "signal",
        "waveform": "sine",
        "frequency_hz": 440,
        "rate": RATE,
        "duration_s": 1,
    }
    expected = np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE)
    assert read(sine)[0] == pytest.approx(expected, abs=1e-9)
    figures = kf.Graph({"sine": sine, "meter": {"type": "meter", "input": "sine"}}).run().figures
    assert figures["meter"] == pytest.approx({"power_db": -3.0103, "peak_db": 0}, abs=1e-4)


def test_noise_is_white_gaussian_and_independent():
    noise = kf.blocks.Signal(waveform="noise", samples=50_000, width=2)
    both = kf.blocks.Stack(inputs=["one", "other"])
    rows = kf.Graph(
        {"one": noise, "other": noise, "both": both, "y": kf.blocks.Outlet("both")}
    ).finish()
    assert stats.kstest(rows.ravel(), "norm").pvalue > 0.01
    assert np.corrcoef(np.c_[rows[1:], rows[:-1]].T) == pytest.approx(np.eye(8), abs=0.02)


def test_a_python_function_sees_one_buffer_at_a_time():
    lengths = []

    def first_channel(rows):
        lengths.append(len(rows))
        return rows[:, 0]

    x = np.arange(20.0).reshape(10, 2)
    found = through({"type": "python", "function": first_channel, "width": 1}, x, buffer=4)
    assert np.array_equal(found, x[:, 0])
    assert max(lengths) == 4


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda rows: rows[1:], r"must return float64 of shape \(5, 1\)"),
        (lambda rows: rows * 1j, "but returned complex128"),
        (lambda rows: None, "but returned object"),
        (lambda rows: 1 / 0, "block 'block': its function raised ZeroDivisionError"),
    ],
)
def test_a_faulty_python_function_is_named(function, message):
    with pytest.raises(kf.KafflowError, match=message):
        through({"type": "python", "function": function}, np.ones(5))
