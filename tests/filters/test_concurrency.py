"""Threads, signal handlers and Ctrl-C."""

import copy
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kafflow as kf
from kafflow.filters.batch import linear_algebra
from kafflow.filters.parts.session import Session
from tests.helpers import gaussian, make, system


@pytest.fixture(autouse=True)
def switch_threads_often():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def run_in_threads(*functions):
    with ThreadPoolExecutor(len(functions)) as executor:
        return [future.result() for future in [executor.submit(each) for each in functions]]


@pytest.mark.parametrize("name", ["qklms", "esn"])
def test_concurrent_predictions_equal_sequential_ones(name, rng):
    x, y = system(rng, 3000)
    model = make(name)
    model.run(x, y)

    def check(rows):
        expected = copy.copy(model).predict(rows)
        return lambda: all(np.array_equal(model.predict(rows), expected) for _ in range(30))

    assert all(run_in_threads(check(x[:5]), check(x[5:900]), check(x), check(-x)))


def test_updates_are_unaffected_by_other_threads_calls(rng):
    x, y = system(rng, 5000)
    model = make("qklms")
    actual, *_ = run_in_threads(
        lambda: list(map(model.update, x, y, strict=True)),
        lambda: [model.predict(x[:2000]) for _ in range(30)],
        lambda: [model.update(row, None) for row in x],
        lambda: [copy.copy(model).weights for _ in range(30)],
    )
    assert actual == make("qklms").run(x, y).tolist()


def test_no_concurrent_update_is_lost():
    # With equal samples, the result is independent of their order.
    model = kf.LMS(step_size=1e-4)
    reference = model.fresh()
    x = np.ones((2000, 2))
    run_in_threads(
        *[lambda: [model.update(row, 1.0) for row in x]] * 2,
        *[lambda: [model.run(rows, rows[:, 0]) for rows in np.split(x, 20)]] * 2,
    )
    reference.run(np.ones((8000, 2)), np.ones(8000))
    assert np.array_equal(model.weights, reference.weights)


def test_an_echo_canceller_processes_concurrent_frames_one_at_a_time(rng):
    far = rng.normal(size=1600) / 10
    canceller = kf.EchoCanceller()
    outputs = run_in_threads(
        *[lambda: [canceller.process(far, far / 2).tobytes() for _ in range(10)]] * 3
    )
    canceller.reset()
    expected = [canceller.process(far, far / 2).tobytes() for _ in range(30)]
    assert sorted(each for frames in outputs for each in frames) == sorted(expected)


def call_after_chunks(monkeypatch, handler):
    """Call `handler` where Python would run a signal handler: after each compiled call."""
    run_chunk = Session._run_chunk
    monkeypatch.setattr(Session, "_run_chunk", lambda *given: (run_chunk(*given), handler()))


def test_an_interrupted_run_can_be_resumed_from_the_reported_row(rng, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    x, y = system(rng, 3000)
    x[5] = np.nan
    model = make("qklms")
    with monkeypatch.context() as patch:
        call_after_chunks(patch, interrupt)
        with pytest.raises(KeyboardInterrupt) as caught:
            model.run(x, y)
    count = int(re.search(r"first (\d+) rows", caught.value.__notes__[0])[1])
    assert 0 < count < len(x)
    assert np.array_equal(model.run(x[count:], y[count:]), make("qklms").run(x, y)[count:])


def test_a_call_from_a_signal_handler_is_refused(rng, monkeypatch):
    x, y = system(rng, 3000)
    model = make("qklms")
    model.update(x[0], y[0])
    call_after_chunks(monkeypatch, lambda: model.update(x[0], y[0]))
    with pytest.raises(kf.BusyError, match="signal handler"):
        model.run(x, y)


def test_a_large_filter_gets_short_steps_in_a_graph_with_the_same_result(rng):
    x, y = system(rng, 600)
    model = make("krlst", budget=2000)
    blocks = {
        "x": kf.blocks.Inlet(width=2),
        "y": kf.blocks.Inlet(),
        "model": kf.blocks.KAF(input="x", target="y", filter=model),
        "out": kf.blocks.Outlet(input="model"),
    }
    graph = kf.Graph(blocks)
    assert graph["model"].runner.max_step_rows < 200
    assert np.array_equal(graph.process(x=x, y=y), model.run(x, y))


def test_blocked_linear_algebra_equals_lapack(rng):
    points = rng.normal(size=(linear_algebra.MAX_DIRECT_SIZE + 50, 2))
    gram = gaussian(points, points) + 0.01 * np.eye(len(points))
    values, vectors = linear_algebra.find_leading_eigenpairs(gram, 10)
    assert values[-10:] == pytest.approx(np.linalg.eigvalsh(gram)[-10:])
    assert gram @ vectors[:, -10:] == pytest.approx(vectors[:, -10:] * values[-10:], abs=1e-6)
    expected = np.linalg.solve(gram, points)
    assert linear_algebra.solve_positive_definite(gram, points) == pytest.approx(expected, abs=1e-8)
