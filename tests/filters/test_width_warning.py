"""The width warning with few inputs. Any unexpected `WidthWarning` fails a test."""

import numpy as np
import pytest

import kafflow as kf
from tests.helpers import CLASSES, KERNEL_FILTERS, decibels


@pytest.mark.parametrize("name", KERNEL_FILTERS)
def test_a_narrow_width_is_reported_with_one_input(name, rng):
    pressure = 101_325 + 300 * rng.normal(size=2000)
    with pytest.warns(kf.WidthWarning, match="too small.* typically [345][0-9]{2} apart"):
        CLASSES[name](kernel=kf.Gaussian(1.0)).run(pressure, np.tanh(pressure / 300 - 337.75))


@pytest.mark.parametrize(("input_count", "width"), [(1, 1), (2, 1), (2, 15), (3, 1), (3, 30)])
def test_a_narrow_width_is_reported_for_any_sample(input_count, width):
    for seed in range(10):
        x = 300 * np.random.default_rng(seed).normal(size=(1000, input_count))
        with pytest.warns(kf.WidthWarning, match="too small"):
            kf.QKLMS(kernel=kf.Gaussian(width)).run(x, 10 + np.tanh(x[:, 0] / 300))


@pytest.mark.parametrize("name", ["klms", "qklms", "knlms", "swkrls"])
@pytest.mark.parametrize("width", [None, 15, 300, 1000])
def test_a_width_that_works_is_not_reported(name, width, rng):
    x = 300 * rng.normal(size=4000)
    y = np.tanh(x / 300)
    assert decibels((y - CLASSES[name](kernel=kf.Gaussian(width)).run(x, y))[2000:]) < -12


@pytest.mark.parametrize("name", ["klms", "qklms", "knlms"])
@pytest.mark.parametrize("kind", ["clusters", "drift"])
def test_a_narrow_width_is_not_reported_where_the_centres_keep_up(name, kind, rng):
    if kind == "clusters":
        x = 20 * rng.integers(60, size=20_000) + 0.1 * rng.normal(size=20_000)
        y = np.sin(np.round(x / 20))
    else:
        x = 0.05 * np.arange(20_000)
        y = np.sin(x / 3)
    assert decibels((y - CLASSES[name](kernel=kf.Gaussian(1.0)).run(x, y))[-2000:]) < -15
