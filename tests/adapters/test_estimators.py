import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing
from sklearn.base import clone
from sklearn.datasets import load_iris, make_moons
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import kafflow as kf
from kafflow.adapters import river
from kafflow.adapters.sklearn import KAFClassifier, KAFRegressor
from tests.helpers import RECURRENT, make, python, system

KERNEL = kf.Gaussian(width=1.0)


@pytest.mark.filterwarnings("ignore::kafflow.errors.WidthWarning")
@pytest.mark.parametrize("kind", [KAFRegressor, KAFClassifier])
@pytest.mark.parametrize("model", [None, kf.SWKRLS(kernel=kf.Gaussian(width=2.0))], ids=type)
def test_scikit_learns_checks_pass(kind, model):
    results = check_estimator(kind(model), on_fail=None, on_skip=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed == {}
    assert len(results) > 40


@pytest.mark.filterwarnings("ignore:the features", "ignore::kafflow.errors.WidthWarning")
@pytest.mark.parametrize("model", [None, kf.SWKRLS(kernel=kf.Gaussian(width=2.0))], ids=type)
def test_rivers_checks_pass(model):
    checks.check_estimator(river.KAFRegressor(model))


def test_the_regressor_is_scikit_learns_own_kernel_ridge(rng):
    x, y = system(rng, 100)
    ours = KAFRegressor(kf.SWKRLS(kernel=KERNEL, regularization=0.1)).fit(x, y)
    theirs = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5).fit(x, y)
    assert ours.predict(-x) == pytest.approx(theirs.predict(-x), abs=1e-8)


def test_partial_fits_add_up_to_a_fit_and_leave_the_given_filter_alone(rng):
    (x, y), given = system(rng), kf.KLMS(kernel=KERNEL)
    pieces = KAFRegressor(given).partial_fit(x[:77], y[:77]).partial_fit(x[77:], y[77:])
    assert np.array_equal(pieces.predict(x), KAFRegressor(given).fit(x, y).predict(x))
    assert given.size == 0


def test_a_grid_search_reaches_the_filters_settings():
    grid = {"filter__kernel__width": [0.5, 5.0], "filter__budget": [3, 200]}
    search = GridSearchCV(KAFClassifier(kf.SWKRLS(kernel=KERNEL)), grid, cv=3)
    search.fit(*make_moons(150, noise=0.1, random_state=0))
    assert search.best_params_ == {"filter__kernel__width": 0.5, "filter__budget": 200}
    assert search.best_score_ > 0.95


def test_the_default_classifier_learns_a_table_that_is_sorted_by_class():
    assert cross_val_score(KAFClassifier(), *load_iris(return_X_y=True)).mean() > 0.9


def test_mistakes_are_named():
    x = [[0.0], [1.0]]
    with pytest.raises(ValueError, match="did you mean 'klms'"):
        KAFRegressor("klmss").fit(x, [0, 1])
    with pytest.raises(ValueError, match="passes must be"):
        KAFRegressor(passes=0).fit(x, [0, 1])
    with pytest.raises(ValueError, match="width must be above 0"):
        KAFRegressor("klms").set_params(filter__kernel__width=-1)
    with pytest.raises(ValueError, match="classes must be passed"):
        KAFClassifier().partial_fit(x, [0, 1])
    with pytest.raises(ValueError, match=r"labels \[2\]"):
        KAFClassifier().partial_fit(x, [0, 2], classes=[0, 1])


def test_river_gets_the_filters_own_predictions(rng):
    (x, y), model = system(rng, 100), kf.KLMS(kernel=KERNEL)
    adapter, predictions = river.KAFRegressor(model), []
    for (a, b), target in zip(x, y, strict=True):
        predictions.append(adapter.predict_one({"b": b, "a": a}))
        adapter.learn_one({"a": a, "b": b}, target)
    assert predictions == pytest.approx(model.run(x, y), abs=1e-12)
    with pytest.warns(UserWarning, match=r"\['c'\] are left out"):
        river.KAFRegressor(model, features=["a"]).learn_one({"a": 0, "c": 1}, 0)


def test_a_river_pipeline_learns():
    pipeline = preprocessing.StandardScaler() | river.KAFRegressor()
    stream = datasets.synth.Friedman(seed=0).take(1500)
    assert evaluate.progressive_val_score(stream, pipeline, metrics.R2()).get() > 0.7


def read_only(array):
    return np.broadcast_to(array, array.shape)


def frame(array, dtype=None):
    return (pd.DataFrame if array.ndim == 2 else pd.Series)(array, dtype=dtype)


@pytest.mark.parametrize(
    "convert", [np.ndarray.tolist, read_only, frame, lambda array: frame(array, "Float64")]
)
def test_a_filter_takes_lists_pandas_and_read_only_arrays(convert, rng):
    x, y = system(rng, 50)
    x[7, 0] = y[9] = np.nan
    plain, other = kf.KLMS(kernel=KERNEL), kf.KLMS(kernel=KERNEL)
    assert np.array_equal(other.run(convert(x), convert(y)), plain.run(x, y), equal_nan=True)
    assert other.update(convert(x[0]), 1.0) == plain.update(x[0], 1.0)


