import csv
import io
import json
import os
from pathlib import Path

import duckdb
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kafflow as kf
from tests.tables.helpers import copied, copying, read, saved

LOG = "time,node,a,b,note\n2024-01-01 00:00:00,n1,1.50,2,ok\n2024-01-01 00:10:00, 007,,-4.5,\n"


def test_the_time_and_the_key_are_carried_verbatim():
    assert copied(saved(LOG), key="NODE", columns={"x": "log", "k": "log.key"}, integers="x") == (
        "time,node,x_a,x_b,k\n2024-01-01 00:00:00,n1,1.5,2,n1\n2024-01-01 00:10:00, 007,,-4.5,007\n"
    )


def test_a_star_takes_the_place_of_the_carried_columns():
    lines = copied(saved(LOG), key=2, carry="all", columns={"*": "log", "*_seen": "log"}).split(
        "\n"
    )
    assert lines[:2] == [
        "time,node,a,b,note,a_seen,b_seen",
        "2024-01-01 00:00:00,n1,1.5,2,ok,1.5,2.0",
    ]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"type": "select", "input": "log.ab", "channels": [1, 0]}, "b,a\n2.0,1.0\n"),
        ({"type": "select", "input": "log.ab", "channels": [1]}, "b\n2.0\n"),
        ({"type": "stack", "inputs": ["log.c", "log.ab"]}, "c,a,b\n3.0,1.0,2.0\n"),
    ],
)
def test_a_title_goes_with_its_channel(block, expected):
    log = kf.blocks.TableSource(path=saved("a,b,c\n1,2,3\n"), columns={"ab": ["a", "b"], "c": "c"})
    save = kf.blocks.TableSink(path="out.csv", columns={"*": "moved"})
    kf.Graph({"log": log, "moved": block, "save": save}).run()
    assert Path("out.csv").read_text() == expected


def test_lags_do_not_pass_for_the_column_that_they_come_from():
    log = kf.blocks.TableSource(path=saved("a\n1\n"))
    graph = kf.Graph({"log": log, "taps": kf.blocks.DelayEmbedding(input="log", length=2)})
    assert graph._execution.stages["taps"].ports.outputs["output"].names == ()


def test_other_clashes_lose_nothing():
    path = saved("a,a,error,a_seen\n1,2,x,y\n3,4,z,w\n")
    text = copied(path, carry="all", columns={"error": "log.key", "*_seen": "log"})
    assert text.split("\n")[:2] == [
        "a,a_2,error_2,a_seen,error,a_seen_2,a_2_seen",
        "1,2,x,y,,1.0,2.0",
    ]


def test_there_may_be_nothing_to_carry():
    assert copied(saved("a\n1\n\n")) == "a\n1.0\nNaN\n"
    with pytest.raises(kf.UsageError, match="no columns to write"):
        copied("in.csv", columns={})


def test_text_never_starts_a_formula():
    path = saved('=k,@v\n=1+1,1\n-3.5,2\n-x,3\n"a;=b",4\n+1e3,5\n')
    assert copied(path, key=1, integers="*") == (
        "'=k,'@v\n'=1+1,1\n-3.5,2\n'-x,3\n\"a;=b\",4\n+1e3,5\n"
    )


@settings(max_examples=15)
@given(st.lists(st.text("ab ,;\"'%\\\n°€", max_size=20), min_size=1, max_size=6))
def test_any_text_comes_through(cells):
    csv.writer(text := io.StringIO()).writerows([("v", "note"), *enumerate(cells)])
    options = {"carry": "all", "delimiter": ",", "columns": {}}
    rows = csv.DictReader(io.StringIO(copied(saved(text.getvalue()), **options), newline=""))
    assert [row["note"] for row in rows] == cells
    lines = copied("in.csv", "out.jsonl", **options).split("\n")[:-1]
    assert [json.loads(line)["note"] or "" for line in lines] == cells


