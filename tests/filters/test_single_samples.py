import numpy as np
import pytest

import kafflow as kf
from tests.helpers import make, system


@pytest.mark.parametrize("given", [np.array, list, tuple])
def test_predicting_between_updates_teaches_nothing_and_counts_nothing(given, rng):
    x, y = system(rng, 300)
    model, found = make("qklms"), []
    for row, target in zip(x, y, strict=True):
        found.append(model.update(given(row), None))
        assert model.update(given(row), target) == found[-1]
    assert found == make("qklms").run(x, y).tolist()
    assert model.skipped == 0


def test_a_refused_prediction_does_not_stop_the_learning():
    model = kf.LMS(step_size=0.5)
    model.update(np.ones(1), 0.0)
    with pytest.raises(kf.UsageError, match="1 inputs"):
        model.update(np.ones(2), None)
    model.update(np.ones(1), 2.0)
    assert model.update(np.ones(1), None) == 1
