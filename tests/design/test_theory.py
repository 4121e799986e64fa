from collections import Counter
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import qmc

import kafflow as kf
from kafflow.design import KLMSTheory
from kafflow.design.moments import FixedDictionary, RandomDictionary
from tests.helpers import gaussian

COVARIANCE = np.array([[0.25, 0.125], [0.125, 0.25]])
CENTERS = np.array([[0, 0], [0.6, 0.6], [-0.6, -0.6], [0.5, -0.3], [-0.5, 0.3]])


def theory(centers, width=0.5, covariance=COVARIANCE):
    normal = qmc.MultivariateNormalQMC(np.zeros(3), seed=0).random(1 << 14)
    x = normal[:, :2] @ np.linalg.cholesky(COVARIANCE).T
    y = np.cos(2 * x[:, 0]) + x[:, 1] / 2 + 0.1 * normal[:, 2]
    return KLMSTheory(x, y, width=width, centers=centers, covariance=covariance)


@pytest.mark.parametrize(
    ("centers", "bounds", "errors"),
    [(5, (2.579758, 1.242836), (0.221, 0.234)), (CENTERS, (2.673404, 1.605045), (0.116, 0.123))],
)
def test_the_bounds_and_errors_are_the_known_ones(centers, bounds, errors):
    model = theory(centers)
    assert (model.mean_bound, model.mean_square_bound) == pytest.approx(bounds, abs=1e-6)
    assert (model.least_error, model.steady_state(0.1)) == pytest.approx(errors, abs=0.002)


@pytest.mark.parametrize("centers", [1, 5, 100, CENTERS])
def test_the_curve_ends_in_the_steady_state_or_diverges_beyond_the_bound(centers):
    model = theory(centers)
    bound = model.mean_square_bound
    assert model.learning_curve(bound / 2, 9000)[-1] == pytest.approx(model.steady_state(bound / 2))
    assert model.learning_curve(1.05 * bound, 9000)[-1] > 1e3
    assert model.steady_state(1.05 * bound) == np.inf


def test_the_moments_of_fixed_centres_are_the_integrals():
    nodes, weights = np.polynomial.hermite_e.hermegauss(100)
    x = np.array(list(product(nodes, nodes))) @ np.linalg.cholesky(COVARIANCE).T
    k, mass = gaussian(x, CENTERS, 0.5), np.outer(weights, weights).ravel() / (2 * np.pi)
    expected = np.einsum("n,ni,nj,nl,nm->ijlm", mass, k, k, k, k)
    assert FixedDictionary(CENTERS, COVARIANCE, 0.5).moments(4) == pytest.approx(expected, rel=1e-5)


@given(st.integers(1, 5), st.floats(0.2, 3), st.floats(-1, 1))
def test_two_numbers_stand_for_the_whole_covariance_of_random_centres(size, width, off_diagonal):
    dictionary = RandomDictionary(size, COVARIANCE, width)
    indices = product(range(size), repeat=4)
    fourth = np.reshape([dictionary.moment(*Counter(i).values()) for i in indices], (size,) * 4)
    matrix = np.where(np.eye(size), 1.0, off_diagonal)
    ours, operators = dictionary.coordinates(matrix), dictionary.operators()
    assert operators.growth @ ours == pytest.approx(np.tensordot(fourth, matrix)[0, :2])
    assert operators.decay @ ours == pytest.approx(2 * (dictionary.correlation @ matrix)[0, :2])
    assert operators.excess @ ours == pytest.approx(np.trace(dictionary.correlation @ matrix))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: theory(0), "centers must be from 1"),
        (lambda: theory([[0, 0], [0, 0]]), "too alike"),
        (lambda: theory([[0, 0, 0]]), "must have 2 columns"),
        (lambda: theory(5, width=0), "width must be"),
        (lambda: theory(5, covariance=-COVARIANCE), "negative eigenvalue"),
        (lambda: theory(5).steady_state(-1), "step_size must be"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(kf.UsageError, match=message):
        mistake()
