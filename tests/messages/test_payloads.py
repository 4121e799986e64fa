import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st

import kafflow as kf
from kafflow.tables.messages import Layout, Message, MessageReader
from kafflow.tables.settings import MessageSettings

ENVELOPE = {"received": "2024-01-01T00:00:00.5Z"}
NEW_YEAR = 1704067200


def read(*payloads, **settings):
    refused = []
    reader = MessageReader(Layout(MessageSettings(**settings)), refused.append)
    return reader.read([Message(payload, ENVELOPE) for payload in payloads]), refused


def test_numbers_lines_and_objects_are_all_rows():
    arrays, refused = read(
        b"1.5", b"2\r\n3\r\n", b'{"Value": 4, "other": []}', b'{\n "value": "5"\n}', b"", b"value",
        b'{"value": null}', b"NA", b"-200", missing=-200,
    )  # fmt: skip
    np.testing.assert_equal(arrays["value"][:, 0], [1.5, 2, 3, 4, 5, np.nan, np.nan, np.nan])
    assert refused == []


def test_fields_name_cells_and_reach_into_objects():
    arrays, _ = read(
        b"a;x;1,5;2",
        b'{"id": "b", "probe": {"t": 3}}',
        columns={"both": ["rh", "probe.t"]},
        key="id",
        fields=["id", "unused", "probe.t", "rh"],
        delimiter=";",
        decimal=",",
    )
    np.testing.assert_equal(arrays["both"], [[2, 1.5], [np.nan, 3]])
    assert arrays["key"].tolist() == [[b"a"], [b"b"]]
    assert arrays["carried"][0].tolist() == [ENVELOPE["received"].encode(), b"a"]


def test_each_message_may_spell_its_time_in_its_own_way():
    times = [
        b"2024-01-01T01:00:00+01:00",
        b"1704067201",
        b"2024-01-01 00:00:02",
        b"2024-01-01T00:00:03Z",
    ]
    arrays, _ = read(*(time + b",1" for time in times), time="t")
    assert (arrays["time"][:, 0] - NEW_YEAR).tolist() == [0, 1, 2, 3]
    assert read(b"01/01/2024,1", time="t", date_order="dmy")[0]["time"].tolist() == [[NEW_YEAR]]
    assert read(b"1", time="received")[0]["time"].tolist() == [[NEW_YEAR + 0.5]]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (b"0,ERR", "'value' holds ERR, which is not a number"),
        (b"soon,1", "'t' holds soon"),
        (b"13/01/2024,1", "needs `date_order`"),
        (b"13:05:00,1", "has no date"),
        (b"5", "has 1 cells, not 2"),
        (b"0,21,5", "has 3 cells, not 2"),
        (b'{"t": 0, "value":', "is not a JSON object"),
        (b'{"status": "up"}', "has no field value"),
        (b'{"value": "\\ud800"}', "surrogates"),
        (b'{"value":' + b"[" * 30_000, "is not a JSON object"),
        (b"0,\xff\xfe", "can't decode"),
        (b"0,1\x002", "not a number"),
        (b"0," + b"1" * 300, "more than 256 bytes"),
        (b"0," + b"1" * 70_000, "more than 64 KiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_costs_only_itself(bad, reason):
    arrays, refused = read(bad, b"1,10", b"2,20", bad, b"3,30", time="t")
    assert arrays["value"][:, 0].tolist() == [10, 20, 30]
    assert arrays["time"][:, 0].tolist() == [1, 2, 3]
    assert len(refused) == 2
    assert reason in refused[0].reason


def test_a_field_that_no_cell_holds_is_a_mistake():
    block = {"type": "serial_source", "port": "none", "fields": ["a", "valeu"]}
    with pytest.raises(kf.UsageError, match="has no 'value'; did you mean 'valeu'"):
        kf.Graph({"link": block})


@pytest.mark.parametrize(
    ("payload", "fields", "expected"),
    [
        (b'[{"a": 1, "b": 2}, {"a": 3, "b": 4}]', ["a", "b"], [[1, 2], [3, 4]]),
        (b'\xef\xbb\xbf[{"a": 1},\r\n {"a": 3}]\r\n', ["a"], [[1], [3]]),
        (b'{"a": 1,\n "b": 2}', ["a", "b"], [[1, 2]]),
        (b"[1, null]", ["a", "b"], [[1, np.nan]]),
        (b'[[1, 2], ["3", 4]]', ["a", "b"], [[1, 2], [3, 4]]),
        (b"[1, 2]\n[3, 4]", ["a", "b"], [[1, 2], [3, 4]]),
        (b"[1, 2, 3]", ["a"], [[1], [2], [3]]),
        (b'{"a": [1, {"b": 2}]}', ["a.0", "a.1.b"], [[1, 2]]),
    ],
)
def test_json_arrays_are_rows(payload, fields, expected):
    arrays, refused = read(b"[]", payload, columns={"x": fields})
    np.testing.assert_equal(arrays["x"], expected)
    assert refused == []


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["t", "value"]), inner),
    max_leaves=6,
)


@hypothesis_settings(max_examples=15)
@given(st.binary() | JSON_VALUES.map(lambda value: json.dumps(value).encode()))
def test_no_payload_stops_the_reader(payload):
    arrays, _ = read(payload, b"1,10", time="t")
    assert arrays["value"][-1].tolist() == [10]
