"""Inputs on which plain implementations fail, often while staying finite."""

import numpy as np
import pytest

import kafflow as kf
from tests.helpers import (
    CLASSES,
    DICTIONARY_FILTERS,
    FILTERS,
    KERNEL_FILTERS,
    RECURRENT,
    REGRESSORS,
    decibels,
    make,
    system,
    taps,
)

RIDGES = ["swkrls", "fbkrls", "exkrls", "krmc", "qkrls"]
# Those with a loop of their own would each compile the search again; test_tuning.py has them.
SELF_SCALING = [name for name in KERNEL_FILTERS if name in REGRESSORS and CLASSES[name].shares_loop]
SELF_SCALING += ["kmc", "qkmc", "elm", "esn"]
every_filter = pytest.mark.parametrize("name", FILTERS)
every_kernel_filter = pytest.mark.parametrize("name", KERNEL_FILTERS)
every_regressor = pytest.mark.parametrize("name", REGRESSORS)
every_kernel_regressor = pytest.mark.parametrize(
    "name", [name for name in DICTIONARY_FILTERS if name in REGRESSORS]
)


def late_error(model, x, y, last=500):
    predictions = model.run(x, y)
    assert np.isfinite(predictions).all()
    return decibels((predictions - y)[-last:])


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("lags", [1, 2, 4])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("krls", {"threshold": 1e-4}),
        ("krlst", {"jitter": 1e-8, "noise": 1e-4}),
        ("hybrid", {"jitter": 1e-8, "noise": 1e-6}),
        *((name, {"regularization": 1e-4}) for name in RIDGES),
    ],
)
def test_a_100_db_fade_in_stays_stable(name, settings, lags, seed):
    rng = np.random.default_rng(seed)
    x = taps(0.5 * rng.normal(size=5000) * np.r_[np.logspace(-5, 0, 3000), np.ones(2000)], lags)
    y = np.tanh(x @ 0.5 ** np.arange(lags)) + 0.003 * rng.normal(size=5000)
    predictions = make(name, budget=100, **settings).run(x, y)
    assert np.abs(predictions).max() < 5
    assert decibels((predictions - y)[-1000:]) < -25


@pytest.mark.parametrize("name", [name for name in REGRESSORS if name != "auto"])
@pytest.mark.parametrize(("seed", "lags"), [(0, 1), (1, 2), (2, 4)])
def test_every_filter_outlasts_a_fade_in_and_a_tone(name, seed, lags):
    rng = np.random.default_rng(seed)
    fade_in, tone = np.logspace(-5, 0, 2000) * rng.normal(size=2000), np.sin(0.3 * np.arange(3000))
    x = taps(0.5 * np.r_[fade_in, tone, rng.normal(size=2000)], lags)
    y = np.tanh(x @ 0.5 ** np.arange(lags)) + 0.003 * rng.normal(size=len(x))
    predictions = make(name).run(x, y)
    assert np.abs(predictions).max() < 5
    assert decibels((predictions - y)[-1000:]) < decibels(y[-1000:]) - 4


@pytest.mark.parametrize("name", RIDGES)
def test_ridge_filters_with_a_wide_kernel_and_a_tiny_ridge_never_burst(name, rng):
    x, y = system(rng, 10_000)
    model = make(name, kernel=kf.Gaussian(10), regularization=1e-8, budget=60)
    errors = model.run(x, y) - y
    assert np.abs(errors)[200:].max() < 2
    assert decibels(errors[-2000:]) < -25


@pytest.mark.parametrize("settings", [{"forgetting": 0.9}, {"state_decay": 0.5}, {"drift": 1e6}])
def test_extended_krls_stays_bounded_however_fast_it_forgets(settings, rng):
    x, y = system(rng, 5000)
    assert late_error(make("exkrls", budget=300, **settings), x, y) < decibels(y) + 3