@pytest.mark.parametrize("name", ["sklearn", "river"])
def test_a_missing_library_names_its_extra(name):
    code = f"""
import sys, kafflow
sys.modules["{name}"] = None
try:
    import kafflow.adapters.{name}
except kafflow.KafflowError as error:
    print(error)"""
    assert f'pip install ".[{name}]"' in python(code)


def test_the_default_regressor_learns_a_sorted_table():
    x = np.linspace(0, 10, 2000)[:, np.newaxis]
    assert KAFRegressor().fit(x, np.sin(x[:, 0])).score(x, np.sin(x[:, 0])) > 0.999


@pytest.mark.parametrize("model", [None, "fbkrls"])
def test_a_rare_class_that_comes_late_is_learnt(model, rng):
    x = rng.normal(size=(6000, 2))
    y, rare = (x[:, 0] > 0).astype(int), np.arange(1500, 6000, 50)
    x[rare], y[rare] = [0, 4] + 0.3 * rng.normal(size=(len(rare), 2)), 2
    fitted = KAFClassifier(model).partial_fit(x[:4500], y[:4500], classes=[0, 1, 2])
    assert np.mean(fitted.predict(x[rare[60:]]) == 2) > 0.9
    assert fitted.score(x[4500:], y[4500:]) > 0.95


@pytest.mark.parametrize("name", RECURRENT)
def test_rivers_predictions_do_not_move_a_recurrent_filter_on(name, rng):
    (x, y), adapter, predictions = system(rng, 60), river.KAFRegressor(make(name)), []
    for row, target in zip(map(dict, map(enumerate, x)), y, strict=True):
        adapter.predict_one(row)
        predictions.append(adapter.predict_one(row))
        adapter.learn_one(row, target)
    assert predictions[1:] == pytest.approx(make(name).run(x, y)[1:], abs=1e-12)


def test_setting_a_parameter_of_the_default_filter_changes_nothing_else(rng):
    x, y = system(rng)
    order = np.argsort(y)
    x, y = x[order], y[order]
    model = clone(KAFRegressor().set_params(filter__light=True, filter__width_scale=1))
    assert model.get_params()["filter__light"] is True
    explicit = KAFRegressor(kf.Auto(light=True, steady=True), shuffle=True)
    assert np.array_equal(model.fit(x, y).predict(x), explicit.fit(x, y).predict(x))
    assert not clone(model).partial_fit(x, y).filter_.steady
    assert clone(model).set_params(filter__steady=True).partial_fit(x, y).filter_.steady


@pytest.mark.parametrize("given", [None, "klms", {"type": "klms"}, kf.KLMS(kernel=KERNEL)])
def test_parameters_survive_a_round_trip(given):
    params = KAFRegressor(given).get_params()
    assert "filter__dtype" in params
    assert KAFRegressor().set_params(**params).get_params() == params


def test_scikit_learn_does_not_use_the_values_under_a_mask(rng):
    x, y = system(rng, 20)
    with pytest.raises(ValueError, match="NaN"):
        KAFRegressor("nlms").fit(np.ma.masked_less(x, 0), y)


def test_river_replaces_an_absent_feature_by_its_mean(rng):
    model = river.KAFRegressor()
    for deviation, humidity in rng.normal(size=(500, 2)):
        model.learn_one({"pressure": 1013 + deviation, "humidity": humidity}, deviation + humidity)
    assert model.predict_one({"humidity": 1.0}) == pytest.approx(1, abs=0.15)


def test_river_learns_sparse_one_hot_features(rng):
    model = river.KAFRegressor()
    effects = {"red": -2.0, "green": 1.0, "blue": 5.0}
    for color in rng.choice(list(effects), 600).tolist():
        size = rng.normal()
        model.learn_one({color: 1, "size": size}, effects[color] + size)
    for color, effect in effects.items():
        assert model.predict_one({color: 1, "size": 0.5}) == pytest.approx(effect + 0.5, abs=0.1)


def test_river_learns_a_feature_that_appears_late(rng):
    model = river.KAFRegressor()
    model.learn_one({}, 0.0)
    for index, (a, b) in enumerate(rng.normal(size=(4500, 2))):
        model.learn_one(*(({"a": a}, a) if index < 3000 else ({"a": a, "b": 50 + b}, a + 2 * b)))
    assert model.predict_one({"a": 0.5, "b": 51}) == pytest.approx(2.5, abs=0.1)


@pytest.mark.parametrize("frequency", [0.3, 2, 6])
def test_the_default_regressor_fits_a_sine(frequency, rng):
    x = rng.uniform(-10, 10, (3000, 1))
    y = np.sin(frequency * x[:, 0])
    model = KAFRegressor().fit(x[:2000], y[:2000] + 0.05 * rng.normal(size=2000))
    assert model.score(x[2000:], y[2000:]) > 0.95
