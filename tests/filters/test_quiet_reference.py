"""Normalised filters on an input that is nearly silent while the target has noise."""

import numpy as np
import pytest
from scipy.signal import lfilter

import kafflow as kf
from tests.filters import textbook
from tests.helpers import decibels, make, taps

ONSET = [(1e-4, 16_000), (0.1, 2000)]
CHANNEL = [0.5, -0.3, 0.2, 0.1]


def simulate_echo(rng, segments, tap_count=8, correlation=0.0):
    """Return taps and a noisy target. `segments` are pairs of input amplitude and length."""
    envelope = np.repeat(*zip(*segments, strict=True))
    white = rng.normal(size=(2, len(envelope)))
    source, noise = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], white)
    x = taps(envelope * source, tap_count)
    return x, x[:, :4] @ CHANNEL + 3e-3 * noise


@pytest.mark.parametrize("step_size", [0.05, 0.5, 1.0])
@pytest.mark.parametrize(
    "scenario",
    [
        {"segments": ONSET},
        {"segments": ONSET, "tap_count": 128},
        {"segments": ONSET, "correlation": 0.95},
        {"segments": [(1e-8, 16_000), (0.1, 2000)]},
        {"segments": [(1e-4, 100_000), (0.1, 1000), (1e-4, 20_000), (0.1, 2000)]},
    ],
    ids=["onset", "long filter", "correlated noise", "-160 dB", "second onset"],
)
def test_nlms_has_no_burst_when_the_input_starts(scenario, step_size):
    for seed in range(6):
        x, y = simulate_echo(np.random.default_rng(seed), **scenario)
        errors = y - kf.NLMS(step_size=step_size).run(x, y)
        assert abs(errors).max() < 2 * abs(y).max()


def test_nlms_keeps_its_weights_through_a_long_pause(rng):
    x, y = simulate_echo(rng, [(0.1, 2000), (1e-4, 600_000)])
    model = kf.NLMS()
    model.run(x, y)
    assert model.weights[:4] == pytest.approx(CHANNEL, abs=0.25)


def test_nlms_keeps_the_weights_that_a_quiet_input_identified(rng):
    x, _ = simulate_echo(rng, ONSET)
    y = x[:, :4] @ CHANNEL
    assert abs(y - kf.NLMS().run(x, y))[16_000:].max() < 1e-9


@pytest.mark.parametrize(("input_unit", "target_unit"), [(2.0**15, 1), (2.0**-20, 2.0**30)])
def test_nlms_does_not_depend_on_the_units(input_unit, target_unit, rng):
    x, y = simulate_echo(rng, ONSET)
    scaled = kf.NLMS().run(input_unit * x, target_unit * y)
    assert np.array_equal(scaled / target_unit, kf.NLMS().run(x, y))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_nlms_has_no_burst_with_several_targets_or_another_dtype(dtype, rng):
    x, y = simulate_echo(rng, ONSET)
    targets = np.c_[y, -2 * y].astype(dtype)
    errors = targets - kf.NLMS(dtype=dtype).run(x.astype(dtype), targets)
    assert abs(errors).max() < 2 * abs(targets).max()


@pytest.mark.parametrize("tap_count", [4, 16, 128])
def test_nlms_converges_as_fast_as_the_textbook_recursion(tap_count, rng):
    errors = []
    for _ in range(10):
        x, y = simulate_echo(rng, [(0.1, 10 * tap_count)], tap_count)
        expected = np.array(list(textbook.nlms(x, y, {"mu": 0.5, "eps": 1e-4 * tap_count})))[:, 0]
        errors.append([y - kf.NLMS().run(x, y), y - expected])
    actual_errors, expected_errors = np.swapaxes(errors, 0, 1)[:, :, tap_count:]
    assert decibels(actual_errors) < decibels(expected_errors) + 0.5


@pytest.mark.parametrize("name", ["knlms", "mknlms", "kap", "kapa", "fbklms", "phypass"])
@pytest.mark.parametrize("width", [None, 0.3])
def test_a_normalised_kernel_filter_has_no_burst(name, width, rng):
    x, y = simulate_echo(rng, ONSET)
    assert abs(y - make(name, kernel=kf.Gaussian(width)).run(x, y)).max() < 2 * abs(y).max()
