import numpy as np

import kafflow as kf
from tests.helpers import decibels


def test_auto_is_as_good_after_a_loud_spell_as_before(rng):
    x = rng.normal(size=(20_000, 2))
    x[6000:8000] *= 10
    y = np.sum(x + np.tanh(2 * x), axis=1) + 0.01 * rng.normal(size=len(x))
    errors = kf.Auto().run(x, y) - y
    assert decibels(errors[-3000:]) < decibels(errors[3000:6000]) + 2


def test_krlst_that_never_forgets_stays_as_good_over_a_long_run(rng):
    x = rng.normal(size=(100_000, 4))
    y = np.sin(x[:, 0]) * x[:, 1] + np.tanh(x[:, 3]) + 0.05 * rng.normal(size=len(x))
    errors = kf.KRLST(kernel=kf.Gaussian(2.0), budget=50, forgetting=1).run(x, y) - y
    assert decibels(errors[-20_000:]) < decibels(errors[2000:12_000]) + 1
