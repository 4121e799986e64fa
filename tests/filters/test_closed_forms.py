"""Filters against the batch solutions and plain recursions that they must equal."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from examples import beamforming
from tests.helpers import decibels, gaussian, make, system


def ridge(x, y, regularization=0.01):
    return np.linalg.solve(gaussian(x, x) + regularization * np.eye(len(x)), y)


@given(seed=st.integers(0, 99), budget=st.integers(1, 35), inputs=st.integers(1, 5))
def test_a_sliding_window_is_ridge_regression_on_it(seed, budget, inputs):
    x, y = system(np.random.default_rng(seed), 120, inputs)
    model = make("swkrls", budget=budget)
    model.run(x, y)
    assert model.weights == pytest.approx(ridge(x[-budget:], y[-budget:]), abs=1e-8)


@pytest.mark.parametrize(("asked", "used"), [(1e-8, 1e-8), (1e-20, 1e-10)])
def test_a_sliding_window_does_not_drift_however_ill_conditioned(asked, used, rng):
    x, y = system(rng, 10_000)
    model = make("swkrls", kernel=kf.Gaussian(10), regularization=asked, budget=60)
    model.run(x, y)
    gram = gaussian(x[-60:], x[-60:], 10)
    expected = gram @ np.linalg.solve(gram + used * np.eye(60), y[-60:])
    assert model.predict(x[-60:]) == pytest.approx(expected, abs=1e-4)


def test_kapa_4_with_a_whole_step_is_a_sliding_window(rng):
    x, y = system(rng, 100)
    window = make("swkrls", budget=8, regularization=0.1).run(x, y)
    assert make("kapa", variant=4, step_size=1, memory=8, budget=100).run(x, y) == pytest.approx(
        window
    )


def test_kapa_1_with_no_memory_is_klms_and_kapa_3_is_norma(rng):
    x, y = system(rng, 100)
    both = {"step_size": 0.4, "budget": 100}
    first, third = (make("kapa", variant=each, memory=1, **both).run(x, y) for each in (1, 3))
    assert first == pytest.approx(make("klms", **both).run(x, y), abs=1e-12)
    assert third == pytest.approx(make("norma", regularization=0.1, **both).run(x, y), abs=1e-12)


def test_norma_takes_the_error_before_it_shrinks(rng):
    x, y = system(rng, 60)
    model, weights = make("norma", regularization=0.2, step_decay=0.5), np.zeros(0)
    model.run(x, y)
    for n in range(60):
        step, error = 0.5 / np.sqrt(n + 1), y[n] - gaussian(x[[n]], x[:n]) @ weights
        weights = np.r_[(1 - 0.2 * step) * weights, step * error]
    assert model.weights == pytest.approx(weights, abs=1e-12)


@pytest.mark.parametrize("samples", [300, 30_000])
def test_qkrls_is_ridge_regression_on_the_quantised_inputs(samples, rng):
    x, y = system(rng, samples)
    model = make("qkrls", quantization=0.5, budget=200)
    model.run(x, y)
    centers = model.centers
    arrivals = np.flatnonzero(np.isin(x[:, 0], centers[:, 0]))
    distances = np.linalg.norm(x[:, None] - centers, axis=2)
    nearest = np.where(arrivals <= np.arange(samples)[:, None], distances, np.inf).argmin(axis=1)
    counts, gram = np.bincount(nearest), gaussian(centers, centers)
    weights = np.linalg.solve(gram + np.diag(0.01 / counts), np.bincount(nearest, y) / counts)
    assert model.predict(x[:300]) == pytest.approx(gaussian(x[:300], centers) @ weights, abs=1e-8)


def test_extended_krls_without_dynamics_is_a_sliding_window(rng):
    x, y = system(rng, 100)
    found = make("exkrls", state_decay=1, drift=0).run(x, y)
    assert found == pytest.approx(make("swkrls").run(x, y), abs=1e-9)


def test_fbkrls_drops_the_sample_that_the_others_predict_best(rng):
    x, y = system(rng, 21)
    model = make("fbkrls", budget=20, eviction="least_error")
    model.run(x, y)
    others = [np.delete(np.arange(21), n) for n in range(21)]
    misses = [abs(y[n] - gaussian(x[[n]], x[k]) @ ridge(x[k], y[k])) for n, k in enumerate(others)]
    assert np.array_equal(model.centers, x[others[np.argmin(misses)]])


def test_fbkrls_tracks_by_moving_its_stored_targets(rng):
    x, y = system(rng, 20)
    model, stored = make("fbkrls", tracking=0.3), y.copy()
    model.run(x, y)
    for n in range(20):
        stored[:n] += 0.3 * gaussian(x[:n], x[[n]])[:, 0] * (y[n] - stored[:n])
    assert model.weights == pytest.approx(ridge(x, stored), abs=1e-9)


def test_kalman_follows_the_textbook_with_an_unsymmetric_transition(rng):
    x, y = system(rng, 50, inputs=3)
    transition, drift = 0.9 * np.eye(3) + 0.1 * np.eye(3, k=1), np.diag([0.1, 0.2, 0.3])
    found = kf.Kalman(transition=transition, drift=drift).run(x, y, return_variance=True)
    weights, covariance, expected = np.zeros(3), np.eye(3), []
    for row, target in zip(x, y, strict=True):
        covariance = transition @ covariance @ transition.T + drift
        expected.append((weights @ row, row @ covariance @ row + 0.01))
        weights, gain = transition @ weights, covariance @ row / expected[-1][1]
        weights += gain * (target - weights @ row)
        covariance -= np.outer(gain, row @ covariance)
    assert np.transpose(found) == pytest.approx(np.array(expected), abs=1e-10)


def test_probabilistic_lms_is_kalman_on_one_input(rng):
    x, y = system(rng, 50, inputs=1)
    found, expected = (
        each(drift=0.01).run(x, y, return_variance=True)
        for each in (kf.ProbabilisticLMS, kf.Kalman)
    )
    assert np.array(found) == pytest.approx(np.array(expected), abs=1e-12)


def test_random_features_approach_the_kernel(rng):
    model, points = make("rffklms", budget=20_000, step_size=1), rng.normal(size=(50, 3))
    model.update(np.ones(3), 1)
    assert model.predict(points) == pytest.approx(gaussian(points, np.ones((1, 3)))[:, 0], abs=0.03)


@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_an_elm_is_ridge_regression_on_its_units(activation, rng):
    x, y = system(rng, 300)
    model, draws = kf.ELM(activation=activation, units=20, input_scale=1), np.random.default_rng(0)
    model.run(x, y)
    sums = x @ draws.uniform(-1, 1, (20, 2)).T + draws.uniform(-1, 1, 20)
    units = np.tanh(sums) if activation == "tanh" else 1 / (1 + np.exp(-sums))
    expected = np.linalg.solve(units.T @ units + 1e-3 * np.eye(20), units.T @ y)
    assert model.weights == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("read_out", ["rls", "nlms"])
def test_an_echo_state_network_recalls_what_an_elm_cannot(read_out, rng):
    x = rng.uniform(-1, 1, 6000)
    y = np.roll(x, 3)
    network, machine = (each(input_scale=0.5, read_out=read_out) for each in (kf.ESN, kf.ELM))
    errors = [decibels((model.run(x, y) - y)[4000:]) for model in (network, machine)]
    assert errors[0] < errors[1] - 12


def test_an_echo_state_network_forgets_where_it_started(rng):
    x, model = rng.normal(size=600), kf.ESN(input_scale=1)
    model.run(x, np.roll(x, 1))
    first = model.predict(x)
    model.run(-x, None)
    assert abs(model.predict(x) - first)[0] > 0.01
    assert model.predict(x)[300:] == pytest.approx(first[300:], abs=1e-9)


def test_the_recurrent_filter_with_its_state_ignored_is_klms(rng):
    x, y = system(rng, 100)
    both = {"step_size": 0.5, "budget": 101}
    model = make("kaarma", depth=1, quantization=0, initial_weight=0, state_scale=1e9, **both)
    assert model.run(x, y) == pytest.approx(make("klms", **both).run(x, y), abs=1e-12)


def test_the_recurrent_filter_carries_the_true_gradient_back(rng):
    x, y = system(rng, 30)
    model = make("kaarma", depth=3, quantization=0, state_scale=1, budget=99)
    centers, weights = np.zeros((1, 4)), np.random.default_rng(0).normal(0, 0.1, (1, 2))
    state, history = np.zeros(2), []
    for row, target in zip(x, y, strict=True):
        point = np.r_[state, row][None]
        nudged = (
            gaussian(point + step * np.eye(2, 4), centers) @ weights for step in (1e-6, -1e-6)
        )
        history.append((point, np.subtract(*nudged) / 2e-6))
        state = (gaussian(point, centers) @ weights)[0]
        assert model.update(row, target) == pytest.approx(state[1], abs=1e-8)
        gradient = np.array([0, target - state[1]])
        for point, jacobian in history[:-4:-1]:
            centers, weights = np.r_[centers, point], np.r_[weights, [0.3 * gradient]]
            gradient = jacobian @ gradient


@pytest.mark.parametrize("depth", [1, 4])
def test_the_recurrent_filter_learns_a_hidden_recursion(depth, rng):
    x, y = rng.uniform(-1, 1, 5000), np.zeros(5000)
    for t in range(5000):
        y[t] = 0.8 * y[t - 1] / (1 + y[t - 1] ** 2) + 0.5 * x[t] ** 3
    both = {"kernel": kf.Gaussian(0.5), "step_size": 0.1, "budget": 1000}
    models = kf.KAARMA(depth=depth, state_scale=1.4, **both), kf.QKLMS(**both)
    recurrent, plain = (decibels((model.run(x, y) - y)[4000:]) for model in models)
    assert recurrent < -29 < -18 < plain


@pytest.mark.parametrize("radius", [1.5, 100])
@pytest.mark.parametrize("budget", [12, 80])
def test_constrained_apsm_takes_the_projections_that_define_it(radius, budget, rng):
    x, y = system(rng, 70)
    points, values = np.array([[0.0, 0.0], [1.0, 1.0]]), np.array([1.0, 0.0])
    settings = {"radius": radius, "budget": budget, "memory": 4, "max_extrapolation": None}
    model = make("constrained_kapsm", points=points, values=values, eviction="oldest", **settings)
    model.run(x, y)
    everything = np.r_[points, x]
    gram, least = gaussian(everything, everything), np.zeros(72)
    least[:2] = np.linalg.solve(gram[:2, :2], values)
    weights = least.copy()
    for n in range(2, 72):
        recent = np.arange(max(n - 3, 2), n + 1)
        errors = y[recent - 2] - gram[recent] @ weights
        steps = np.sign(errors) * np.maximum(abs(errors) - 0.05, 0)
        if steps.any():
            weights[recent] += steps * (steps @ steps) / (steps @ gram[recent][:, recent] @ steps)
        weights[2 : max(n - budget + 3, 2)] = 0
        weights[:2] += np.linalg.solve(gram[:2, :2], values - gram[:2] @ weights)
        square, floor = weights @ gram @ weights, least @ gram @ least
        weights = least + (weights - least) * min(
            np.sqrt((radius**2 - floor) / (square - floor)), 1
        )
    assert model.predict(everything) == pytest.approx(gram @ weights, abs=1e-9)


def test_the_ball_holds_through_a_long_run_with_a_polynomial_kernel(rng):
    model = make("kapsm", kernel=kf.Polynomial(), radius=0.3, budget=30)
    model.run(*system(rng, 50_000))
    gram = (model.centers @ model.centers.T + 1) ** 2
    assert 0.25**2 < model.weights @ gram @ model.weights < 0.3**2 + 1e-12


@pytest.mark.parametrize("radius", [3, 10])
def test_the_beamformer_keeps_its_constraints_after_every_step(radius, rng):
    model, (received, symbols) = beamforming.beamformer(radius), beamforming.snapshots(rng, 200)
    for row, target in zip(beamforming.real_inputs(received), symbols.view(float), strict=True):
        model.update(row, target)
        assert model.predict(model.points) == pytest.approx([1, 0], abs=1e-12)
    norm = np.sqrt(model.weights @ gaussian(model.centers, model.centers, 2) @ model.weights)
    assert norm == pytest.approx(3) if radius == 3 else 3 < norm <= 10 + 1e-9


def test_the_beamformer_beats_the_linear_one_by_far():
    kernel, linear = beamforming.errors_db()
    assert kernel < -19
    assert linear == pytest.approx(-4.4, abs=0.7)
