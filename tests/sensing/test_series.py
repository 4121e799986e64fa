"""The sensing blocks on series whose truth is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import kafflow as kf
from kafflow.sensing.clock import Clock
from tests.helpers import decibels


def run(kind, outputs, settings=None, **arrays):
    """A block's outputs for arrays at its ports, and its figures."""
    inlets = {port: kf.blocks.Inlet(width=rows[0].size) for port, rows in arrays.items()}
    block = {"type": kind, **{port: port for port in arrays}, **(settings or {})}
    outlets = {f"_{port}": kf.blocks.Outlet(input=f"block.{port}") for port in outputs.split()}
    graph = kf.Graph({**inlets, "block": block, **outlets})
    found = graph.process(**arrays)
    results = list(found.values()) if isinstance(found, dict) else [found]
    return *results, graph.summary()


def forecast(values, **settings):
    return run("forecast", "prediction", settings, input=values)[0]


def logistic(rng, samples=3000, noise=0.002):
    values = np.full(samples, 0.3)
    for t in range(1, samples):
        values[t] = 3.9 * values[t - 1] * (1 - values[t - 1])
    return values + noise * rng.normal(size=samples)


def autoregressive(rng, samples=4000):
    return lfilter([1], [1, -0.9], rng.normal(size=samples))


@pytest.mark.parametrize("horizon", [1, 5])
def test_a_forecast_comes_near_the_least_possible_error(horizon, rng):
    values = autoregressive(rng)
    best = values[horizon:] - 0.9**horizon * values[:-horizon]
    errors = values - forecast(values, horizon=horizon)
    assert decibels(errors[-3000:]) == pytest.approx(decibels(best[-3000:]), abs=0.3)


def test_the_summary_shows_whether_the_kernels_help(rng):
    summary = run("forecast", "prediction", input=logistic(rng))[-1]
    figures = summary.figures["block"]
    assert 4 * figures["rmse"] < figures["baseline_linear_rmse"]
    assert figures["baseline_linear_rmse"] < figures["baseline_persistence_rmse"]
    assert summary.notes == []
    assert "kernels do not help" in run("forecast", "lower", input=autoregressive(rng))[-1].notes[0]


@settings(max_examples=10)
@given(cut=st.integers(1, 380), spoilt=st.sampled_from([np.nan, 1e9, -3.0]))
def test_no_forecast_depends_on_rows_within_its_horizon(cut, spoilt):
    values = autoregressive(np.random.default_rng(0), 400)
    values[50:53] = np.nan
    settings = {"horizon": [1, 5], "light": True}
    before = run("forecast", "prediction upper", settings, input=values)[:2]
    values[cut:] = spoilt
    after = run("forecast", "prediction upper", settings, input=values)[:2]
    for old, new in zip(before, after, strict=True):
        assert np.array_equal(old[: cut + 1, 0], new[: cut + 1, 0], equal_nan=True)
        assert np.array_equal(old[: cut + 5, 1], new[: cut + 5, 1], equal_nan=True)


@pytest.mark.parametrize("coverage", [0.9, 0.6])
@pytest.mark.parametrize("kind", ["normal", "heavy", "rounded", "swelling"])
def test_intervals_hold_their_share(kind, coverage, rng):
    noise = rng.standard_t(1.5 if kind == "heavy" else 1000, size=4000)
    values = np.cumsum(noise * (np.geomspace(1, 1000, 4000) if kind == "swelling" else 1))
    values = np.round(values / 3) if kind == "rounded" else values
    settings = {"coverage": coverage, "light": True}
    lower, upper, _ = run("forecast", "lower upper", settings, input=values)
    assert np.mean(((lower <= values) & (values <= upper))[500:]) == pytest.approx(
        coverage, abs=0.02
    )


def test_an_interval_widens_across_a_gap(rng):
    values = np.cumsum(rng.normal(size=2000))
    values[1900:1925] = np.nan
    lower, upper, _ = run("forecast", "lower upper", input=values)
    assert (upper - lower)[1924] / (upper - lower)[1900] == pytest.approx(5, rel=0.1)


