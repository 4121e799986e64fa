"""Many columns are converted together, to the same results as a few."""

import json

import duckdb
import numpy as np
import pytest

import kafflow as kf
from kafflow.tables import sql
from kafflow.tables.titles import distinct
from tests.tables.helpers import copied, piped, read, saved

WIDTH = 300
TITLES = [f"s{index}" for index in range(WIDTH)]


def text_of(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [TITLES[: len(rows[0])], *rows])


@pytest.fixture
def table(rng):
    values = rng.integers(-999, 999, (12, WIDTH)) / 4
    values[rng.random(values.shape) < 0.1] = np.nan
    return values


@pytest.mark.parametrize("given", [saved, piped])
def test_each_column_keeps_its_values_and_its_decimal_mark(given, table):
    cells = [[f"{value:.2f}".replace("nan", "n/a") for value in row] for row in table]
    for row in cells:
        row[::2] = [cell.replace(".", ",") for cell in row[::2]]
    order = [*range(WIDTH)][::-1]
    found = read(given(text_of(cells, ";")), [TITLES[index] for index in order])
    np.testing.assert_array_equal(found.values, table[:, order])


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_numbers_come_back_from_each_format(name, table):
    copied(saved(text_of(table)), name)
    np.testing.assert_array_equal(read(name).values, table)


def test_an_object_may_lack_keys_or_have_them_in_another_order():
    whole = dict(zip(TITLES, range(WIDTH), strict=True))
    rows = [whole, dict(reversed(whole.items())), {"s7": 1}, whole | {"s0": None}]
    found = read(saved("\n".join(map(json.dumps, rows)), "in.jsonl")).values
    expected = [[row.get(title) for title in TITLES] for row in rows]
    np.testing.assert_array_equal(found, np.array(expected, float))


def test_carried_cells_stay_as_they_are():
    text = text_of([[f"{row}{'0' * (column % 11)}" for column in range(WIDTH)] for row in (1, 2)])
    assert copied(saved(text), carry="all", columns={}) == text


def test_a_bad_cell_is_named_with_its_column():
    rows = [[1] * WIDTH for _ in range(5)]
    rows[4][123] = "oops"
    with pytest.raises(kf.DataError, match="column 's123' holds oops, which is not a number"):
        read(saved(text_of(rows)))


def test_each_column_of_parquet_gets_the_type_that_fits_all_its_rows():
    rows = [[1, 1, 1, "2024-01-01", ""]] * 100 + [[2, 2.5, "02", "2024-01-02", "true"]]
    copied(saved(text_of(rows)), "out.parquet", carry="all", columns={}, time=[])
    types = list(map(str, duckdb.sql("FROM 'out.parquet'").types))
    assert types == ["BIGINT", "DOUBLE", "VARCHAR", "DATE", "BOOLEAN"]


def test_more_columns_need_no_more_queries_or_conversions(monkeypatch):
    queries, connect = [], sql.connect

    class Recording:
        def __init__(self):
            self._connection = connect()

        def __enter__(self):
            return self

        def __exit__(self, *_):
            self._connection.close()

        def sql(self, query):
            queries.append(query)
            return self._connection.sql(query)

    def work(width):
        queries.clear()
        copied(saved(text_of([[1, "", "a"] * (width // 3)] * 3)), "out.parquet", carry="all")
        return len(queries), "".join(queries).count("try_cast")

    monkeypatch.setattr(sql, "connect", Recording)
    assert work(WIDTH) == work(WIDTH // 2)


def test_a_repeated_title_takes_the_first_number_that_is_free():
    assert distinct(["a", "a", "a_3", "a", "a", "a_3"]) == [
        "a",
        "a_2",
        "a_3",
        "a_4",
        "a_5",
        "a_3_2",
    ]
