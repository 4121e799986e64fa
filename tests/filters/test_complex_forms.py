"""Complex KLMS, widely linear filters and Volterra, against their definitions."""

import numpy as np
import pytest

import kafflow as kf
from tests.helpers import decibels, make, taps


@pytest.fixture
def channel(rng):
    """The nonlinear channel that Bouboulis and Theodoridis equalize, at 16 dB."""
    sent = 0.7 / 2**0.5 * rng.normal(size=4000).view(complex)
    t = np.convolve(sent, [-0.9 + 0.8j, 0.6 - 0.7j])[:2000]
    heard = t + (0.1 + 0.15j) * t**2 + (0.06 + 0.05j) * t**3
    heard += heard.std() * 10**-0.8 / 2**0.5 * rng.normal(size=4000).view(complex)
    return taps(heard, 5)[2:], sent[:-2]


def holomorphic(**settings):
    return kf.KLMS(
        kernel=kf.Gaussian(5 / 2**0.5), step_size=0.25, complex_form="complex_gaussian", **settings
    )


def test_the_complexified_form_is_two_real_filters(channel):
    x, y = (each[:200] for each in channel)
    parts = [
        kf.KLMS(kernel=kf.Gaussian(3)).run(np.c_[x.real, x.imag], part) for part in (y.real, y.imag)
    ]
    assert kf.KLMS(kernel=kf.Gaussian(3)).run(x, y) == pytest.approx(parts[0] + 1j * parts[1])


def test_the_complex_gaussian_form_follows_its_definition(channel):
    x, y = (each[:200] for each in channel)
    weights, expected = np.zeros(200, complex), np.zeros(200, complex)
    for n in range(200):
        row = np.exp(-np.sum((x[n] - x.conj()) ** 2, axis=1) / 25)
        expected[n] = row @ weights
        weights[n] = 0.25 * (y[n] - expected[n]) / row[n]
    model = holomorphic()
    assert model.run(x, y) == pytest.approx(expected)
    assert model.weights == pytest.approx(weights)


@pytest.mark.parametrize("budget", [100, 2000])
def test_the_complex_gaussian_form_equalizes_within_any_budget(channel, budget, folder):
    x, y = channel
    model = holomorphic(budget=budget)
    model.run(x[:1500], y[:1500])
    model.save("model.kf")
    predictions = model.run(x[1500:], y[1500:])
    assert decibels(predictions - y[1500:]) < -7
    assert np.array_equal(kf.load("model.kf").run(x[1500:], y[1500:]), predictions)


@pytest.mark.parametrize("kernel", [kf.Gaussian(), kf.Laplacian(1)])
def test_the_complex_gaussian_form_needs_its_kernel(kernel):
    with pytest.raises(kf.UsageError, match="needs a Gaussian kernel with a width"):
        kf.KLMS(kernel=kernel, complex_form="complex_gaussian")


@pytest.mark.parametrize("name", ["lms", "nlms", "rls", "volterra"])
def test_only_a_widely_linear_filter_learns_an_image(name, rng):
    x = rng.normal(size=(4000, 4)).view(complex)
    y = x @ [1, 0.5j] + x.conj() @ [0.1j, -0.2]
    strict, wide = (make(name, widely_linear=each) for each in (False, True))
    assert decibels((strict.run(x, y) - y)[-500:]) > -12
    assert decibels((wide.run(x, y) - y)[-500:]) < -80
    assert x.view(float) @ wide.weights == pytest.approx(y, abs=1e-3)


@pytest.mark.parametrize("name", ["krlst", "hybrid"])
def test_the_trackers_are_widely_linear(name, rng):
    x = rng.normal(size=(1000, 2)).view(complex)
    y = 0.5j * x[:, 0] + (0.3 - 0.2j) * x[:, 0].conj()
    assert decibels((make(name, kernel=kf.Gaussian(3)).run(x, y) - y)[-200:]) < -35


@pytest.mark.parametrize(
    ("settings", "dtype", "system"),
    [
        ({}, float, lambda a, b, c: c + a * b - 0.3 * a * b * c),
        ({"order": 2, "nonlinear_inputs": [0, 2]}, float, lambda a, b, c: b + a * c),
        ({}, complex, lambda a, b, c: 1j * c + (0.2 - 0.1j) * a * b * c.conj()),
        (
            {"form": "memory_polynomial", "order": 4, "cross_lags": 1},
            complex,
            lambda a, b, c: a + 0.1j * b * abs(b) ** 3 - 0.2 * c * abs(b),
        ),
    ],
)
def test_volterra_finds_a_system_of_its_own_kind_exactly(settings, dtype, system, rng):
    x = rng.normal(size=(2000, 6)).view(dtype)[:, :3]
    y = system(*x.T)
    assert decibels((kf.Volterra(**settings).run(x, y) - y)[-200:]) < -70


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"order": 9}, "products, and at most 4,096"), ({"nonlinear_inputs": [200]}, "0 to 199")],
)
def test_volterra_refuses_at_once_what_it_cannot_do(settings, message):
    with pytest.raises(kf.UsageError, match=message):
        kf.Volterra(**settings).update(np.ones(200), 1.0)
