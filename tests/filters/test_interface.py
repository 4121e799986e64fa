"""What every filter promises."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kafflow as kf
from tests.helpers import (
    CLASSES,
    DICTIONARY_FILTERS,
    FILTERS,
    KERNEL_FILTERS,
    RECURRENT,
    REGRESSORS,
    decibels,
    make,
    system,
)

FEATURES = {"rffklms": 40, "elm": 100, "esn": 103}
every_filter = pytest.mark.parametrize("name", FILTERS)


@every_filter
@given(cuts=st.lists(st.integers(0, 300), max_size=5))
def test_cutting_the_data_into_calls_changes_nothing(name, cuts):
    x, y = system(np.random.default_rng(0), 300)
    model, cuts = make(name), sorted(cuts)
    pieces = [model.run(*piece) for piece in zip(np.split(x, cuts), np.split(y, cuts), strict=True)]
    assert np.array_equal(np.concatenate(pieces), make(name).run(x, y))


@every_filter
def test_update_is_run_and_predict_does_not_disturb_it(name, rng):
    x, y = system(rng, 300)
    model, expected = make(name), make(name).run(x, y)
    for row, target, wanted in zip(x, y, expected, strict=True):
        assert model.predict([row])[0] == pytest.approx(wanted, abs=1e-7)
        if model.has_variance:
            model.predict([row], return_variance=True)
        assert model.update(row, target) == wanted


@every_filter
def test_no_prediction_depends_on_its_own_target_or_on_later_samples(name, rng):
    x, y = system(rng)
    before = make(name).run(x, y)
    x[301:], y[300:] = 5, -5
    assert np.array_equal(make(name).run(x, y)[:301], before[:301])


@every_filter
def test_a_reset_filter_is_a_new_one(name, rng):
    model = make(name)
    model.run(*system(rng, inputs=3))
    model.update([1, 2, 3], 0)
    model.freeze()
    model.reset()
    x, y = system(rng)
    assert model.size == 0
    assert np.array_equal(model.run(x, y), make(name).run(x, y))


@every_filter
@pytest.mark.parametrize("cut", [0, 7, 300])
def test_a_saved_or_copied_filter_carries_on_exactly(name, cut, rng, folder):
    x, y = system(rng)
    model = make(name)
    model.run(x[:cut], y[:cut])
    model.save("filter.kf")
    copies = [kf.load("filter.kf"), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    expected = model.run(x[cut:], y[cut:])
    assert [path.name for path in folder.iterdir()] == ["filter.kf"]
    for other in copies:
        assert np.array_equal(other.run(x[cut:], y[cut:]), expected)


@every_filter
def test_a_frozen_filter_predicts_and_does_not_learn(name, rng):
    x, y = system(rng)
    model = make(name)
    model.run(x[:300], y[:300])
    twin = copy.copy(model)
    model.freeze()
    assert np.array_equal(model.run(x, -y), twin.predict(x))
    if name in RECURRENT:
        twin.run(x, None)
    model.thaw()
    assert np.array_equal(model.run(x[300:], y[300:]), twin.run(x[300:], y[300:]))


@pytest.mark.parametrize("name", REGRESSORS)
def test_several_targets_are_each_learnt(name, rng):
    x, y = system(rng, 2000)
    targets = np.c_[y, -2 * y, x[:, 1]]
    model = make(name)
    predictions = model.run(x, targets)
    assert model.weights.shape[-1] == 3
    assert len(model.weights) == (model.size or FEATURES.get(name, 2))
    for column in range(3):
        assert decibels((predictions - targets)[1500:, column]) < decibels(targets[:, column]) - 10


@pytest.mark.parametrize("name", [name for name in DICTIONARY_FILTERS if name not in RECURRENT])
def test_centres_and_weights_are_the_whole_model(name, rng):
    x, y = system(rng)
    model = make(name)
    model.run(x, y)
    squares = np.square(x[:, None] - model.centers).sum(axis=2, keepdims=True)
    values = np.exp(-squares / 2 / np.square(getattr(model, "scales", 1)))
    expected = values.reshape(len(x), -1) @ model.weights.ravel()
    if name == "hybrid":
        expected += model.linear_weights[0] + x @ model.linear_weights[1:]
    arrivals = [np.flatnonzero((x == center).all(axis=1))[0] for center in model.centers]
    assert model.size <= model.budget
    assert arrivals == sorted(arrivals)
    assert model.predict(x) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", [name for name in FILTERS if not CLASSES[name].needs_float64])
def test_float32_is_kept_and_nearly_as_good(name, rng):
    x, y = system(rng)
    single = make(name, dtype=np.float32).run(x, y)
    assert single.dtype == np.float32
    assert decibels(single - y) == pytest.approx(decibels(make(name).run(x, y) - y), abs=0.1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.run(np.ones((5, 3)), np.ones(5)), "has 2 inputs, but X has 3"),
        (lambda f: f.update(np.ones(3), 1.0), "has 2 inputs, but X has 3"),
        (lambda f: f.update(np.ones(1), 1.0), "has 2 inputs, but X has 1"),
        (lambda f: f.update(np.ones((2, 2)), 1.0), "shape"),
        (lambda f: f.run(np.ones((5, 2)), np.ones(4)), "5 rows, but y has 4"),
        (lambda f: f.run(np.ones((5, 2)), np.ones((5, 2))), "1 targets, but y has 2"),
        (lambda f: f.run(np.ones((5, 2)) * 1j, np.ones(5)), "complex"),
        (lambda f: f.update(np.ones(2), 1j), "complex"),
        (lambda f: f.update(np.ones(2) * 1j, 1.0), "complex"),
        (lambda f: f.update(np.ones(2), "1"), "y must hold numbers"),
        (lambda f: f.run([[1, 2], [3]], [1, 2]), "X must be an array of numbers"),
        (lambda f: f.predict(np.ones((5, 2)), return_variance=True), "no variance"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(call, message, rng):
    model = make("qklms")
    for row, target in zip(*system(rng, 50), strict=True):
        model.update(row, target)
    weights = model.weights
    with pytest.raises(kf.UsageError, match=message):
        call(model)
    assert np.array_equal(model.weights, weights)


@pytest.mark.parametrize("name", KERNEL_FILTERS)
@pytest.mark.filterwarnings("ignore::kafflow.errors.WidthWarning")
@settings(max_examples=10)
@given(
    budget=st.sampled_from([1, 2, 15, 16, 17, 32]), inputs=st.integers(1, 9), seed=st.integers(0, 9)
)
def test_any_budget_holds_and_a_copy_carries_on(name, budget, inputs, seed):
    x, y = system(np.random.default_rng(seed), 120, inputs)
    x[30:40], targets = x[29], np.c_[y, y**2]
    memory = {"memory": min(budget, 3)} if "memory" in CLASSES[name].model_fields else {}
    model = make(name, budget=budget, **memory)
    model.run(x[:80], targets[:80])
    expected = copy.copy(model).run(x[80:], targets[80:])
    assert np.array_equal(model.run(x[80:], targets[80:]), expected)
    assert model.size <= budget


@every_filter
def test_another_width_or_complex_data_is_refused_and_changes_nothing(name, rng):
    x, y = system(rng, 60)
    model = make(name)
    model.run(x[:50], y[:50])
    with pytest.raises(kf.UsageError, match="has 2 inputs, but X has 3"):
        model.update(np.ones(3), 1.0)
    with pytest.raises(kf.UsageError, match="complex"):
        model.run(1j * x, y)
    assert np.array_equal(model.run(x[50:], y[50:]), make(name).run(x, y)[50:])


@every_filter
def test_no_setting_takes_a_number_far_out_of_range(name):
    for setting in CLASSES[name].model_fields:
        for bad in (-2, np.nan, np.inf):
            with pytest.raises(kf.UsageError, match=setting):
                make(name, **{setting: bad})


def constrained(points, values, **settings):
    make("constrained_kapsm", points=points, values=values, **settings).update([1], 1)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: make("qklms", stepsize=1), "stepsize is not a setting; did you mean 'step_size'"),
        (lambda: make("qklms", step_size=-0.1), "step_size must be above 0, got -0.1"),
        (lambda: make("krlst", forgetting=1.5), "forgetting must be at most 1, got 1.5"),
        (lambda: setattr(kf.LMS(), "step_size", 1), "make a new LMS"),
        (lambda: kf.Gaussian().gram([[0.0]]), "width is required outside a filter"),
        (lambda: make("krls", budget=10**7).update([1], 1), "budget 10000000 would not fit"),
        (lambda: make("norma", regularization=3), "step_size times regularization"),
        (lambda: make("kapa", variant=4, loss="huber"), "loss must be squared"),
        (lambda: make("kapa", variant=4, step_size=1.5), "step_size is too large"),
        (lambda: make("kapsm", budget=3), "memory must be at most the budget"),
        (lambda: make("kapsm", loss="correntropy"), "loss must be convex"),
        (lambda: make("swkrls", loss="hinge"), "loss must be one for regression"),
        (lambda: make("klms", loss="hubber"), "did you mean 'huber'"),
        (lambda: make("rffklms", kernel="laplacian"), "kernel must be gaussian"),
        (lambda: make("rffklms", phases=[1]), "phases must be as long as the budget"),
        (lambda: make("l2_projection", coherence=[0.5]), "coherence must be one number"),
        (lambda: kf.Surprise(3, abnormal=2), "redundant must be below abnormal"),
        (lambda: kf.Kalman(drift=[[1, 2], [2, 1]]), "drift must be symmetric and positive"),
        (lambda: kf.Kalman([[1, 2], [3]]), "transition.* must have rows of one length"),
        (lambda: kf.Kalman([[1]]).update([1, 2], 1), "transition has the shape"),
        (lambda: kf.Kalman().update([1j], 1), "Kalman takes real data only"),
        (lambda: kf.ConstrainedKAPSM([[0]], values=[1]), "kernel must have a width"),
        (lambda: constrained([[0]], []), "values must have an entry for each"),
        (lambda: constrained([[0, 0]], [1]), "points is 2 wide"),
        (lambda: constrained([[0], [0]], [1, 2]), "points are too alike"),
        (lambda: constrained([[0]], [2], radius=1), "radius must be at least 2"),
        (lambda: make("hybrid", kernel_inputs=[2]).update([1, 2], 1), "inputs are 0 to 1"),
    ],
)
def test_bad_settings_are_refused_by_name(build, message):
    with pytest.raises(kf.UsageError, match=message):
        build()


def test_masked_and_none_values_are_missing():
    model = kf.NLMS()
    model.run(np.ma.array([1.0, 2.0, 3.0], mask=[0, 1, 0]), [1.0, 2.0, None])
    for target in (1.0, 1.0, np.ma.masked):
        model.update(np.ones(1), target)
    assert model.skipped == 3
