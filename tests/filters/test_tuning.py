"""`Auto`, filters given no width, and the parts that they share."""

import copy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import kafflow as kf
from kafflow.filters.tuning.calibration import Calibration
from kafflow.filters.tuning.recent import Recent
from kafflow.filters.tuning.scales import Scales
from kafflow.native.rewind import Rewind
from kafflow.native.selection import select
from tests.helpers import decibels, system, taps

UNTUNED = {"auto": kf.Auto, "qklms": kf.QKLMS, "krlst": kf.KRLST, "hybrid": kf.Hybrid}
every_untuned = pytest.mark.parametrize("build", UNTUNED.values(), ids=UNTUNED)


def bent(rng, samples=5000, noise=0.05):
    x = rng.normal(size=(samples, 3))
    return x, np.sin(2 * x[:, 0]) + 0.5 * x[:, 1] * x[:, 2] + noise * rng.normal(size=samples)


@given(arrays(float, st.integers(1, 40), elements=st.integers(-5, 5)), st.floats(0, 0.999))
def test_selection_agrees_with_sorting(values, share):
    rank = int(share * len(values))
    assert select(values.copy(), len(values), rank) == np.sort(values)[rank]


def test_a_rewound_model_is_a_new_one(rng):
    runner = kf.KRLST(kernel=kf.Gaussian(1.0)).runner(2, 1, np.dtype(float))
    new, rewind = runner.models[0].snapshot(), Rewind(runner.models[0])
    taught = kf.KRLST(kernel=kf.Gaussian(1.0))
    taught.run(*system(rng))
    runner.models[0].restore(taught._model().snapshot())
    rewind.run()
    assert all(np.array_equal(new[name], now) for name, now in runner.models[0].snapshot().items())


def test_calibration_finds_what_numpy_does(rng):
    x = rng.normal(size=(1000, 4)) * [1, 100, 0.01, 0] + [0, 101_325, 5, 7]
    y = 0.5 * x[:, 0] + 300 * x[:, 2] + 0.3 * rng.normal(size=1000)
    recent, scales, calibration = Recent(1000, 4, 1), Scales(4, 1), Calibration(1000, 4, 1, True)
    recent.rows[:] = table = np.c_[x, y]
    calibration.start(0, 1000)
    for _ in range(Calibration.most_steps(1000, 4, 1)):
        calibration.step(recent, scales)
    assert calibration.finished()
    assert scales.centers == pytest.approx(table.mean(axis=0))
    assert scales.spreads == pytest.approx(table.std(axis=0))
    assert scales.order.tolist() == [2, 0, 1, 3]
    assert scales.noise == pytest.approx(0.3**2 / y.var(), rel=0.1)
    # Half of the differences of two standard normal numbers lie within 0.954.
    assert scales.distances[0] == pytest.approx(0.954, rel=0.15)


@every_untuned
def test_with_no_width_a_filter_beats_the_linear_fit(build, rng):
    x, y = bent(rng)
    assert decibels((build().run(x, y) - y)[3000:]) < decibels((kf.RLS().run(x, y) - y)[3000:]) - 8


@every_untuned
@pytest.mark.parametrize(("factor", "offset"), [(300, 101_325), (32768, 0), (1e-9, 0), (-1, 20)])
def test_the_result_does_not_depend_on_the_units(build, factor, offset, rng):
    x, y = bent(rng, 3000)
    usual = decibels((build().run(x, y) - y)[1000:])
    found = (build().run(x * [factor, 1, 7] + offset, factor * y + offset) - offset) / factor
    assert decibels((found - y)[1000:]) == pytest.approx(usual, abs=0.1)


@every_untuned
@pytest.mark.parametrize("cut", [2, 5, 70, 1100])
def test_a_copy_made_during_a_restart_carries_on_exactly(build, cut, rng):
    x, y = bent(rng, 1600)
    model = build()
    model.run(x[:cut], y[:cut])
    assert np.array_equal(copy.copy(model).run(x[cut:], y[cut:]), model.run(x[cut:], y[cut:]))


def test_centres_come_back_in_the_users_units(rng):
    x, y = bent(rng, 500)
    model = kf.QKLMS()
    model.run(pascals := 101_325 + 300 * x, y)
    assert np.abs(model.centers[:, None] - pascals).sum(axis=2).min(axis=1).max() < 1e-6


def test_linear_weights_come_back_in_the_users_units(rng):
    x = rng.normal(size=(2000, 2)) * [1, 300] + [5, 101_325]
    model = kf.Hybrid(kernel_inputs=[0], linear_prior=1e4)
    model.run(x, 7 + x @ [2, -0.01])
    assert model.linear_weights == pytest.approx([7, 2, -0.01], rel=0.01)


