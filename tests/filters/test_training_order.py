"""A model that is to be frozen fits all its training data, in any order."""

import copy

import numpy as np
import pytest
from scipy.signal import butter, lfilter

import kafflow as kf
from kafflow.filters.tuning.reservoir import Reservoir
from tests.helpers import decibels, taps

STATIONARY_FILTERS = {"auto": lambda: kf.Auto(steady=True), "krls": kf.KRLS, "hybrid": kf.Hybrid}
each_filter = pytest.mark.parametrize("build", STATIONARY_FILTERS.values(), ids=STATIONARY_FILTERS)


def make_pedal_data(rng):
    """Six decaying notes through a high-pass filter, a clipper and a low-pass filter."""
    time_s = np.arange(8000) / 48_000
    notes = []
    for frequency_hz in 82.4 * 2 ** (rng.integers(0, 25, 6) / 12):
        harmonic = np.arange(1, 25)[:, None]
        partials = np.sin(2 * np.pi * frequency_hz * harmonic * time_s) * np.sin(0.6 * harmonic)
        decay = np.exp(-time_s * (4 + 0.6 * harmonic)) / harmonic
        notes.append(rng.uniform(0.05, 0.25) * (partials * decay).sum(axis=0))
    signal = np.concatenate(notes)
    clipped = np.tanh(30 * lfilter(*butter(1, 720, "highpass", fs=48_000), signal) + 0.3)
    return taps(signal, 16), lfilter(*butter(1, 3000, fs=48_000), clipped + signal)


def make_saturation_data(rng, amplitudes):
    signal = amplitudes * lfilter([0.5], [1, -0.8], rng.normal(size=len(amplitudes)))
    targets = np.tanh(lfilter([1.5, 0.7, -0.4], 1, signal))
    return taps(signal, 4), targets + 0.03 * rng.normal(size=len(signal))


def make_sorted_data(rng, row_count=12_000):
    x = rng.normal(size=(row_count, 3))
    x = x[np.argsort(x[:, 0])]
    return x, np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + 0.1 * rng.normal(size=row_count)


DATA_SETS = {
    "sorted": make_sorted_data,
    "quiet then loud": lambda rng: make_saturation_data(rng, np.repeat([0.03, 1], [9000, 3000])),
    "loud then quiet": lambda rng: make_saturation_data(rng, np.repeat([1, 0.03], [3000, 9000])),
}


def measure_frozen_error_db(model, x, y, order=slice(None)):
    model.run(x[order], y[order])
    model.freeze()
    return decibels(model.predict(x) - y)


@each_filter
@pytest.mark.parametrize("make_data", DATA_SETS.values(), ids=DATA_SETS)
def test_the_fit_is_within_2_db_of_that_to_shuffled_rows(build, make_data, rng):
    x, y = make_data(rng)
    shuffled_db = measure_frozen_error_db(build(), x, y, rng.permutation(len(x)))
    assert measure_frozen_error_db(build(), x, y) < shuffled_db + 2


@each_filter
def test_audio_in_time_order_is_within_3_db_of_shuffled_audio_on_average(build, rng):
    """A single recording's gap ranges from 0 to 4 dB."""
    gaps_db = []
    for _ in range(4):
        x, y = make_pedal_data(rng)
        shuffled_db = measure_frozen_error_db(build(), x, y, rng.permutation(len(x)))
        gaps_db.append(measure_frozen_error_db(build(), x, y) - shuffled_db)
    assert np.mean(gaps_db) < 3


@pytest.mark.parametrize("seed", range(4))
def test_krls_does_not_clip_errors_of_high_leverage_as_outliers(seed):
    rng = np.random.default_rng(seed)
    x, y = make_pedal_data(rng)
    order = rng.permutation(len(x))[:10_000]
    assert measure_frozen_error_db(kf.KRLS(), x, y, order) < decibels(y) - 9


