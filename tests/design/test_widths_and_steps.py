import json

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import gaussian_kde
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_predict

import kafflow as kf
from kafflow import design
from tests.helpers import gaussian


@pytest.fixture
def draw(rng):
    """A noisy sample of a Gaussian process of width 0.7."""
    x = rng.uniform(-3, 3, size=(150, 2))
    return x, np.linalg.cholesky(gaussian(x, x, 0.7) + 0.01 * np.eye(150)) @ rng.normal(size=150)


def test_the_rules_of_thumb_agree_with_scipy(rng):
    x = rng.normal(size=(200, 3))
    x = 5 * x / x.std(axis=0, ddof=1)
    assert design.silverman_width(x) == pytest.approx(5 * gaussian_kde(x.T, "silverman").factor)
    assert design.median_width(np.r_[x, [[np.nan] * 3]]) == pytest.approx(np.median(pdist(x)))


def test_the_likeliest_width_is_scikit_learns(draw):
    kernel = kernels.ConstantKernel() * kernels.RBF() + kernels.WhiteKernel(0.1)
    peer, fit = GaussianProcessRegressor(kernel).fit(*draw), design.likeliest_width(*draw)
    assert fit.width == pytest.approx(peer.kernel_.k1.k2.length_scale, rel=0.04)
    assert fit.width == pytest.approx(0.7, rel=0.15)
    assert -fit.cost == pytest.approx(peer.log_marginal_likelihood_value_, abs=0.5)


def test_cross_validation_gives_the_error_of_refitting_each_fold(draw):
    def error(width):
        peer = KernelRidge(alpha=fit.regularization, kernel="rbf", gamma=0.5 / width**2)
        return np.mean((cross_val_predict(peer, *draw, cv=5) - draw[1]) ** 2)

    fit = design.cross_validated_width(*draw)
    assert fit.cost == pytest.approx(error(fit.width))
    assert fit.cost < min(error(0.8 * fit.width), error(1.25 * fit.width))


@pytest.mark.parametrize("choose", [design.likeliest_width, design.cross_validated_width])
def test_a_width_follows_the_inputs_units(choose, draw):
    x, y = (each[:60] for each in draw)
    plain, scaled = choose(x, y, kf.Matern()), choose(1e4 * x + 1e6, y / 100, kf.Matern())
    assert scaled.kernel.width == pytest.approx(1e4 * plain.width)


def test_the_linear_bounds_are_those_of_lms(rng):
    x = rng.normal(size=(300, 3)) * [1, 2, 3]
    bounds = design.step_bounds(x, kf.Linear())
    assert bounds.mean == pytest.approx(2 / np.linalg.eigvalsh(x.T @ x / 300)[-1])
    assert bounds.safe == pytest.approx(2 / np.square(x).sum(axis=1).max())


@pytest.mark.filterwarnings("ignore::kafflow.errors.WidthWarning")
def test_klms_is_stable_below_the_safe_step_and_diverges_above_the_bound(rng):
    x, kernel = rng.normal(size=(400, 1)), kf.Gaussian(width=1.0)
    bounds, y = design.step_bounds(x, kernel), np.sin(x[:, 0])

    def late_error(step_size):
        model = kf.KLMS(kernel=kernel, step_size=step_size, budget=400)
        return np.mean((model.run(x, y) - y)[-50:] ** 2)

    assert late_error(0.9 * bounds.safe) < 0.05
    assert late_error(1.05 * bounds.mean) > 1e6


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: design.median_width([1, 1, 1]), "all rows of X are equal"),
        (lambda: design.silverman_width([1, np.nan]), "at least 2 rows"),
        (lambda: design.likeliest_width([1, 2], [1]), "X has 2 rows, but y has 1"),
        (lambda: design.likeliest_width([1, 2], [0, 0]), "y is 0"),
        (lambda: design.likeliest_width([1, 2], [1, 2], kf.Linear()), "fall with distance"),
        (lambda: design.cross_validated_width([1, 2], [1, 2]), "folds must be from 2 to 2"),
        (lambda: design.likeliest_tracker([1, 2], [0, 0]), "y is 0"),
        (lambda: design.tracker_cost([1, 2], [1, 2], kf.KLMS()), "must be a KRLST"),
        (lambda: design.tracker_cost([1, 2], [1, 2], kf.KRLST(), 0), "variance must be"),
        (lambda: design.step_bounds([1, 2], kf.Sigmoid()), "not positive definite"),
        (lambda: design.step_bounds([1j, 2], kf.Linear()), "not complex"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(kf.UsageError, match=message):
        mistake()


def test_the_trackers_cost_is_the_toolboxs(data):
    known = json.loads((data / "traces/cases.json").read_text())["gp_objective"]
    rows = np.loadtxt(data / "traces/input.csv", delimiter=",", skiprows=1)[:200]
    model = kf.KRLST(
        kernel=kf.Gaussian(known["sigma"]), noise=known["v"], forgetting=known["lambda"]
    )
    cost = design.tracker_cost(rows[:, :-1], rows[:, -1], model, known["s0_squared"])
    assert cost == pytest.approx(known["value"], abs=known["atol"])


def test_the_likeliest_tracker_finds_the_process_that_made_the_data_despite_gaps(rng):
    x, times = rng.uniform(-2, 2, size=(450, 1)), np.arange(450)
    covariance = gaussian(x, x, 0.7) * 0.98 ** (abs(times[:, None] - times) / 2)
    y = 30 * np.linalg.cholesky(covariance + 0.02 * np.eye(450)) @ rng.normal(size=450)
    y[times % 3 > 0] = np.nan
    found = design.likeliest_tracker(x, y)
    true = kf.KRLST(kernel=kf.Gaussian(0.7), noise=0.02, forgetting=0.98)
    assert (found.kernel.width, 1 - found.forgetting) == pytest.approx((0.7, 0.02), rel=0.5)
    assert design.tracker_cost(x, y, found) <= design.tracker_cost(x, y, true)
