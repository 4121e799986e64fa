"""A last line without a line end may be complete or truncated."""

import numpy as np
import pytest

import kafflow as kf
from tests.tables.helpers import piped, read, saved, seconds

parametrize_source = pytest.mark.parametrize("create_source", [saved, piped])


def format_log(cells):
    return "t,v\n" + "\n".join(f"{index},{cell}" for index, cell in enumerate(cells))


@parametrize_source
@pytest.mark.parametrize("template", ["{:.2f}", "{:.0f}", "{:.1e}", "{:.1f} °C", '"{:.1f}"'])
def test_no_prefix_of_the_last_line_yields_a_wrong_value(create_source, template, rng):
    cells = [template.format(value) for value in rng.normal(-213, 5, 40)]
    expected = [float(cell.strip('"°C ')) for cell in cells]
    data = format_log(cells).encode()
    for end in range(data.rindex(b"\n") + 1, len(data)):
        values = read(create_source(data[:end]), "v").values
        assert values[:39].tolist() == expected[:39]
        assert np.isnan(values[39:]).all() or values[39:].tolist() == expected[39:], data[:end][
            -12:
        ]
    result = read(create_source(data), "v")
    assert (result.values.tolist(), "truncated" in result.notes) == (expected, False)


@parametrize_source
@pytest.mark.parametrize(
    "cells",
    [[21.5, 22.5, 23], [*range(40, 8, -1)], [120] * 30 + [0], [57, 83, 4], [1.25, 1.5] * 20 + [2]],
    ids=range(5),
)
def test_a_complete_last_line_keeps_its_value(create_source, cells):
    assert read(create_source(format_log(cells))).values.tolist() == cells


@parametrize_source
def test_a_cell_that_may_be_truncated_gets_a_note(create_source):
    result = read(create_source(format_log([21.25, 21.5, 21.75, 21.5])))
    assert result.values[-1] == 21.5
    assert "'21.5' may be truncated" in result.notes


@parametrize_source
@pytest.mark.parametrize("comment", ["", "# pause\n"])
def test_a_truncated_timestamp_is_ignored(create_source, comment):
    text = f"time,v\n2024-01-01 10:10,1\n{comment}2024-01-01 10:20,2\n2024-01-01 10:3"
    result = read(create_source(text))
    assert result.time.tolist() == seconds("2024-01-01 10:10", "2024-01-01 10:20")
    assert "truncated cell '2024-01-01 10:3' was ignored" in result.notes


@parametrize_source
def test_the_last_cell_of_a_short_row_is_ignored_unless_it_is_complete(create_source):
    text = "a,b\n1.25,1\n1.5,2\n"
    assert read(create_source(text + "1.2"), "a").values.tolist() == [1.25, 1.5]
    assert read(create_source(text + "1.75"), "a").values.tolist() == [1.25, 1.5, 1.75]


@parametrize_source
def test_nul_padding_after_a_power_failure_is_ignored(create_source):
    assert read(create_source("t,v\n1,21.50\n2,21.75\n" + "\0" * 500)).values.tolist() == [
        21.5,
        21.75,
    ]


@parametrize_source
@pytest.mark.parametrize(("last_line", "expected"), [('{"v": 2', [21]), ('{"v": 22}', [21, 22])])
def test_only_a_truncated_json_line_is_ignored(create_source, last_line, expected):
    result = read(create_source('{"v": 21}\n' + last_line))
    assert result.values.tolist() == expected
    assert ("is truncated" in result.notes) == (expected == [21])


def test_a_line_that_is_appended_after_opening_yields_no_wrong_value():
    source = kf.blocks.TableSource(path=saved("t,v\n1,21.5\n2,22.5\n"))
    graph = kf.Graph({"log": source, "y": kf.blocks.Outlet(input="log")})
    with source.path.open("a") as file:
        file.write("3,2")
    assert graph.finish().tolist() == [21.5, 22.5]