@each_filter
def test_a_crescendo_is_fitted(build, rng):
    x, y = make_saturation_data(rng, np.linspace(0, 1, 12_000))
    assert measure_frozen_error_db(build(), x, y) < decibels(y) - 18


@each_filter
def test_the_kernel_width_suits_the_loud_rows_of_mostly_quiet_data(build, rng):
    x, y = DATA_SETS["quiet then loud"](rng)
    assert measure_frozen_error_db(build(), x, y, rng.permutation(len(x))) < decibels(y) - 15


@each_filter
def test_a_signal_after_a_long_silence_is_learnt(build, rng):
    x, y = make_saturation_data(rng, np.repeat([0, 1], [40_000, 2000]))
    y[:40_000] = 0
    assert decibels((build().run(x, y) - y)[-1000:]) < decibels(y[-1000:]) - 15


@each_filter
def test_a_run_of_corrupt_rows_does_not_erase_the_fit(build, rng):
    x, y = make_saturation_data(rng, np.repeat([1, 0.03], [10_000, 4000]))
    scale = np.ones(len(y))
    scale[10_000:10_100] = 1e6
    model = build()
    model.run(x * scale[:, None], y * scale)
    assert decibels(model.predict(x[:10_000]) - y[:10_000]) < decibels(y[:10_000]) - 18


@pytest.mark.parametrize("filter_class", [kf.KRLS, kf.Hybrid])
def test_with_a_given_width_the_first_rows_keep_their_centres(filter_class, rng):
    x = np.sort(rng.uniform(-10, 10, (20_000, 1)), axis=0)
    y = np.sin(x[:, 0]) + 0.01 * rng.normal(size=len(x))
    model = filter_class(kernel=kf.Gaussian(1.0), budget=24)
    assert measure_frozen_error_db(model, x, y) < -25


@pytest.mark.parametrize("filter_class", [kf.KRLS, kf.Hybrid])
def test_a_new_region_gets_centres_after_a_long_stream(filter_class, rng):
    x = rng.normal(size=(103_000, 2))
    y = np.sin(x[:, 0]) * np.cos(x[:, 1])
    x[100_000:] += 30
    errors = filter_class(kernel=kf.Gaussian(1.0), budget=48).run(x, y) - y
    assert decibels(errors[-1000:]) < decibels(y) - 10


@each_filter
def test_a_copy_made_during_a_refit_continues_exactly(build, rng):
    x, y = make_saturation_data(rng, np.linspace(0, 1, 3000))
    expected = build().run(x, y)
    model = build()
    predictions = []
    for rows in np.array_split(np.arange(len(y)), 20):
        predictions.append(model.run(x[rows], y[rows]))
        model = copy.copy(model)
    assert np.array_equal(np.concatenate(predictions), expected)


def test_a_refit_respects_the_target_delay(rng):
    x, y = make_saturation_data(rng, np.linspace(0, 1, 3000))
    model = kf.Auto(steady=True, target_delay=5)
    expected = model.run(x, y)
    assert decibels(model.predict(x) - y) < decibels(y) - 18
    y[2000:] = 0
    assert np.array_equal(model.fresh().run(x, y)[:2006], expected[:2006])


def test_each_prefix_of_the_reservoir_is_a_uniform_sample():
    reservoir = Reservoir(1000, 1, 0)
    for number in range(20_000):
        reservoir.add_row(np.array([float(number)]))
        if number + 1 in (1000, 20_000):
            values = reservoir.samples.rows[:, 0] / (number + 1)
            assert len(np.unique(values)) == 1000
            quartiles = np.quantile(values[:400], [0.25, 0.5, 0.75])
            assert quartiles == pytest.approx([0.25, 0.5, 0.75], abs=0.07)


def test_a_small_width_scale_fits_a_target_that_oscillates(rng):
    x = rng.uniform(-10, 10, (3000, 1))
    y = np.sin(2 * x[:, 0])
    assert measure_frozen_error_db(kf.Auto(steady=True, width_scale=0.1), x, y) < -25