@pytest.mark.parametrize(
    "kind", ["units", "nan", "spike", "early spike", "first spike", "quiet", "stuck"]
)
def test_a_forecast_loses_under_half_a_decibel(kind, rng):
    values = logistic(rng, 4000, noise=0.01)
    spoilt, factor, offset = values.copy(), *((300, 101_325) if kind == "units" else (1, 0))
    spoilt[{"early spike": 30, "first spike": 5}.get(kind, 900)] += {"nan": np.nan}.get(
        kind, 1e6 * ("spike" in kind)
    )
    lead = {"quiet": 1e-5 * rng.normal(size=2000), "stuck": np.full(2000, 0.3)}.get(kind, [])
    found = (forecast(factor * np.r_[lead, spoilt] + offset) - offset) / factor
    assert (
        decibels(found[-3000:] - values[-3000:])
        < decibels((forecast(values) - values)[-3000:]) + 0.5
    )


def test_a_glitch_is_not_forecast_to_last_but_a_step_is(rng):
    values = rng.normal(size=400)
    values[200], values[300:] = 1e6, 1e6 + values[300:]
    predictions = forecast(values)
    assert np.abs(predictions[201:300]).max() < 5
    assert np.abs(predictions[320:] - 1e6).max() < 1e4


@pytest.mark.parametrize(
    ("times", "values", "taken"),
    [
        ([0, 10, 20, 15, 30], [1, 2, 3, 4, 5], [1, 1, 1, 0, 1]),
        ([0, 10, 20, 20, 30], [1, 2, 3, 3, 5], [1, 1, 1, 0, 1]),
        ([0, 10, 20, 20, 30], [1, 2, 3, 4, 5], [1, 1, 1, 1, 1]),
        ([100, 110, 0, 10, 20], [1, 2, 3, 4, 5], [1, 1, 0, 1, 1]),
        ([0, 10, 9e9, 30, 40, 50], [1, 2, 3, 4, 5, 6], [1, 1, 1, 0, 1, 1]),
        ([0, 0, 0, 0, 1, 1, 1], [1, 2, 3, 3, 3, 3, 3], [1] * 7),
        ([0, np.nan, 20], [1, 2, 3], [1, 1, 1]),
    ],
    ids=["late", "repeated", "same time", "set back", "far ahead", "coarse", "no time"],
)
def test_the_clock_sets_aside_only_rows_out_of_turn(times, values, taken):
    clock = Clock()
    steps = [clock.advance(float(t), float(v)) for t, v in zip(times, values, strict=True)]
    assert [step > 0 for step in steps] == taken


def test_late_and_repeated_rows_change_no_other_forecast(rng):
    values, times = autoregressive(rng, 500), 60.0 * np.arange(500)
    order = np.insert(np.arange(500), [100, 300], [99, 250])
    found, summary = run("forecast", "prediction", input=values[order], time=times[order])
    assert np.array_equal(np.delete(found, [100, 301]), forecast(values), equal_nan=True)
    assert "block: late or repeated rows, which taught nothing: 2" in summary.notes


def test_each_key_is_a_series_of_its_own(rng):
    keys, values = rng.integers(5, size=1500).astype(float), rng.normal(size=1500)
    found, summary = run("forecast", "prediction", input=values + 100 * keys, key=keys)
    for key in range(5):
        alone = forecast(values[keys == key] + 100 * key)
        assert np.array_equal(found[keys == key], alone, equal_nan=True)
    assert summary.figures["block"]["keys"] == 5


def test_too_many_keys_are_refused():
    with pytest.raises(kf.DataError, match="more than 3 keys"):
        run("forecast", "lower", {"max_keys": 3}, input=np.ones(4), key=np.arange(4.0))


