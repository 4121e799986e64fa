"""`Auto` and the sensor graphs after the amplitude grows or drops."""

import numpy as np
import pytest
from scipy.signal import lfilter

import kafflow as kf
from tests.helpers import decibels, taps

ROW_COUNT = 3000
CHANGE_INDEX = 2000
each_gain = pytest.mark.parametrize("gain", [1e-6, 1e-4, 1e-3, 1e-2, 1e4])


def make_gains(gain):
    return np.where(np.arange(ROW_COUNT) < CHANGE_INDEX, 1, gain)


def make_sine(rng, phase=0.0):
    return np.sin(np.arange(ROW_COUNT) / 10 + phase) + rng.normal(0, 0.05, ROW_COUNT)


def run_graph(name, columns, **options):
    table = np.column_stack(list(columns.values()))
    np.savetxt("in.csv", table, delimiter=",", header=",".join(columns), comments="")
    kf.Graph.from_yaml(name, input="in.csv", out="out.csv", **options).run()
    return np.genfromtxt("out.csv", delimiter=",", names=True)


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("gain", [2, 4])
def test_a_new_peak_of_a_linear_system_is_not_clipped(steady, gain, rng):
    x = taps(make_gains(gain) * rng.normal(size=ROW_COUNT), 3)
    y = x @ [1.5, 0.7, -0.4] + 0.003 * rng.normal(size=ROW_COUNT)
    errors = kf.Auto(steady=steady).run(x, y) - y
    assert np.abs(errors[1000:]).max() < 0.03


def test_an_input_outlier_gives_a_bounded_prediction(rng):
    x = rng.normal(size=(ROW_COUNT, 2))
    y = x.sum(axis=1)
    x[CHANGE_INDEX, 0] = 1e9
    assert np.abs(kf.Auto().run(x, y)).max() < 3 * np.ptp(y)


@pytest.mark.parametrize("gain", [1e-1, 1e-2, 1e-4])
def test_the_error_is_below_the_signal_soon_after_a_drop(gain, rng):
    x = rng.normal(size=(ROW_COUNT, 3))
    y = np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + 0.1 * rng.normal(size=ROW_COUNT)
    gains = make_gains(gain)
    errors = kf.Auto().run(x * gains[:, None], y * gains) / gains - y
    assert decibels(errors[CHANGE_INDEX + 300 :]) < decibels(y) - 8


@each_gain
def test_forecast_beats_persistence_again_within_200_rows(gain, folder, rng):
    values = make_sine(rng) * make_gains(gain)
    errors = run_graph("forecast", {"value": values}, column="value")["prediction"] - values
    rows = slice(CHANGE_INDEX + 200, None)
    assert decibels(errors[rows]) < decibels(np.diff(values)[rows]) - 2


@each_gain
def test_identify_recovers_within_600_rows(gain, folder, rng):
    inputs = rng.normal(size=ROW_COUNT)
    targets = lfilter([1, 0.5], [1, -0.5], np.tanh(inputs)) + 0.02 * rng.normal(size=ROW_COUNT)
    gains = make_gains(gain)
    columns = {"u": inputs * gains, "y": targets * gains}
    table = run_graph("identify", columns, inputs=["u"], target="y", lags=2, target_lags=1)
    errors = table["prediction"] / gains - targets
    assert decibels(errors[CHANGE_INDEX + 600 :]) < decibels(errors[1000:CHANGE_INDEX]) + 6


@each_gain
def test_fill_gaps_recovers_within_200_rows(gain, folder, rng):
    gains = make_gains(gain)
    values = make_sine(rng)
    is_missing = np.arange(ROW_COUNT) % 7 == 3
    columns = {"a": np.where(is_missing, np.nan, values * gains), "b": make_sine(rng, 0.3) * gains}
    errors = run_graph("fill-gaps", columns)["a"] / gains - values
    assert decibels(errors[CHANGE_INDEX + 200 :]) < decibels(errors[1000:CHANGE_INDEX]) + 3
