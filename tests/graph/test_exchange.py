"""Small arrays take a quicker way through `process` than lists do, to the same result."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf


def two_by_two(with_functions):
    functions = {
        "square": kf.blocks.Python(input="b", function=np.square),
        "root": kf.blocks.Python(input="square", function=np.sqrt),
        "sum": kf.blocks.Add(inputs=["a", "root"]),
    }
    return kf.Graph(
        {
            "a": kf.blocks.Inlet(),
            "b": kf.blocks.Inlet(),
            "sum": kf.blocks.Add(inputs=["a", "b"]),
            "both": kf.blocks.Stack(inputs=["a", "sum"]),
            "one": kf.blocks.Outlet(input="sum"),
            "two": kf.blocks.Outlet(input="both"),
        }
        | (functions if with_functions else {}),
        buffer=16,
    )


pieces = st.tuples(st.integers(0, 40), st.sampled_from(["f8", "f4", "i8"]), st.booleans())


@pytest.mark.parametrize("with_functions", [False, True])
@given(calls=st.lists(st.dictionaries(st.sampled_from("ab"), pieces), max_size=12))
def test_arrays_give_what_lists_give(with_functions, calls):
    quick, plain = two_by_two(with_functions), two_by_two(with_functions)
    for turn, call in enumerate(calls):
        arrays = {
            name: (turn + np.arange(count)).astype(dtype).reshape((-1, 1) if column else -1)
            for name, (count, dtype, column) in call.items()
        }
        found = quick.process(**arrays)
        expected = plain.process(**{name: rows.ravel().tolist() for name, rows in arrays.items()})
        np.testing.assert_equal(found, expected)
    np.testing.assert_equal(quick.finish(), plain.finish())


def calling(function):
    own = kf.blocks.Python(input="x", function=function)
    return kf.Graph({"x": kf.blocks.Inlet(), "own": own, "y": kf.blocks.Outlet(input="own")})


def test_a_function_takes_the_quick_way(monkeypatch):
    graph = calling(np.negative)
    graph.process(np.ones(3))
    monkeypatch.delattr(type(graph._execution), "turn")
    assert graph.process(np.arange(3.0)).tolist() == [0, -1, -2]


def test_a_function_that_fails_on_the_quick_way_is_named_with_its_cause():
    graph = calling(lambda rows: rows * (1 / int(rows[0, 0])))
    graph.process(np.ones(3))
    with pytest.raises(kf.KafflowError, match="block 'own': its function raised") as caught:
        graph.process(np.zeros(3))
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    with pytest.raises(kf.UsageError, match="finished or failed"):
        graph.process(np.ones(3))


def test_the_first_row_of_a_new_key_comes_back_at_once():
    graph = kf.Graph(
        {
            "rows": kf.blocks.Inlet(width=2),
            "key": kf.blocks.Select(input="rows", channels=[0]),
            "value": kf.blocks.Select(input="rows", channels=[1]),
            "forecast": kf.blocks.Forecast(input="value", key="key", light=True),
            "out": kf.blocks.Outlet(input="forecast"),
        }
    )
    assert [len(graph.process(np.array([[key, 1.0]]))) for key in (0, 0, 1, 2, 1)] == [1] * 5


def test_an_inlet_matches_columns_by_name_also_after_a_restore(folder):
    blocks = {"x": {"type": "inlet", "width": 2}, "y": {"type": "outlet", "input": "x"}}
    graph = kf.Graph(blocks)
    assert graph.process(pd.DataFrame({"a": [1], "b": [2]})).tolist() == [[1, 2]]
    graph.save("graph.state")
    graph = kf.Graph(blocks)
    graph.restore("graph.state")
    result = graph.process(pd.DataFrame({"b": [4], "a": [pd.NA]}))
    np.testing.assert_array_equal(result, [[np.nan, 4]])
    with pytest.raises(kf.UsageError, match="must have the columns"):
        graph.process(pd.DataFrame({"a": [1], "c": [2]}))
