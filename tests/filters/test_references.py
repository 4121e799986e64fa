"""Agreement with the Kernel Adaptive Filtering Toolbox, and with closed forms."""

import numpy as np
import pytest

import kafflow as kf
from tests.helpers import decibels, system, taps


@pytest.mark.parametrize(
    ("file", "lags", "model", "expected", "tolerance"),
    [
        ("lorenz", 6, kf.KRLS(kernel=kf.Gaussian(32), threshold=1e-4), -40.586, 0.002),
        ("mg30", 11, kf.KRLS(kernel=kf.Gaussian(0.6), threshold=0.005, budget=400), -45.6069, 1e-4),
        (
            "mg30",
            11,
            kf.KRLST(kernel=kf.Gaussian(0.6), forgetting=1, noise=1e-5, budget=200),
            -41.5506,
            1e-4,
        ),
        (
            "santafe",
            10,
            kf.KRLST(kernel=kf.Gaussian(50), forgetting=1, noise=1e-5, budget=100),
            15.7303,
            1e-4,
        ),
        ("santafe", 10, kf.KRLS(kernel=kf.Gaussian(50), threshold=0.9), 20.7645, 1e-4),
        ("santafe", 10, kf.RLS(forgetting=0.999, regularization=1e-4), 26.9437, 1e-4),
        ("santafe", 10, kf.NLMS(step_size=0.1, regularization=1e-6), 27.2980, 1e-4),
    ],
)
def test_it_reaches_the_toolbox_figure(file, lags, model, expected, tolerance, data):
    series = np.loadtxt(data / f"papers/{file}.dat")
    errors = series[1:] - model.run(taps(series[:-1], lags), series[1:])
    assert decibels(errors[1000:]) == pytest.approx(expected, abs=tolerance)


def test_krlst_reaches_the_toolbox_figure_on_a_measured_radio_channel(data):
    u, y = np.loadtxt(data / "papers/mimotestbed8K.dat", delimiter=",").T
    model = kf.KRLST(kernel=kf.Gaussian(3.1), forgetting=0.995, noise=0.015, budget=100)
    assert decibels((y - model.run(taps(u, 4), y))[1000:]) == pytest.approx(-10.3698, abs=1e-4)


@pytest.mark.parametrize("dtype", [float, complex])
def test_rls_is_weighted_ridge_regression(dtype, rng):
    table = rng.normal(size=(200, 22)).view(dtype)[:, :11]
    x, y = table[:, :9], table[:, 9:]
    model = kf.RLS(forgetting=0.98, regularization=0.5)
    model.run(x, y)
    weighted = x.conj().T * 0.98 ** np.arange(199, -1, -1)
    expected = np.linalg.solve(weighted @ x + 0.5 * 0.98**200 * np.eye(9), weighted @ y)
    assert model.weights == pytest.approx(expected, abs=1e-12)


def gaussian_process(covariance, y, noise):
    """Mean and variance of the last target given the others, with the scale estimated from them."""
    past = np.linalg.inv(covariance[:-1, :-1] + noise * np.eye(len(y)))
    across = covariance[-1, :-1]
    spread = noise + covariance[-1, -1] - across @ past @ across
    return across @ past @ y, spread * (y @ past @ y) / len(y)


def test_krlst_is_gaussian_process_regression(rng):
    x, y = system(rng, 41)
    model = kf.KRLST(kernel=kf.Gaussian(1), forgetting=1, noise=0.1, budget=50)
    found = np.array(model.run(x, y, return_variance=True))[:, -1]
    covariance = np.exp(-np.square(x[:, None] - x).sum(axis=2) / 2) + 1e-6 * np.eye(41)
    assert found == pytest.approx(gaussian_process(covariance, y[:-1], 0.1), rel=1e-8)


@pytest.mark.parametrize(("forgetting", "drift"), [(1, 0), (0.95, 0), (1, 0.01)])
def test_hybrid_is_a_gaussian_process_with_a_linear_term(forgetting, drift, rng):
    x, y = system(rng, 41, inputs=11)
    settings = {"forgetting": forgetting, "drift": drift, "noise": 0.1, "linear_prior": 3}
    model = kf.Hybrid(kernel=kf.Gaussian(0.5), kernel_inputs=[0, 4], threshold=0, **settings)
    found = model.run(x, y)[-1]
    z, time = x[:, [0, 4]], np.arange(41)
    kernel = np.exp(-np.square(z[:, None] - z).sum(axis=2) / 0.5) + 1e-6 * np.eye(41)
    # The reported mean comes before the last step's forgetting.
    time_of_kernel = np.minimum(time, 39)
    kernel *= forgetting ** (abs(time_of_kernel[:, None] - time_of_kernel) / 2)
    covariance = kernel + 3 * (1 + x @ x.T)
    if drift:
        # A new centre enters with the prior's variance, so only the linear walk has a closed form.
        model = kf.Hybrid(kernel=kf.Gaussian(1e-3), kernel_inputs=[0, 4], **settings)
        found = model.run(x, y)[-1]
        covariance = 3 * (1 + x @ x.T) * (1 + drift * np.minimum.outer(time, time))
        covariance += (1 + 1e-6) * np.eye(41)
    assert found == pytest.approx(gaussian_process(covariance, y[:-1], 0.1)[0], rel=1e-7)


def test_ninety_percent_intervals_cover_about_ninety_percent(rng):
    x, y = system(rng, 4000)
    y += 0.1 * rng.normal(size=len(y))
    mean, variance = kf.KRLST(kernel=kf.Gaussian(1.5), budget=40).run(x, y, return_variance=True)
    assert 0.88 < np.mean((abs(y - mean) < 1.645 * np.sqrt(variance))[500:]) < 0.93


def test_hybrid_beats_both_of_its_parts_on_a_long_window(rng):
    x = taps(rng.normal(size=3000), 40)
    y = x @ (0.9 ** np.arange(40)) + np.cos(2 * x[:, 1]) * x[:, 0] + 0.01 * rng.normal(size=3000)
    hybrid = kf.Hybrid(kernel=kf.Gaussian(1), kernel_inputs=[0, 1], noise=1e-4)
    models = (hybrid, kf.RLS(), kf.KRLST(kernel=kf.Gaussian(9)))
    together, linear, kernel = (decibels((y - model.run(x, y))[2000:]) for model in models)
    assert together < min(linear, kernel) - 15
    assert hybrid.linear_weights[3:] == pytest.approx(0.9 ** np.arange(2, 40), abs=0.01)