@pytest.mark.parametrize("name", ["krlst", "hybrid"])
def test_a_wide_kernel_with_a_tiny_ridge_never_bursts(name, rng):
    x, y = system(rng, 20_000)
    model = make(
        name, kernel=kf.Gaussian(10), jitter=1e-8, noise=1e-8, forgetting=0.999, budget=100
    )
    assert np.abs(model.run(x, y) - y)[200:].max() < 2


@pytest.mark.parametrize("name", ["krls", "krlst", "hybrid"])
@pytest.mark.parametrize("scale", [1, 1000])
def test_a_polynomial_kernel_of_low_rank_stays_stable_at_any_scale(name, scale, rng):
    x = rng.normal(size=(3000, 2))
    y = x[:, 0] * x[:, 1] + 0.01 * rng.normal(size=3000)
    settings = {} if name == "krls" else {"noise": 1e-3 * scale**4, "forgetting": 1}
    model = make(name, kernel=kf.Polynomial(degree=2, offset=scale**2), **settings)
    assert late_error(model, scale * x, y) < -38


@pytest.mark.parametrize("name", [name for name in FILTERS if CLASSES[name].needs_float64])
def test_the_rls_family_computes_in_float64_whatever_it_is_given(name, rng):
    x, y = (array.astype(np.float32) for array in system(rng, 2000))
    expected = make(name).run(x.astype(float), y.astype(float))
    assert np.array_equal(make(name, dtype="float32").run(x, y), expected)


@pytest.mark.parametrize("name", ["swkrls", "fbkrls", "exkrls", "qkrls"])
@pytest.mark.parametrize("scale", [1, 1000])
def test_ridge_filters_bear_a_polynomial_kernel_of_low_rank_at_any_scale(name, scale, rng):
    x = rng.normal(size=(3000, 2))
    y = x[:, 0] * x[:, 1] + 0.01 * rng.normal(size=3000)
    assert late_error(make(name, kernel=kf.Polynomial(2, offset=scale**2)), scale * x, y) < -30


@pytest.mark.parametrize("name", SELF_SCALING)
def test_with_no_settings_neither_units_nor_a_huge_target_matter(name, rng):
    x, y = system(rng, 2000)
    usual = late_error(CLASSES[name](), x, y, last=1000)
    raw = 300 * y + 101_325
    raw[600] = 1e9
    found = (CLASSES[name]().run(x * [32768, 1e-6] + 20, raw) - 101_325) / 300
    assert usual < decibels(y) - 10
    assert decibels((found - y)[1000:]) == pytest.approx(usual, abs=1)


@pytest.mark.parametrize("scale", [1e-4, 1, 32768])
@pytest.mark.parametrize(
    "idle",
    [np.zeros(100_000), np.sin(0.3 * np.arange(100_000)), np.full(100_000, 0.7)],
    ids=["silence", "tone", "stuck"],
)
def test_rls_outlasts_an_input_that_excites_nothing(idle, scale, rng):
    x = scale * taps(np.r_[rng.normal(size=500), idle, rng.normal(size=2000)], 8)
    y = x @ np.linspace(1, -1, 8) / scale + 0.01 * rng.normal(size=len(x))
    errors = kf.RLS(forgetting=0.99, regularization=0.01 * scale**2).run(x, y) - y
    assert decibels(errors[5000:100_000]) < -39
    assert decibels(errors[-1900:]) < -39


def test_rls_goes_on_tracking_beside_a_dead_input(rng):
    x = np.c_[rng.normal(size=20_000), np.zeros(20_000)]
    y = x[:, 0] * np.where(np.arange(20_000) < 18_000, 1, -1)
    assert late_error(kf.RLS(forgetting=0.99), x, y) < -100