def test_a_new_key_can_start_from_another(rng):
    values, keys = logistic(rng, 1100), np.arange(1100.0) // 1000
    alone, shared = (
        decibels(
            (run("forecast", "prediction", {"share": share}, input=values, key=keys)[0] - values)[
                1010:1050
            ]
        )
        for share in (False, True)
    )
    assert shared < alone - 10


def plant(rng, samples=3000):
    u, y = rng.uniform(-1, 1, samples), np.zeros(samples)
    for t in range(1, samples):
        y[t] = 0.7 * y[t - 1] + np.tanh(2 * u[t]) - 0.3 * u[t - 1]
    return u, y


def identify(u, y, **settings):
    return run(
        "identify", "prediction", {"lags": 2, "target_lags": 1, **settings}, input=u, target=y
    )[0]


def test_a_learnt_model_runs_free(rng):
    u, y = plant(rng)
    simulated = identify(u, y, simulate_after=2000)
    assert decibels((simulated - y)[2000:]) < decibels(y) - 40
    blank = np.where(np.arange(3000) < 2000, y, np.nan)
    assert np.array_equal(simulated, identify(u, blank, freeze_after=2000), equal_nan=True)


def test_a_frozen_model_ignores_later_targets(rng):
    u, y = plant(rng, 600)
    settings = {"target_lags": 0, "freeze_after": 300}
    assert np.array_equal(
        identify(u, y, **settings)[1:], identify(u, np.r_[y[:300], -y[300:]], **settings)[1:]
    )


def test_a_late_target_is_not_used_before_it_is_known(rng):
    u, y = plant(rng, 600)
    before, after = (
        identify(u, y, target_delay=3),
        identify(u, np.r_[y[:400], -y[400:]], target_delay=3),
    )
    assert np.flatnonzero(abs(before - after) > 0)[0] == 404


def test_a_model_is_learnt_from_sparse_targets_and_a_gap_spoils_one_row(rng):
    u = rng.uniform(-1, 1, 4000)
    y = np.tanh(2 * u) * np.roll(u, 1)
    u[100] = np.nan
    found = identify(u, np.where(np.arange(4000) % 5, np.nan, y), target_lags=0)
    assert np.flatnonzero(np.isnan(found)).tolist() == [0, 100]
    assert decibels((found - y)[2000:]) < decibels(y) - 25


def test_a_saved_model_simulates_other_data(rng, folder):
    u, y = plant(rng)
    blocks = {"u": kf.blocks.Inlet(), "y": kf.blocks.Inlet()}
    blocks["model"] = kf.blocks.Identify(input="u", target="y", lags=2, target_lags=1, save="m.kf")
    graph = kf.Graph(blocks)
    graph.process(u=u, y=y)
    graph.finish()
    u, y = plant(rng, 500)
    assert decibels((identify(u, y, load="m.kf", simulate_after=0) - y)[20:]) < decibels(y) - 40


def test_the_first_predictions_are_in_the_targets_units(rng):
    u, y = plant(rng, 300)
    *_, summary = run("identify", "error", {"lags": 4}, input=u, target=101_325 + y)
    assert summary.figures["block"]["rmse"] < summary.figures["block"]["baseline_persistence_rmse"]


def alarms(values, **settings):
    score, alarm, cause, _ = run("detect", "score alarm cause", settings, input=values)
    assert np.array_equal(score >= 0.5, alarm == 1)
    assert ((score >= 0) & (score <= 1)).all()
    return {row: cause[row].decode() for row in np.flatnonzero(alarm).tolist()}


@pytest.fixture
def cycle(rng):
    return np.sin(np.arange(4000) / 8) + rng.uniform(-0.05, 0.05, 4000)


def test_a_steady_series_raises_no_alarm_once_it_is_known(cycle):
    assert len([row for row in alarms(cycle) if row > 500]) <= 1


