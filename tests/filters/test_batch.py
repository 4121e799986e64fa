"""Ridge regression, warm starts and the kernel Kalman filter."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.stats import multivariate_normal

import kafflow as kf
from kafflow.filters.batch.state_space import System, filtered, smoothed
from tests.helpers import KERNEL_FILTERS, RECURRENT, REGRESSORS, decibels, gaussian, make, system

KERNEL = kf.Gaussian(1.0)


def test_ridge_regression_is_its_closed_form_on_the_whole_rows(rng):
    x, y = system(rng, 100)
    expected = gaussian(x, x[2:]) @ np.linalg.solve(gaussian(x[2:], x[2:]) + np.eye(98), y[2:])
    x[0, 0] = y[1] = expected[0] = np.nan
    fit = kf.KernelRidge(KERNEL, regularization=1).fit(x, y)
    assert fit.predict(x) == pytest.approx(expected, nan_ok=True)


def test_a_budget_gives_the_best_fit_on_the_centres_chosen(rng):
    x, y = system(rng, 300)
    targets = np.c_[y, 1j * y**2]
    fit = kf.KernelRidge(KERNEL, budget=15).fit(x, targets)
    values = gaussian(x, fit.centers)
    moments = values.T @ values + 0.01 * gaussian(fit.centers, fit.centers)
    assert fit.weights == pytest.approx(np.linalg.solve(moments, values.T @ targets))
    assert len(fit.centers) == 15


def test_a_kernel_of_low_rank_needs_only_that_many_centres(rng):
    x = rng.normal(size=(200, 2))
    fit = kf.KernelRidge(kf.Polynomial(), budget=50, regularization=1e-9).fit(x, x.prod(axis=1))
    assert len(fit.centers) == 6
    assert fit.predict([[2, 3]]) == pytest.approx([6])


def test_with_no_width_the_fit_does_not_depend_on_the_units(rng):
    x, y = system(rng, 200)
    near, far = (kf.KernelRidge().fit(each, y).predict(each) for each in (x, 101_325 + 300 * x))
    assert near == pytest.approx(far, abs=1e-8)
    assert decibels(near - y) < -35


@pytest.mark.parametrize(
    "name", [name for name in KERNEL_FILTERS if name in REGRESSORS and name not in RECURRENT]
)
def test_a_warm_start_predicts_as_the_fit_does_and_helps(name, rng):
    x, y = system(rng, 530)
    fit, model = kf.KernelRidge(KERNEL, budget=25).fit(x[:500], y[:500]), make(name)
    model.run(*system(rng, 20, inputs=3))
    model.warm_start(fit.centers, fit.weights)
    points = fit.centers if name == "rffklms" else x
    assert model.predict(points) == pytest.approx(
        fit.predict(points), abs=1e-3 if name == "rffklms" else 1e-4
    )
    warm, cold = (each.run(x[500:], y[500:]) - y[500:] for each in (model, make(name)))
    assert decibels(warm) < decibels(cold) - 3


@pytest.mark.parametrize(
    ("name", "settings", "centers", "message"),
    [
        ("qklms", {"kernel": "gaussian"}, np.eye(2), "needs a kernel with the width"),
        ("qklms", {"budget": 1}, np.eye(2), "to the budget of 1"),
        ("qklms", {}, np.eye(3), "3 centers and 2 weights"),
        ("qklms", {}, np.full((2, 2), np.nan), "finite"),
        ("kaarma", {}, np.eye(2), "cannot start"),
        ("mknlms", {"scales": [2, 3]}, np.eye(2), "scales must include 1"),
        ("hybrid", {"kernel_inputs": [0]}, np.eye(2), "only some inputs"),
    ],
)
def test_a_bad_warm_start_is_refused_and_changes_nothing(name, settings, centers, message, rng):
    model = make(name, **settings)
    model.run(*system(rng, 50))
    weights = model.weights
    with pytest.raises(kf.UsageError, match=message):
        model.warm_start(centers, [1, 2])
    assert np.array_equal(model.weights, weights)


def test_filtering_and_smoothing_condition_the_joint_gaussian(rng):
    dynamics = System(0.5 * rng.normal(size=(2, 2)), rng.normal(size=2), 0.3, 0.2, np.ones(2), 0.7)
    observations, seen = rng.normal(size=(6, 2)), np.repeat(np.arange(6) != 2, 2)
    observations[2] = np.nan
    response = np.linalg.inv(np.eye(12) - np.kron(np.eye(6, k=-1), dynamics.transition))
    mean = response @ np.r_[dynamics.first_mean, np.tile(dynamics.offset, 5)]
    prior = response * np.repeat([0.7, *[0.3] * 5], 2) @ response.T
    observed, values = prior[seen][:, seen] + 0.2 * np.eye(10), observations.ravel()[seen]
    gain = prior[:, seen] @ np.linalg.inv(observed)
    posterior = (prior - gain @ prior[seen]).reshape(6, 2, 6, 2)
    before, after, likelihood = filtered(dynamics, observations)
    path, lagged = smoothed(dynamics, before, after)
    assert likelihood == pytest.approx(multivariate_normal(mean[seen], observed).logpdf(values))
    assert path.means.ravel() == pytest.approx(mean + gain @ (values - mean[seen]))
    assert path.covariances == pytest.approx(np.einsum("titj->tij", posterior))
    assert lagged == pytest.approx(np.einsum("titj->ij", posterior[1:, :, :-1]))


@pytest.fixture(scope="module")
def lorenz():
    def flow(_, s):
        return 10 * (s[1] - s[0]), s[0] * (28 - s[2]) - s[1], s[0] * s[1] - 8 / 3 * s[2]

    states = solve_ivp(flow, (0, 40), [1, 1, 1], t_eval=10 + 0.05 * np.arange(600)).y.T
    clean = (states - states.mean(axis=0)) / states.std(axis=0)
    return clean, clean + 0.2 * np.random.default_rng(0).normal(size=clean.shape)


def test_the_kernel_kalman_filter_denoises_the_lorenz_system(lorenz):
    clean, noisy = lorenz
    dynamics = kf.KernelKalman(kf.Gaussian(2)).fit(noisy)
    estimates = noisy, dynamics.filter(noisy), dynamics.smooth(noisy)
    errors = [np.mean((each - clean) ** 2) for each in estimates]
    assert len(dynamics.log_likelihoods) == 30
    assert (np.diff(dynamics.log_likelihoods) > 0).all()
    assert errors == pytest.approx([0.041, 0.025, 0.022], abs=0.004)
    assert errors[2] < errors[1]


def test_the_block_filters_and_predicts_as_the_fit_does_and_fills_gaps(lorenz, folder):
    clean, noisy = lorenz[0], lorenz[1].copy()
    noisy[50::25, 1] = np.nan
    np.save("series.npy", noisy)
    dynamics = kf.KernelKalman(rounds=2).fit(noisy)
    blocks = {
        "x": kf.blocks.Inlet(width=3),
        "kalman": kf.blocks.KernelKalman(input="x", training="series.npy", rounds=2),
        "both": kf.blocks.Stack(inputs=["kalman.filtered", "kalman.prediction"]),
        "y": kf.blocks.Outlet(input="both"),
    }
    found = kf.Graph(blocks).process(noisy)
    assert found == pytest.approx(np.c_[dynamics.filter(noisy), dynamics.predict(noisy)], abs=1e-9)
    assert np.mean((found[:, :3] - clean)[50::25] ** 2) < 0.1


@pytest.mark.parametrize(
    "series", [np.full(100, 7.0), np.exp(0.3j * np.arange(100))[:, None].view(float)]
)
def test_a_series_with_no_noise_comes_back(series):
    assert kf.KernelKalman(rounds=10).fit(series).smooth(series) == pytest.approx(series, abs=0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kf.KernelKalman().fit(np.ones(10)), "too few for 20 components"),
        (lambda: kf.KernelKalman().fit(np.ones(50) * 1j), "X must be real"),
        (lambda: kf.KernelRidge().fit([1, 2], [1]), "2 rows, but y has 1"),
        (lambda: kf.KernelRidge().fit([1], [np.nan]), "no row without a missing value"),
        (lambda: kf.KernelRidge().fit([1], [1]).predict([[1, 2]]), "1 columns, but has 2"),
    ],
)
def test_bad_tables_are_refused(call, message):
    with pytest.raises(kf.UsageError, match=message):
        call()


def test_ridge_regression_on_too_many_rows_is_refused_at_once():
    with pytest.raises(kf.UsageError, match=r"1,000,000 rows would not fit .* budget"):
        kf.KernelRidge().fit(np.arange(1e6), np.zeros(10**6))