@every_regressor
@pytest.mark.parametrize("level", [0, 1e-4], ids=["silence", "-80 dB"])
@pytest.mark.parametrize("lead_in", [0, 2000])
def test_it_recovers_from_a_quiet_input_under_a_noisy_target(name, level, lead_in, rng):
    x, y = system(rng, 5000)
    limit_db = late_error(make(name), x, y, last=1500) + 3
    if name in ("kapsm", "fbqklms"):
        # These still converge after 3,000 samples, so they are compared with as short a run.
        limit_db = late_error(make(name), x[2000:], y[2000:], last=1500) + 1
    x = np.r_[x[:lead_in], level * rng.normal(size=(32_000, 2)), x[2000:]]
    y = np.r_[y[:lead_in], 0.01 * rng.normal(size=32_000), y[2000:]]
    assert late_error(make(name), x, y, last=1500) < limit_db


@every_regressor
@pytest.mark.parametrize("kernel", [kf.Gaussian(1), kf.Linear()], ids=["gaussian", "linear"])
def test_a_first_sample_of_zeros_does_no_harm(name, kernel, rng):
    x, y = system(rng, 2000)
    settings = {"kernel": kernel} if name in KERNEL_FILTERS else {}
    settings |= {"step_size": 0.1} if name in ("klms", "qklms", "norma", "kmc", "qkmc") else {}
    picky = settings and (CLASSES[name].needs_radial_kernel or CLASSES[name].needs_gaussian_kernel)
    if picky and not kernel.radial:
        with pytest.raises(kf.UsageError, match=r"kernel must .* linear"):
            make(name, **settings)
        return
    usual = late_error(make(name, **settings), x, y)
    x[0], y[0] = 0, 0
    assert late_error(make(name, **settings), x, y) < min(usual + 3, -10)


@every_filter
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_bad_sample_teaches_nothing_and_is_counted(name, bad, rng):
    x, y = system(rng)
    twin, kept = make(name), np.delete(np.arange(400), [0, 200])
    expected = twin.run(x[kept], y[kept])
    if name in RECURRENT:
        twin.update(x[400], None)
    expected = np.r_[expected, twin.run(x[401:], y[401:])]
    x[0, 0] = x[200, 1] = y[400] = bad
    model = make(name)
    predictions = model.run(x, y)
    assert np.array_equal(np.delete(predictions, [0, 200, 400]), expected)
    assert np.isfinite(predictions[[0, 200, 400]]).tolist() == [False, False, True]
    assert model.skipped == 3


@every_kernel_filter
@pytest.mark.parametrize(("width", "fault"), [(1, "too small"), (1e6, "too large")])
def test_a_width_that_does_not_suit_the_units_is_reported(name, width, fault, rng):
    pascals = 101_325 + 300 * rng.normal(size=(500, 4))
    with pytest.warns(kf.WidthWarning, match=f"{fault}.* typically 8[0-9]+ apart"):
        make(name, kernel=kf.Gaussian(width)).run(pascals, pascals[:, 0])


def test_a_bad_width_is_reported_sample_by_sample_too(rng):
    model = make("qklms")
    with pytest.warns(kf.WidthWarning, match="too small") as caught:
        [model.update(row, 1.0) for row in 1000 * rng.normal(size=(2000, 4))]
    assert len(caught) == 1


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_offset_in_the_inputs_costs_no_digits(dtype, rng):
    x, y = system(rng)
    x = np.round(64 * x)
    results = [
        make("qklms", kernel=kf.Gaussian(64), dtype=dtype).run(x + k, y) for k in (0, 101_325)
    ]
    assert np.array_equal(*results)


@every_kernel_regressor
def test_a_full_dictionary_learns_a_new_level(name, rng):
    x, y = system(rng, 8000)
    # KRLS keeps half of its budget for the first level.
    reference = make(name, budget=20) if name == "krls" else make(name)
    usual = late_error(reference, x[4000:], y[4000:], last=1500)
    model = make(name)
    model.run(x[:4000], y[:4000])
    # The l1 penalty drops centres of its own accord.
    assert model.budget - 3 * (name == "fobos_klms") <= model.size <= model.budget
    assert late_error(model, x[4000:] + 50, y[4000:], last=1500) < usual + 6
    new_level_fraction = np.mean(model.centers[:, 0] > 25)
    if name in ("krls", "hybrid"):
        # These fit all their samples, so the two levels share the centres.
        assert 0.35 < new_level_fraction < 0.65
    else:
        assert new_level_fraction > 0.5


