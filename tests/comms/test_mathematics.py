"""Alphabets, slicers, pulses and measures, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import kafflow as kf
from kafflow.comms import search
from kafflow.comms.alphabet import Alphabet
from kafflow.comms.counting import ErrorCount
from kafflow.comms.measures import wilson_interval
from kafflow.comms.regression import Regression
from tests.helpers import decibels, read, through
from tools.benchmarks.links import square_qam

MODULATIONS = ["ook", "bpsk", "pam4", "pam16", "qpsk", "psk8", "qam16", "qam256"]


def figures(blocks, **arrays):
    inlets = {name: kf.blocks.Inlet(dtype=rows.dtype.name) for name, rows in arrays.items()}
    graph = kf.Graph(inlets | blocks, buffer=777)
    graph.process(**arrays)
    graph.finish()
    return graph.summary().figures


@pytest.mark.parametrize("modulation", MODULATIONS)
def test_neighbouring_symbols_differ_in_one_bit(modulation, rng):
    alphabet = Alphabet.found_in(rng.choice(Alphabet.named(modulation).values, 5000))
    distances = np.abs(alphabet.points[:, None] - alphabet.points)
    first, second = np.nonzero(np.isclose(distances, alphabet.spacing))
    assert sorted(alphabet.labels) == list(range(len(Alphabet.named(modulation))))
    assert set(np.bitwise_count(alphabet.labels[first] ^ alphabet.labels[second])) == {1}


def test_a_short_training_still_gives_the_whole_square(rng):
    symbols = rng.choice(square_qam(256), 600)
    assert len(set(symbols)) < 256
    assert np.sort(Alphabet.found_in(symbols).values) == pytest.approx(np.sort(square_qam(256)))


@pytest.mark.parametrize("count", [100, 100_000])
def test_a_waveform_is_not_taken_for_symbols(count, rng):
    with pytest.raises(kf.DataError, match="not symbols"):
        Alphabet.found_in(rng.normal(size=count))


@pytest.mark.parametrize("modulation", MODULATIONS)
@given(seed=st.integers(0, 1000))
def test_the_slicer_gives_the_nearest_symbol(modulation, seed):
    alphabet, noise = Alphabet.named(modulation), np.random.default_rng(seed).normal(size=100)
    values = alphabet.scale * noise.view(complex)
    found = through({"type": "slicer", "modulation": modulation}, values)
    assert np.isin(found, alphabet.values).all()
    least = np.abs(values[:, None] - alphabet.values).min(axis=1)
    assert np.abs(values - found) == pytest.approx(least, rel=1e-4)


def test_the_symbol_source_is_uniform_and_white():
    symbols, _ = read({"type": "symbol_source", "modulation": "qam16", "symbols": 32_000})
    values, counts = np.unique(symbols, return_counts=True)
    assert values == pytest.approx(np.sort(square_qam(16)))
    assert stats.chisquare(counts).pvalue > 0.01
    assert abs(np.vdot(symbols[1:], symbols[:-1])) / len(symbols) < 0.02


@pytest.mark.parametrize(("rate", "rolloff"), [(2, 0.25), (5, 0.5), (4, 1.0)])
def test_the_matched_filter_gives_the_symbols_back(rate, rolloff, rng):
    symbols, pulse = (
        rng.choice(square_qam(16), 2000),
        {"samples_per_symbol": rate, "rolloff": rolloff},
    )
    sent = through({"type": "pulse_shaper", **pulse}, symbols)
    heard = through({"type": "matched_filter", **pulse}, sent)
    frequencies, spectrum = signal.welch(sent, rate, "blackman", 512, return_onesided=False)
    assert decibels(sent) == pytest.approx(decibels(symbols), abs=0.02)
    assert decibels((heard[::rate] - symbols)[16:-16]) < -55
    assert spectrum[abs(frequencies) > 0.55 + rolloff / 2].sum() < 1e-5 * spectrum.sum()


def test_the_channel_does_what_its_formula_says(rng):
    x = rng.normal(size=40_000).view(complex)
    settings = {"saturation": 1.5, "am_pm_degrees": 30, "taps": [1, [0.2, -0.4]]}
    settings |= {"type": "channel", "frequency_offset": 0.013, "phase_degrees": 90}
    r = np.abs(x) / 1.5
    amplified = x / (1 + r**4) ** 0.25 * np.exp(1j * np.pi / 6 * r**2 / (1 + r**2))
    turning = 1j * np.exp(2j * np.pi * 0.013 * np.arange(len(x)))
    expected = signal.lfilter([1, 0.2 - 0.4j], 1, amplified) * turning
    assert through(settings, x) == pytest.approx(expected, abs=1e-9)
    noise = through(settings | {"noise_db": -13}, x) - expected
    assert decibels(noise) == pytest.approx(-13, abs=0.1)
    assert abs(np.mean(noise**2)) < 0.002


def test_a_real_stream_stays_real_unless_the_channel_turns_it():
    assert through({"type": "channel", "taps": [1, 0.5]}, np.ones(2)).tolist() == [1.0, 1.5]
    assert through({"type": "channel", "phase_degrees": 90}, np.ones(2)) == pytest.approx([1j, 1j])


@pytest.mark.parametrize(
    "block",
    [
        {"type": "slicer", "modulation": "qpsk"},
        {"type": "aclr", "bandwidth": 0.2},
    ],
)
def test_real_samples_are_refused_where_the_phase_matters(block):
    with pytest.raises(kf.UsageError, match="complex I/Q samples, but its input is real"):
        through(block, np.ones(10))


def test_gain_control_settles_after_a_step_and_outlasts_silence(rng):
    x = rng.normal(size=40_000) * np.repeat([1e-4, 0, 300, 300], 10_000)
    y = through({"type": "gain_control", "power": 4, "memory_samples": 500}, x)
    for part in y[2000:10_000], y[30_000:]:
        assert np.mean(part**2) == pytest.approx(4, rel=0.03)


def test_evm_leaves_out_gain_and_phase_and_nmse_does_not(rng):
    sent = rng.choice(square_qam(16), 50_000)
    heard = 0.5j * (sent + 0.1 / 2**0.5 * rng.normal(size=100_000).view(complex))
    block = {"type": "signal_error", "input": "heard", "reference": "sent"}
    found = figures({"error": block}, heard=heard, sent=sent)["error"]
    assert found["evm_percent"] == pytest.approx(10, rel=0.01)
    assert found["nmse_db"] == pytest.approx(decibels(heard - sent) - decibels(sent))


def test_aclr_is_the_power_next_door_over_the_channels_own(rng):
    frequencies = np.fft.fftfreq(100_000)
    bands = ((0, 1), (-0.25, 10**-1.5), (0.25, 10**-2.5))
    shape = sum(size * (abs(frequencies - center) < 0.09) for center, size in bands)
    x = np.fft.ifft(shape * np.exp(2j * np.pi * rng.random(len(shape))))
    block = {"type": "aclr", "input": "x", "bandwidth": 0.2, "channel_spacing": 0.25}
    expected = {"aclr_lower_db": -30, "aclr_upper_db": -50}
    assert figures({"aclr": block}, x=x)["aclr"] == pytest.approx(expected, abs=0.1)


@given(errors=st.integers(0, 500), spare=st.integers(1, 10**6))
def test_the_interval_is_wilsons(errors, spare):
    expected = stats.binomtest(errors, errors + spare).proportion_ci(method="wilson")
    assert wilson_interval(errors, errors + spare) == pytest.approx(tuple(expected), rel=1e-5)


def test_the_interval_holds_the_truth_when_errors_come_in_bursts(rng):
    covered = 0
    for _ in range(60):
        count = ErrorCount(Alphabet.named("ook"))
        for wrong in np.repeat(rng.random(512) < 0.05, 8):
            count.add(0, float(wrong), 0.0)
        low, high = count.interval()
        covered += low < 0.05 < high
    assert covered >= 52


def test_cross_validation_foretells_the_error_on_new_samples(rng):
    x = rng.normal(size=(20_400, 100))
    y = x[:, :1] + 0.5 * rng.normal(size=(len(x), 1))
    fits = [
        Regression.of(x[i:][:400, :60], y[i:][:400]).beside(x[i:][:400, 60:]).solve(np.eye(100))
        for i in range(0, 8000, 400)
    ]
    errors = [np.mean((x[8000:] @ fit.weights - y[8000:]) ** 2) for fit in fits]
    assert np.mean([fit.error for fit in fits]) == pytest.approx(np.mean(errors), rel=0.05)


@given(
    delay=st.integers(0, 3000),
    frequency=st.floats(-0.45, 0.45),
    gain=st.complex_numbers(min_magnitude=1e-6, max_magnitude=1e6),
    mirrored=st.booleans(),
)
def test_the_training_is_found_at_any_delay_gain_and_offset(delay, frequency, gain, mirrored):
    rng = np.random.default_rng(delay)
    stream = rng.choice(square_qam(16), 4000)
    heard = signal.lfilter([1, 0.4j], 1, stream) + 0.2 * rng.normal(size=8000).view(complex)
    heard *= gain * np.exp(2j * np.pi * frequency * np.arange(4000))
    match = search.find(heard.conj() if mirrored else heard, stream[delay:][:300], 1)
    assert (match.delay, match.mirrored) == (delay, mirrored)
    assert match.frequency == pytest.approx(frequency, abs=1e-3)
    assert search.find(heard, rng.choice(square_qam(16), 300), 1) is None


@pytest.mark.parametrize("rate", [1, 2, 4])
@pytest.mark.parametrize("noise", [0.01, 0.5])
def test_the_correlation_is_that_of_the_samples_on_the_symbols(rate, noise, rng):
    sent = rng.choice([-1.0, 1.0], 3000)
    heard = signal.resample_poly(sent, rate, 1) + noise * rng.normal(size=rate * len(sent))
    match = search.find(-heard, sent[100:][:1000], rate)
    assert match.delay == 100 * rate
    on_symbols = heard[match.delay :: rate][:1000]
    assert match.likeness == pytest.approx(stats.pearsonr(on_symbols, sent[100:][:1000]).statistic)
