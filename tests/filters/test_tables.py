"""Labelled columns and missing values, from each library that callers use."""

import copy
import math
import pickle
from collections import namedtuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import kafflow as kf
from kafflow.arguments import numbers
from tests.helpers import make, system

TABLE_TYPES = {
    "dict": dict,
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "arrow_backed": lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "record_batch": pa.record_batch,
    "records": lambda columns: pd.DataFrame(columns).to_dict("records"),
    "structured": lambda columns: pd.DataFrame(columns).to_records(index=False),
}
SAMPLE_TYPES = {
    "dict": dict,
    "series": pd.Series,
    "named_tuple": lambda values: namedtuple("Sample", values)(**values),
}
MISSING_VALUES = [None, math.nan, pd.NA, pd.NaT, np.ma.masked, np.datetime64("NaT", "s")]
MISSING_VALUES += [pa.scalar(None, pa.float64())]


def label_columns(x, order="abc"):
    return {name: x[..., "abc".index(name)] for name in order}


@pytest.mark.parametrize("convert", TABLE_TYPES.values(), ids=TABLE_TYPES)
def test_columns_are_matched_by_name_also_after_saving(convert, rng, folder):
    x, y = system(rng, 60, inputs=3)
    model = make("nlms")
    reference = make("nlms")
    model.run(convert(label_columns(x)), y)
    reference.run(x, y)
    model.save("model.kf")
    copies = [kf.load("model.kf"), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    expected = reference.run(x, -y)
    for each in model, *copies:
        assert each.input_labels == ("a", "b", "c")
        assert np.array_equal(each.run(convert(label_columns(x, "cab")), -y), expected)
        assert np.array_equal(each.predict(convert(label_columns(x, "bca"))), reference.predict(x))


@pytest.mark.parametrize("convert", SAMPLE_TYPES.values(), ids=SAMPLE_TYPES)
def test_samples_are_matched_by_name(convert, rng):
    x, y = system(rng, 30, inputs=3)
    model = make("nlms")
    samples = [convert(label_columns(row, rng.permutation(list("abc")).tolist())) for row in x]
    samples[0] = convert(label_columns(x[0]))
    assert list(map(model.update, samples, y, strict=True)) == make("nlms").run(x, y).tolist()
    assert np.array_equal(model.predict(samples[::-1]), model.predict(x[::-1]))


def test_targets_are_matched_by_name_and_returned_in_the_callers_order(rng):
    x, _ = system(rng, 30, inputs=3)
    model = make("nlms")
    expected = make("nlms").run(np.r_[x, x], np.r_[x, x])
    model.run(x, pd.DataFrame(label_columns(x)))
    actual = model.run(x, pd.DataFrame(label_columns(x, "cab")))
    assert np.array_equal(actual, expected[30:, [2, 0, 1]])


def test_other_names_are_refused_and_change_nothing(rng):
    x, y = system(rng, 30, inputs=3)
    model = make("nlms")
    model.run(label_columns(x), y)
    weights = model.weights
    with pytest.raises(kf.UsageError, match=r"lacks \['c'\] and also has \['d'\]"):
        model.run(pd.DataFrame(x, columns=list("abd")), y)
    with pytest.raises(kf.UsageError, match=r"lacks \['c'\]"):
        model.update({"a": 1, "b": 2}, 1.0)
    assert np.array_equal(model.weights, weights)
    model.reset()
    model.run(pd.DataFrame(x, columns=list("abd")), y)


@pytest.mark.parametrize("index", [None, pd.date_range("2020", periods=30)])
def test_windows_of_a_series_are_matched_by_position(index, rng):
    series = pd.Series(rng.normal(size=30), index)
    model = make("nlms")
    reference = make("nlms")
    for start in range(20):
        window = series.iloc[start : start + 3]
        assert model.update(window, 1.0) == reference.update(window.to_numpy(), 1.0)


def test_batch_models_and_kernels_match_columns_by_name(rng):
    x, y = system(rng, 60, inputs=3)
    frame = pd.DataFrame(label_columns(x))
    reordered = frame[list("cab")]
    kernel = kf.Gaussian(1.0)
    fit = kf.KernelRidge(kernel).fit(frame, y)
    dynamics = kf.KernelKalman(components=4, rounds=1).fit(frame)
    assert fit.predict(reordered) == pytest.approx(fit.predict(x))
    assert dynamics.smooth(reordered) == pytest.approx(dynamics.smooth(x)[:, [2, 0, 1]])
    assert kernel.gram(frame, reordered) == pytest.approx(kernel.gram(x, x))


@pytest.mark.parametrize("missing", MISSING_VALUES, ids=repr)
def test_each_missing_value_is_missing(missing):
    model = kf.NLMS()
    model.run([[1.0], [missing], [2.0]], [1.0, 2.0, missing])
    model.update([1.0], 1.0)
    model.update([1.0], missing)
    assert math.isnan(model.update([missing], 1.0))
    # A target of None asks only for a prediction.
    assert model.skipped == (3 if missing is None else 4)
    assert np.array_equal(numbers([1j, missing], "x"), [1j, np.nan], equal_nan=True)


@pytest.mark.parametrize("values", [[1, None, 0], [1.0, None, 0.0], [True, None, False]])
@pytest.mark.parametrize("name", TABLE_TYPES)
def test_nulls_in_tables_are_missing_in_a_graph(name, values):
    graph = kf.Graph({"x": kf.blocks.Inlet(width=2), "y": kf.blocks.Outlet(input="x")})
    actual = graph.process(TABLE_TYPES[name]({"a": values, "b": [4, 5, 6]}))
    assert np.array_equal(actual, [[1, 4], [np.nan, 5], [0, 6]], equal_nan=True)


@pytest.mark.parametrize(
    "column",
    [
        pd.array([1, None], "Int64"),
        pd.Series([True, None], dtype="boolean"),
        pd.Series([1, None], dtype="int64[pyarrow]"),
        pl.Series([True, None]),
        pa.chunked_array([[1], [None]], pa.int64()),
        np.ma.array([1, 7], mask=[0, 1]),
        np.ma.array([1, "text"], dtype=object, mask=[0, 1]),
        list(np.ma.array([[1], [7]], mask=[[0], [1]])),
    ],
)
def test_nulls_in_columns_are_missing(column):
    assert np.array_equal(numbers(column, "y").ravel(), [1, np.nan], equal_nan=True)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_column_of_times_is_refused_by_name(convert):
    frame = convert({"a": [1.0], "time": np.array(["2020-01-01"], "datetime64[us]")})
    with pytest.raises(kf.UsageError, match="column 'time' of X"):
        kf.NLMS().run(frame, [1.0])
