"""What happens once a dictionary is full."""

import numpy as np
import pytest

import kafflow as kf
from tests.filters.problems import PROBLEMS
from tests.helpers import CLASSES, DICTIONARY_FILTERS, decibels, make, system

TRAINING_ROWS = 4096
TEST_ROWS = 200
CHUNK_ROWS = 16
MERGING_FILTERS = ["norma", "kapa", "kapsm", "constrained_kapsm"]


def measure_test_error(model, x, y):
    """Return the mean squared error on the last rows; for a classifier, that of its decisions."""
    predictions = model.predict(x[-TEST_ROWS:])
    if model.takes_labels():
        predictions = np.sign(predictions)
    return np.mean((predictions - y[-TEST_ROWS:]) ** 2)


def measure_errors(model, x, y):
    """Return the held-out error as the dictionary fills, soon after, and long after.

    Each is a mean over several models. Returns None if the dictionary fills late or never.
    """
    if model.takes_labels():
        y = np.sign(y)
    errors = []
    for start in range(0, TRAINING_ROWS // 4, CHUNK_ROWS):
        model.run(x[start : start + CHUNK_ROWS], y[start : start + CHUNK_ROWS])
        errors.append(measure_test_error(model, x, y))
        if model.size == model.budget:
            break
    else:
        return None
    full_rows = start + CHUNK_ROWS
    stops = np.geomspace(2 * full_rows, TRAINING_ROWS, 16).astype(int)
    later_errors = []
    for start, stop in zip([full_rows, *stops], stops, strict=False):
        model.run(x[start:stop], y[start:stop])
        later_errors.append(measure_test_error(model, x, y))
    return np.mean(errors[-3:]), np.mean(later_errors[:8]), np.mean(later_errors[8:])


@pytest.mark.parametrize("name", DICTIONARY_FILTERS)
def test_no_filter_gets_worse_as_its_default_budget_fills(name):
    rises_db = {}
    for problem, make_problem in PROBLEMS.items():
        errors = []
        for seed in range(4):
            x, y, width = make_problem(np.random.default_rng(seed), TRAINING_ROWS + TEST_ROWS)
            model = CLASSES[name](kernel=kf.Gaussian(width if seed % 2 else None))
            if (trial_errors := measure_errors(model, x, y)) is None:
                break
            errors.append(trial_errors)
        else:
            before, *after = np.mean(errors, axis=0)
            rises_db[problem] = round(10 * np.log10(max(after) / before), 2)
    assert rises_db
    assert max(rises_db.values()) < 1, rises_db


@pytest.mark.parametrize("name", MERGING_FILTERS)
@pytest.mark.parametrize("kernel", [kf.Gaussian(1.0), kf.Polynomial(degree=3)])
def test_merging_is_nearly_as_accurate_as_an_unlimited_dictionary(name, kernel, rng):
    x, y = system(rng, 1500)
    settings = {"kernel": kernel}
    if name == "norma" and not kernel.radial:
        settings["step_size"] = 0.01
    limited, unlimited = (make(name, budget=each, **settings).run(x, y) for each in (100, 1500))
    # A polynomial's errors are heavy-tailed, so the medians are compared.
    assert np.median(abs(y - limited)[-500:]) < 2 * np.median(abs(y - unlimited)[-500:])


@pytest.mark.parametrize("name", MERGING_FILTERS)
def test_a_warm_start_may_fill_the_dictionary(name, rng):
    x, y = system(rng, 2000)
    fit = kf.KernelRidge(kernel=kf.Gaussian(1.0), budget=40).fit(x, y)
    models = make(name, budget=40), make(name, budget=40, eviction="oldest")
    for model in models:
        model.warm_start(fit.centers, fit.weights)
    merging_db, window_db = (decibels((y - model.run(x, y))[-500:]) for model in models)
    assert merging_db < window_db


@pytest.mark.parametrize("name", ["norma", "kapa", "kapsm"])
def test_a_budget_of_two_learns_a_constant(name):
    settings = {} if name == "norma" else {"memory": 1}
    predictions = make(name, budget=2, **settings).run(np.zeros((300, 2)), np.ones(300))
    assert predictions[-1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_kapa_is_stable_with_a_large_step_and_a_small_ridge(problem, rng):
    x, y, width = PROBLEMS[problem](rng, 3000)
    model = kf.KAPA(kernel=kf.Gaussian(width), budget=64, step_size=0.8, regularization=1e-3)
    assert decibels((y - model.run(x, y))[-1000:]) < decibels(y) + 3


@pytest.mark.parametrize("name", MERGING_FILTERS)
def test_merging_stays_accurate_over_a_long_run(name, rng):
    x, y, width = PROBLEMS["1 input"](rng, 200_000)
    errors = y - CLASSES[name](kernel=kf.Gaussian(width)).run(x, y)
    assert decibels(errors[-50_000:]) < decibels(errors[1000:5000]) + 1


@pytest.mark.parametrize("kernel", [kf.Gaussian(1.0), kf.Polynomial()])
def test_merging_keeps_the_constraints_and_the_norm(kernel, rng):
    model = kf.ConstrainedKAPSM(kernel=kernel, budget=20, points=[[0, 0]], values=[0.1], radius=0.3)
    norms = []
    for row, target in zip(*system(rng, 300), strict=True):
        model.update(row, target)
        norms.append(np.sqrt(model.weights @ kernel.gram(model.centers) @ model.weights))
    assert max(norms[100:]) == pytest.approx(0.3, abs=1e-9)
    assert model.predict([[0, 0]]) == pytest.approx(0.1)