def test_the_row_after_a_gap_neither_surprises_nor_blinds(rng):
    values = lfilter([1], [1, -0.99], rng.uniform(-1, 1, 6000))
    ends = np.arange(1500, 5600, 250)
    for end in ends:
        values[end - 40 : end] = np.nan
    values[5800:] -= 3 * np.sign(values[5799])
    found = alarms(values)
    assert len(found.keys() & ends.tolist()) <= 1
    assert 5800 in found


def test_a_jump_within_the_usual_range_surprises(cycle):
    cycle[3003:] = cycle[3028:].tolist() + [np.nan] * 25
    assert alarms(cycle)[3003] == "surprise"


@pytest.mark.parametrize("rows", [[0], [5], [20], [2000], [2000, 2001, 2002], [500, 1500, 2500]])
def test_glitches_do_not_blind_the_detector(rows, cycle):
    cycle[rows], cycle[3000] = -999, 2.0
    assert {3000, max(rows[0], 3000 * (rows[0] < 50))} <= alarms(cycle).keys()


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_pulses_that_keep_coming_are_no_glitches(noise, rng):
    rows = np.arange(2000)
    values = (rows % 7 == 0) * (rows > 30) + noise * rng.normal(size=2000)
    assert np.abs(forecast(values) - values)[-100:].max() < 0.1
    # As glitches they would raise an alarm after each hold-off, which makes over 40.
    assert len([row for row in alarms(values) if row > 200]) < 10


def test_a_jump_across_the_whole_range_is_a_new_alarm(cycle):
    cycle[500:510], cycle[510:520] = cycle[500:510] - 5, cycle[510:520] + 5
    assert alarms(cycle, low=-2, high=2, margin=100) == {500: "range", 510: "range"}


def test_each_rule_raises_one_alarm(cycle):
    cycle[2000:2100], cycle[3000:3010] = cycle[2000], cycle[3000:3010] - 3
    found = alarms(cycle, low=-1.5, stuck_rows=10, margin=100)
    assert found == {2009: "stuck", 3000: "range"}
    assert alarms(cycle, margin=100) == {2023: "stuck"}


def test_surprises_wait_for_the_hold_off(cycle):
    cycle[[2000, 2010, 2100]] = 3, 6, 12
    assert [row for row in alarms(cycle) if 2000 <= row < 2200] == [2000, 2100]
    assert 2010 in alarms(cycle, hold_off_rows=5)


def test_a_gap_is_filled_from_a_neighbour(rng):
    walk = np.sin(autoregressive(rng, 1000) / 3)
    whole = np.c_[walk, walk**2, rng.normal(size=1000)]
    table = whole.copy()
    table[800:850, 1] = table[:2, 2] = np.nan
    values, marks, summary = run("fill_gaps", "values marks", input=table)
    assert np.argwhere(marks).tolist() == [[row, 1] for row in range(800, 850)]
    assert np.array_equal(values[marks == 0], table[marks == 0], equal_nan=True)
    assert np.abs(values - whole)[800:850, 1].max() < 0.05
    assert "block: 2 cells had no past to go by, and stay empty" in summary.notes


def test_a_neighbours_glitch_is_not_filled_in():
    whole = np.sin(np.arange(600) / 9)[:, np.newaxis] * [1, 2]
    table = whole.copy()
    table[500:510, 1], table[505, 0] = np.nan, 1e6
    assert np.abs(run("fill_gaps", "values", input=table)[0] - whole)[500:510, 1].max() < 0.05


def test_rows_that_share_a_time_and_a_first_cell_are_no_repeats(rng):
    table, times = np.c_[np.ones(100), rng.normal(size=100)], np.arange(100.0)
    times[50] = times[49]
    assert "late" not in str(run("fill_gaps", "marks", input=table, time=times)[-1].notes)


def test_a_gap_in_a_lone_column_is_filled_from_its_past():
    whole = np.sin(np.arange(1000) / 5)
    values = run(
        "fill_gaps", "values", input=np.where(abs(np.arange(1000) - 900) < 10, np.nan, whole)
    )[0]
    assert np.abs(values - whole).max() < 0.05