def test_hybrid_does_not_lose_its_centres_to_rare_inputs(rng):
    x = rng.normal(size=(200_000, 2))
    y = np.sin(x[:, 0]) + 0.5 * x[:, 0] * x[:, 1] + 0.05 * rng.normal(size=len(x))
    errors = y - kf.Hybrid(kernel=kf.Gaussian(0.5), budget=32).run(x, y)
    assert decibels(errors[-20_000:]) < min(decibels(errors[2000:22_000]) + 1, -15)


def test_the_oldest_centres_can_be_the_ones_to_go(rng):
    x, y = system(rng, 100)
    model = make("klms", eviction="oldest")
    model.run(x, y)
    assert np.array_equal(model.centers, x[-40:])


@every_kernel_filter
def test_inputs_far_from_every_centre_leave_no_denormals(name, rng):
    model = make(name, dtype="float32")
    model.run(*system(rng))
    model.freeze()
    predictions = model.run(np.linspace([0, 0], [60, 0], 5000), np.zeros(5000))
    assert np.all((predictions == 0) | (abs(predictions) >= np.finfo(predictions.dtype).tiny))


@pytest.mark.parametrize("name", ["lms", "nlms", "rls"])
def test_a_channel_with_an_imaginary_tap_is_identified(name, rng):
    channel = np.array([0.9, 0.5j, -0.2 + 0.3j])
    x = taps(rng.normal(size=6000).view(complex), 3)
    model = make(name)
    assert late_error(model, x, x @ channel) < -80
    assert model.weights == pytest.approx(channel, abs=1e-4)


@every_kernel_regressor
def test_a_nonlinear_complex_channel_is_learnt(name, rng):
    x = 0.5 * rng.normal(size=6000).view(complex)
    y = (0.3 + 0.8j) * x / (1 + abs(x) ** 2)
    model = make(name, kernel=kf.Gaussian(0.6))
    if not model.takes_complex:
        with pytest.raises(kf.UsageError, match="takes real data only"):
            model.run(x, y)
        return
    assert late_error(model, x, y) < decibels(y) - 20
    assert model.centers.dtype == model.weights.dtype == complex


@pytest.mark.parametrize(
    "model", [kf.LMS(step_size=0.8), make("qklms", kernel=kf.Linear(), step_size=0.8)]
)
def test_an_unstable_step_is_reported_before_anything_overflows(model, rng):
    x = rng.normal(size=(300, 3))
    with pytest.warns(kf.WidthWarning, match="step_size is too large .* below 0.[5-7]"):
        model.run(x, x[:, 0])


def test_divergence_is_an_error_and_not_a_stream_of_nan(rng):
    x, y = system(rng)
    with pytest.raises(kf.DivergenceError, match="step_size"):
        kf.LMS(step_size=0.01).run(32768 * x, y)


@pytest.mark.parametrize("name", ["nlms", "rls"])
def test_one_huge_input_does_not_stall_a_linear_filter(name, rng):
    x = rng.normal(size=(30_000, 4))
    y = x[:, 0] * np.where(np.arange(30_000) < 2000, 1, -1)
    x[1000, 2] = 1e7
    assert late_error(make(name), x, y) < -40


def test_krls_can_keep_its_first_centres_as_published(rng):
    x, y = system(rng, 2000)
    model = make("krls", eviction="none")
    model.run(x, y)
    centers = model.centers
    model.run(x + 3, y)
    assert np.array_equal(model.centers, centers)