def test_a_long_cell_far_down_is_carried_whole_up_to_the_limit():
    top = "v,note\n" + "1,a\n" * 3000
    assert copied(saved(f"{top}2,{'b' * 4096}\n"), carry="all").endswith(f"2,{'b' * 4096}\n")
    with pytest.raises(kf.DataError, match="at most 4,096 bytes"):
        copied(saved(f"{top}2,{'b' * 4097}\n"), carry="all")


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl", "out.parquet"])
@pytest.mark.parametrize("width", [1, 3])
def test_numbers_come_back_exactly_from_each_format(name, width, rng):
    table = rng.normal(size=(50, width)) * 10.0 ** rng.integers(-300, 300, (50, width))
    table[[0, 7, 9, 49]] = np.c_[[np.nan, np.inf, -np.inf, np.nan]]
    sink = kf.blocks.TableSink(path=name, columns={'50% "x"': "x"})
    graph = kf.Graph({"x": kf.blocks.Inlet(width=width), "save": sink})
    graph.process(table)
    graph.finish()
    found = read(name)
    assert np.array_equal(found.values.reshape(table.shape), table, equal_nan=True)
    assert found.streams["x"].names[0].startswith('50% "x"')


def test_json_lines_hold_numbers_text_and_null():
    lines = copied(saved(LOG), "out.jsonl", key="node", integers=["b"]).splitlines()
    assert lines == [
        '{"time":"2024-01-01 00:00:00","node":"n1","a":1.5,"b":2}',
        '{"time":"2024-01-01 00:10:00","node":" 007","a":null,"b":-4.5}',
    ]


def test_a_key_that_first_occurs_late_in_a_json_file_is_a_column():
    path = saved('{"a/b": 1}\n' * 3000 + '{"A/b": 2, "c": {"d": [3]}}\n', "in.jsonl")
    lines = copied(path, carry="all", columns={}).splitlines()
    assert (lines[0], lines[-1]) == ("a/b,A/b,c", ',2,"{""d"":[3]}"')


def test_parquet_keeps_its_types():
    duckdb.sql(
        "COPY (SELECT TIMESTAMP '2024-01-01' + to_hours(range) AS time, '00' || range AS node,"
        " range AS count, range / 3 AS v, range > 0 AS open FROM range(3)) TO 'in.parquet'"
    )
    copied("in.parquet", "out.parquet", carry="all", columns={})
    before, after = duckdb.sql("FROM 'in.parquet'"), duckdb.sql("FROM 'out.parquet'")
    assert (after.types, after.fetchall()) == (before.types, before.fetchall())
    assert read("in.parquet", ["v", "open"]).values[1].tolist() == [1 / 3, 1]


def stopped_once(graph):
    assert not graph.run(lambda rows, _: rows and graph.stop()).complete
    return graph


def long_log(order=1):
    return saved("t,k,v\n" + "".join(f"{t},n{t % 7},1\n" for t in range(90_000)[::order]))


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_restored_graph_adds_to_its_table(name):
    expected = copied(long_log(), name, key="k")
    stopped_once(copying("in.csv", name, key="k")).save("state")
    graph = copying("in.csv", name, key="k")
    graph.restore("state")
    graph.run()
    assert Path(name).read_text() == expected


@pytest.mark.parametrize(("name", "order"), [("out.parquet", 1), ("out.csv", -1)])
def test_a_table_that_cannot_be_added_to_says_so(name, order):
    graph = copying(long_log(order), name)
    assert not graph.run(lambda rows, _: rows > 40_000 and graph.stop()).complete
    before = read(name).values
    with pytest.raises(kf.UsageError, match="cannot be added to"):
        graph.run()
    assert np.array_equal(read(name).values, before)


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failed_run_leaves_the_earlier_file(name):
    Path(name).write_text("precious")
    with pytest.raises(kf.DataError, match="oops"):
        copied(saved("v\n" + "1\n" * 300_000 + "oops\n"), name)
    assert (Path(name).read_text(), sorted(os.listdir())) == ("precious", ["in.csv", name])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"out": "out.csv.gz"}, "cannot write .gz"), ({"integers": "nose"}, "'nose', which is no")],
)
def test_mistakes_in_a_sink_are_named(options, message):
    with pytest.raises(kf.UsageError, match=message):
        copied(saved(LOG), **options)
