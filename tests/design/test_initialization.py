from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from kafflow.design import SlidingFit, SparsePrior
from kafflow.design.metropolis import metropolis
from kafflow.design.posterior import Parameters, Posterior
from tests.helpers import decibels, gaussian

CENTERS, WEIGHTS = np.array([[-1.5], [1.0]]), np.array([1.0, -2.0])


@pytest.fixture
def bumps(rng):
    x = np.linspace(-2, 2, 300)[:, np.newaxis]
    return x, gaussian(x, CENTERS, 0.6) @ WEIGHTS + 0.05 * rng.normal(size=300)


@given(st.integers(0, 1000), st.integers(1, 4), st.integers(1, 3))
def test_the_energy_is_the_formula_and_the_gradient_is_its_slope(seed, size, inputs):
    rng = np.random.default_rng(seed)
    x, y = rng.normal(size=(20, inputs)), rng.normal(size=20)
    a, c = rng.normal(size=size), rng.normal(size=(size, inputs))
    energy, at = Posterior(x, y, 3, 0.5).energy, Parameters(a, c, np.log(0.8), np.log(2)).packed()
    misfit = np.sum((y - gaussian(x, c, 0.8) @ a) ** 2) / 8 + 20 * np.log(2)
    assert energy(at)[0] == pytest.approx(
        misfit + a @ a / 18 + 2 * (gaussian(c, c, 0.8) ** 2).sum()
    )
    slopes = [(energy(at + d)[0] - energy(at - d)[0]) / 2e-6 for d in 1e-6 * np.eye(len(at))]
    assert energy(at)[1] == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize(("unit", "height"), [(1, 1), (1e4, 1e-3)])
def test_the_fit_finds_the_model_that_made_the_data_in_any_units(bumps, unit, height):
    fit = SparsePrior(size=2).fit(unit * bumps[0], height * bumps[1])
    assert fit.centers / unit == pytest.approx(CENTERS, abs=0.03)
    assert fit.weights / height == pytest.approx(WEIGHTS, abs=0.03)
    assert (fit.kernel.width / unit, fit.noise / height) == pytest.approx((0.6, 0.05), rel=0.1)


@pytest.mark.parametrize("name", ["KLMS", "KNLMS", "SWKRLS"])
def test_a_filter_starts_where_the_fit_ends(name, bumps):
    fit = SparsePrior(size=2).fit(*bumps)
    model = fit.start(getattr(kf, name)(budget=7))
    assert (model.budget, model.size) == (7, 2)
    assert model.predict(bumps[0]) == pytest.approx(fit.predict(bumps[0]), abs=1e-5)


def test_the_chain_samples_a_long_thin_gaussian(rng):
    covariance = np.array([[1e-2, 0.99e-4], [0.99e-4, 1e-6]])
    precision = np.linalg.inv(covariance)
    chain = metropolis(lambda v: (v @ precision @ v / 2, precision @ v), np.zeros(2), 500, rng)
    assert np.cov(list(islice(chain, 20_000)), rowvar=False) == pytest.approx(covariance, rel=0.1)


def test_the_draws_spread_as_the_noise_dictates(bumps):
    draws = SparsePrior(size=2, burn_in=500, thinning=20).sample(*bumps, draws=200)
    # The deviation of a deviation that is estimated from N samples is 1 / √(2N) of it.
    assert np.std([np.log(each.noise) for each in draws]) == pytest.approx(600**-0.5, rel=0.25)
    widths = [each.kernel.width for each in draws]
    assert abs(np.mean(widths) - 0.6) < 3 * np.std(widths) < 0.03


def test_the_sliding_fit_follows_a_moving_bump_without_looking_ahead(rng):
    x = rng.uniform(-2, 2, 600)
    y = np.exp(-2 * (x - np.linspace(-0.5, 0.5, 600)) ** 2)
    x[300] = y[310] = np.nan
    prior = SparsePrior(size=2, iterations=50)
    whole = SlidingFit(prior, window=60, every=20).run(x, y)
    frozen = prior.fit(x[:60], y[:60]).predict(x[400:])
    assert decibels(whole[400:] - y[400:]) < decibels(frozen - y[400:]) - 15
    other, y[450:] = SlidingFit(prior, window=60, every=20), 9
    pieces = np.r_[other.run(x[:33], y[:33]), other.run(x[33:], y[33:])]
    assert np.array_equal(pieces[:451], whole[:451], equal_nan=True)
    assert np.flatnonzero(np.isnan(whole)).tolist() == [300]


def test_mistakes_are_named(bumps):
    with pytest.raises(kf.UsageError, match="10 centres need more rows"):
        SparsePrior().fit([1, 2], [1, 2])
    with pytest.raises(kf.UsageError, match="window must be an integer of at least 11"):
        SlidingFit(SparsePrior(), window=5)
    with pytest.raises(kf.UsageError, match="LMS has no centres"):
        SparsePrior(size=2).fit(*bumps).start(kf.LMS())
