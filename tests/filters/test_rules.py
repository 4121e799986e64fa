"""Losses and admission rules."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from kafflow import catalog
from kafflow.filters.losses.base import Cost
from kafflow.native.calls import link_entries
from tests.helpers import decibels, gaussian, make, system

KERNEL = kf.Gaussian(0.6)


@pytest.fixture(scope="module")
def series(data):
    table = np.loadtxt(data / "traces/input.csv", delimiter=",", skiprows=1)
    return table[:, :-1], table[:, -1]


@pytest.mark.parametrize("name", catalog.names("kafflow.filters.losses"))
@given(target=st.floats(-3, 3), prediction=st.floats(-3, 3))
def test_a_slope_is_that_of_its_loss(name, target, prediction):
    cost = Cost(catalog.find("kafflow.filters.losses", name)())
    link_entries(cost)
    (below, _), (loss, slope), (above, _) = (
        cost.measure(target, prediction + step) for step in (-1e-6, 0, 1e-6)
    )
    sides = (below - loss) / 1e-6, (loss - above) / 1e-6
    assert loss >= 0
    assert min(sides) - 1e-5 <= slope <= max(sides) + 1e-5


@pytest.mark.parametrize(
    ("build", "centers", "error"),
    [
        (lambda **both: kf.KLMS(admission=kf.Novelty(0.2, error=0.05), **both), 127, -23.847),
        (lambda **both: kf.KLMS(admission=kf.Surprise(-1), **both), 148, -23.724),
        (lambda **both: kf.FBKRLS(admission=kf.Surprise(-1.5), **both), 66, -32.618),
        (lambda **both: kf.QKRLS(quantization=0.2, **both), 172, -30.626),
    ],
    ids=["novelty KLMS", "surprise KLMS", "surprise KRLS", "QKRLS"],
)
def test_sparse_filters_reach_their_figures(build, centers, error, series):
    model = build(kernel=KERNEL, budget=600)
    assert decibels((model.run(*series) - series[1])[300:]) == pytest.approx(error, abs=1e-3)
    assert model.size == centers


@pytest.mark.parametrize(
    ("name", "width", "error"),
    [("kmc", 1, -26.304), ("kmc", 1e9, -3.727), ("krmc", 0.5, -40.047), ("krmc", 1e9, -6.824)],
)
def test_correntropy_reaches_its_figures_among_outliers(name, width, error, series):
    x, y = series
    spoilt = y.copy()
    spoilt[19::20] += 5 * (-1) ** np.arange(30)
    model = make(name, kernel=KERNEL, budget=600, loss=kf.Correntropy(width))
    assert decibels((model.run(x, spoilt) - y)[300:]) == pytest.approx(error, abs=1e-3)


@pytest.mark.parametrize("name", ["qkmc", "norma", "kapa", "swkrls"])
@pytest.mark.parametrize("loss", [kf.Correntropy(1), kf.Huber(0.3)], ids=["correntropy", "huber"])
def test_a_robust_loss_outlasts_outliers(name, loss, rng):
    x, y = system(rng, 3000)
    spoilt = y + 50 * (rng.random(3000) < 0.03)
    plain, robust = (make(name, loss=each).run(x, spoilt) - y for each in ("squared", loss))
    assert decibels(robust[1000:]) < min(decibels(plain[1000:]) - 15, decibels(y) - 5)


def test_krmc_is_weighted_ridge_regression(rng):
    x, y = system(rng, 100)
    y[::10] += 1.5
    model = make("krmc", budget=100, loss=kf.Correntropy(0.5))
    shares = np.exp(-2 * (y - model.run(x, y)) ** 2)
    shares[0] = 1
    expected = np.linalg.solve(gaussian(x, x) + np.diag(0.01 / shares), y)
    assert model.weights == pytest.approx(expected, abs=1e-8)


def test_surprise_krls_is_ridge_regression_on_what_it_admits(rng):
    x, y = system(rng, 300)
    y[100] = 30
    model = make("fbkrls", budget=300, admission=kf.Surprise(-1.5))
    model.run(x, y)
    kept = np.isin(x[:, 0], model.centers[:, 0])
    expected = np.linalg.solve(gaussian(x[kept], x[kept]) + 0.01 * np.eye(model.size), y[kept])
    assert model.size < 60
    assert not kept[100]
    assert model.weights == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("name", ["klms", "qklms", "kapa", "swkrls"])
def test_a_rejected_sample_changes_nothing(name, rng):
    x, y = system(rng, 200)
    model = make(name, budget=200, admission=kf.Novelty(0.3, error=0.05))
    model.run(x, y)
    kept, twin = np.isin(x[:, 0], model.centers[:, 0]), make(name, budget=200)
    twin.run(x[kept], y[kept])
    assert 5 < kept.sum() < 100
    assert model.weights == pytest.approx(twin.weights, abs=1e-12)


@pytest.mark.parametrize("name", ["norma", "klms"])
def test_forgiven_errors_add_no_centres(name):
    model = make(name, loss=kf.EpsilonInsensitive(0.1), step_size=0.25)
    model.run(np.zeros(50), np.full(50, 0.45))
    assert model.size == 2


@pytest.mark.parametrize("name", ["norma", "kapsm", "swgkapa"])
@pytest.mark.parametrize("kernel", [kf.Gaussian(0.7), kf.Gaussian()], ids=["given", "found"])
@pytest.mark.parametrize("radius", [1.2, 2.2], ids=["balanced", "one in eleven"])
def test_the_hinge_loss_separates_a_disc_from_its_surroundings(name, kernel, radius, rng):
    x = rng.normal(size=(4000, 2))
    labels = np.where(np.linalg.norm(x, axis=1) < radius, 1, -1)
    decisions = np.sign(make(name, kernel=kernel, loss="hinge", budget=500).run(x, labels))
    wrong, rarer = (decisions != labels)[2000:], (labels == -np.sign(labels.sum()))[2000:]
    assert wrong.mean() < min(0.1, 0.7 * rarer.mean())
    assert wrong[rarer].mean() < 0.4


def test_a_projection_gives_the_latest_sample_its_margin_and_no_more(rng):
    model = make("swgkapa", memory=1, loss=kf.Hinge(0.5))
    for row, label in zip(rng.normal(size=(100, 2)), rng.choice([-1, 1], 100), strict=True):
        before = label * model.update(row, label)
        assert label * model.predict([row])[0] == pytest.approx(max(before, 0.5))


def test_a_label_is_no_outlier_however_sure_the_filter_was(rng):
    x = np.sign(rng.normal(size=3000))
    model = kf.NORMA(loss=kf.Hinge(), regularization=0, step_size=0.25)
    model.run(x, x)
    before = model.predict([1.0])[0]
    model.update([1.0], -1.0)
    assert model.predict([1.0])[0] == pytest.approx(before - 0.25)


def test_krls_learns_even_if_no_input_reaches_its_threshold(rng):
    x = 1e-3 * rng.normal(size=50)
    model = kf.KRLS(kernel=kf.Linear())
    model.run(x, 2 * x)
    assert model.predict([1.0]) == pytest.approx([2])
