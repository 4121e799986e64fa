"""Samples that share a pass must give what they give alone, and what the textbook gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import make, python

pytestmark = pytest.mark.filterwarnings("ignore::kafflow.errors.WidthWarning")


def revisits(seed, inputs, places, samples=400):
    """Inputs that mostly return to a few places, with some new ones and some gaps between."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(places, inputs))[rng.integers(places, size=samples)]
    x += np.where(rng.random((samples, 1)) < 0.05, 1, 1e-3) * rng.normal(size=x.shape)
    y = np.sin(x.sum(axis=1))
    x[rng.integers(samples, size=3), 0] = y[rng.integers(samples, size=3)] = np.nan
    return x, y


def one_at_a_time(model, x, y):
    return np.array([model.update(row, target) for row, target in zip(x, y, strict=True)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@given(seed=st.integers(0, 99), inputs=st.integers(1, 20), budget=st.integers(1, 70))
def test_four_samples_a_pass_equal_one(dtype, seed, inputs, budget):
    x, y = revisits(seed, inputs, places=30)
    x[150:170] += 500
    together, alone = (make("qklms", dtype=dtype, budget=budget) for _ in range(2))
    assert np.array_equal(together.run(x, y), one_at_a_time(alone, x, y), equal_nan=True)
    singly = [alone.update(row, None) for row in x[:50]]
    assert np.array_equal(together.predict(x[:50]), singly, equal_nan=True)


WITH_512_BITS = """
import numpy as np
import kafflow.native.vectors as vectors
vectors.NARROW, vectors.DOUBLE, vectors.FOURFOLD = 512, 1024, 2048
vectors.FEATURES = ""
import kafflow as kf
x, y = np.load("x.npy"), np.load("y.npy")
together, alone = (kf.QKLMS(kernel=kf.Gaussian(1.0), budget=1024, dtype="float32") for _ in "ab")
np.save("out.npy", [together.run(x, y), [alone.update(*sample) for sample in zip(x, y)]])
"""


def test_the_widths_of_avx512_give_the_same(folder, monkeypatch):
    """LLVM splits the wider vectors, so this runs on any processor."""
    x, y = revisits(0, inputs=19, places=70, samples=2000)
    np.save("x.npy", 0.3 * x)
    np.save("y.npy", y)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder / "cache"))
    python(WITH_512_BITS)
    together, alone = np.load("out.npy")
    assert np.array_equal(together, alone, equal_nan=True)
    assert together == pytest.approx(
        make("qklms", budget=1024).run(0.3 * x, y), abs=1e-4, nan_ok=True
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"name": "krls"},
        {"name": "krlst", "settle_after": 50, "forgetting": 0.8},
        {"name": "hybrid", "settle_after": 50, "drift": 1e-3, "kernel_inputs": [0]},
    ],
    ids=lambda settings: settings["name"],
)
@given(seed=st.integers(0, 99), inputs=st.integers(1, 9), budget=st.integers(1, 30))
def test_two_samples_a_solve_equal_one(settings, seed, inputs, budget):
    x, y = revisits(seed, inputs, places=20)
    together, alone = (make(budget=budget, **settings) for _ in range(2))
    assert np.array_equal(together.run(x, y), one_at_a_time(alone, x, y), equal_nan=True)


def textbook_qklms(x, y, radius):
    centers, weights, predictions = x[:0], np.zeros(0), []
    for row, target in zip(x, y, strict=True):
        squares = np.square(centers - row).sum(axis=1)
        predictions.append(weights @ np.exp(-squares / 2))
        if not len(centers) or squares.min() > radius**2:
            centers, weights, squares = np.r_[centers, [row]], np.r_[weights, 0], np.r_[squares, 0]
        weights[squares.argmin()] += 0.5 * (target - predictions[-1])
    return predictions, centers


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-4), ("float64", 1e-11)])
@pytest.mark.parametrize("radius", [0, 0.3])
@pytest.mark.parametrize("first", [0, 20, 33, 70, 1e4, 1e12])
def test_it_is_the_textbook_however_far_the_data_move_from_the_first_input(
    dtype, tolerance, radius, first, rng
):
    x = rng.normal(size=(40, 3)).astype(np.float32)[rng.integers(40, size=500)].astype(float)
    x[0, 0] = np.float32(first)
    expected, centers = textbook_qklms(x, x[:, 1], radius)
    model = make("qklms", dtype=dtype, quantization=radius, budget=100)
    assert model.run(x, x[:, 1]) == pytest.approx(expected, abs=tolerance)
    assert np.array_equal(model.centers, centers)