def test_a_variance_is_in_the_users_units(rng):
    x, y = bent(rng)
    predictions, variances = kf.Hybrid().run(x, 1000 * y, return_variance=True)
    assert 0.5 < np.mean(((predictions - 1000 * y) ** 2 / variances)[2000:]) < 2


def spoil(kind, x, y, rng):
    x, y = x.copy(), y.copy()
    where, _, what = kind.partition(" ")
    if where == "lead-in":
        level = {"quiet": 1e-4, "silent": 0, "stuck": 0}[what]
        lead = level * rng.normal(size=(3000, 4)) + (np.r_[x[0], y[0]] if what == "stuck" else 0)
        return np.r_[lead[:, :3], x], np.r_[lead[:, 3], y]
    (x[:, 0] if where == "input" else y)[[10, 700, 1500]] = float(what)
    return x, y


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "kind",
    [
        *(f"{where} {what}" for where in ("input", "target") for what in ("nan", "1e6", "-1e300")),
        *(f"lead-in {what}" for what in ("quiet", "silent", "stuck")),
    ],
)
def test_auto_loses_under_half_a_decibel(kind, seed):
    rng = np.random.default_rng(seed)
    x, y = bent(rng, 6000, noise=0.1)
    usual = decibels((kf.Auto().run(x, y) - y)[-4000:])
    assert decibels(kf.Auto().run(*spoil(kind, x, y, rng))[-4000:] - y[-4000:]) < usual + 0.5


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_auto_follows_a_change_of_units(factor, rng):
    usual, changed, scale = [], [], np.where(np.arange(8000) < 3000, 1, factor)
    for x, y in (bent(rng, 8000, noise=0.1) for _ in range(4)):
        usual.append((kf.Auto().run(x[3000:], y[3000:]) - y[3000:])[-3000:])
        changed.append((kf.Auto().run(x * scale[:, None], y * scale) / scale - y)[-3000:])
    assert decibels(changed) < decibels(usual) + 0.5


def test_auto_learns_a_new_level_with_full_dictionaries(rng):
    """A few inputs in the tails make most of the error, so one run alone is too noisy to judge."""
    usual, shifted = [], []
    for x, y in (bent(rng, 8000, noise=0.1) for _ in range(4)):
        usual.append((kf.Auto().run(x[4000:], y[4000:]) - y[4000:])[-2000:])
        x[4000:] += 50
        shifted.append((kf.Auto().run(x, y) - y)[-2000:])
    assert decibels(shifted) < decibels(usual) + 0.5


def test_auto_outlasts_a_fade_in_and_a_long_tone(rng):
    signal = rng.normal(size=6000) * np.r_[np.logspace(-5, 0, 3000), np.ones(3000)]
    x = taps(np.r_[signal, np.sin(0.3 * np.arange(40_000)), signal[3000:]], 3)
    y = np.tanh(x @ [1, 0.5, 0.25]) + 0.01 * rng.normal(size=len(x))
    errors = kf.Auto().run(x, y) - y
    assert np.abs(errors).max() < 3
    assert max(decibels(errors[5000:6000]), decibels(errors[-1000:])) < -28


def test_resting_experts_wake_when_the_system_starts_to_bend(rng):
    x, y = bent(rng, 16_000, noise=0.1)
    y[:8000] = x[:8000, 0] + 0.1 * rng.normal(size=8000)
    model = kf.Auto()
    model.run(x[:8000], y[:8000])
    assert decibels((model.run(x[8000:], y[8000:]) - y[8000:])[-3000:]) < -15


@pytest.mark.parametrize("delay", [1, 4])
@pytest.mark.parametrize("cut", [3, 20, 300, 1030])
def test_no_prediction_depends_on_a_target_that_is_not_due(delay, cut, rng):
    x, y = bent(rng, 1100)
    before = kf.Auto(target_delay=delay).run(x, y)
    y[cut:], y[cut + 1] = 50, np.nan
    after = kf.Auto(target_delay=delay).run(x, y)
    assert np.array_equal(after[: cut + delay + 1], before[: cut + delay + 1])
    assert not np.array_equal(after, before)


def test_a_delay_keeps_fast_experts_from_earning_false_trust(rng):
    """Overlapping sums make the latest target a fine guide, which a late one is not."""
    x = rng.normal(size=(6000, 1))
    noise = taps(rng.normal(size=6000), 20).sum(axis=1) / np.sqrt(20)
    errors = kf.Auto(target_delay=20).run(x, x[:, 0] + noise) - x[:, 0] - noise
    assert decibels(errors[2000:]) < decibels(noise[2000:]) + 0.5


def test_the_light_setting_still_bends(rng):
    x, y = bent(rng)
    model = kf.Auto(light=True)
    assert decibels((model.run(x, y) - y)[3000:]) < -12
    assert model.size <= 48
