"""Ordinary data that resembles a date, a unit, a comment or a truncated cell."""

import numpy as np
import pytest

from kafflow.errors import KafflowError
from tests.tables.helpers import piped, read, saved, seconds

parametrize_source = pytest.mark.parametrize("create_source", [saved, piped])


def format_table(header, rows):
    return "".join(f"{line}\n" for line in [*filter(None, [header]), *rows])


@parametrize_source
@pytest.mark.parametrize("header", ["time,v", '"time","v"', "# Logger 7\ntime,v"])
def test_concatenated_files_may_each_have_a_byte_order_mark(create_source, header):
    text = "".join(f"\ufeff{header}\n2024-03-1{day} 10:00,{day}.5\n" for day in range(3, 7))
    result = read(create_source(text))
    assert result.values.tolist() == [3.5, 4.5, 5.5, 6.5]
    assert result.time.tolist() == seconds(*(f"2024-03-1{day} 10:00" for day in range(3, 7)))


@pytest.mark.parametrize(
    ("title", "start", "step"),
    [
        ("energy_wh", 20100101, 1),
        ("rows_updated", 900_000_000, 1000),
        ("cpu_time", 900_000_000, 1000),
        ("freq_at_peak", 2_400_000_000, 1000),
        ("Sales to date", 30_000, 500),
        ("birth_date", 19800101, 0),
    ],
)
def test_a_reading_does_not_replace_the_time_column(title, start, step):
    values = [start + step * index for index in range(20)]
    rows = (f"{index},{value},1.5" for index, value in enumerate(values))
    result = read(saved(format_table(f"t,{title},v", rows)))
    assert (result.time.tolist(), result.values[:, 0].tolist()) == (list(range(20)), values)


@pytest.mark.parametrize(
    ("header", "start", "suffix"),
    [("order_id,v", 20240101, ",1.5"), ("", 2_400_000_000, ",-50.5"), ("", 1_000_000_000, "")],
)
def test_a_first_column_of_large_numbers_is_not_the_time(header, start, suffix):
    values = list(range(start, start + 20))
    result = read(saved(format_table(header, (f"{value}{suffix}" for value in values))))
    assert result.values.reshape(20, -1)[:, 0].tolist() == values


@pytest.mark.parametrize("title", ["created_at", "lastUpdated", "updated_at_s", "event_time"])
def test_unix_times_take_precedence_over_elapsed_times(title):
    rows = (f"{index},{1_700_000_000 + index}" for index in range(3))
    assert read(saved(format_table(f"t,{title}", rows))).time[0] == 1_700_000_000


def test_a_duration_beside_a_date_is_not_a_time_of_day():
    result = read(saved("date,seconds\n2024-03-14,1200\n2024-03-15,1315\n"))
    assert result.values.tolist() == [1200, 1315]
    assert result.time.tolist() == seconds("2024-03-14", "2024-03-15")


@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("flat", ["1A", "2A", "2B"]),
        ("band", ["4G", "5G", "4G"]),
        ("register", ["0xA", "0xA", "0xA"]),
        ("lat", ["0.5N", "0.2N", "0.1S"]),
        ("position", ["33.9°S", "33.8°S", "33.7°S"]),
    ],
)
def test_labels_and_coordinates_are_not_numbers_with_units(title, cells):
    rows = (f"{index},{cell},{index}.5" for index, cell in enumerate(cells))
    assert read(saved(format_table(f"t,{title},v", rows))).values.tolist() == [0.5, 1.5, 2.5]


def test_a_requested_column_keeps_its_unit_but_never_drops_a_hemisphere():
    path = saved("t,current,lon\n0,1A,3.5W\n1,2A,3.6W\n")
    assert read(path, "current").values.tolist() == [1, 2]
    with pytest.raises(KafflowError, match=r"3\.5W"):
        read(path, "lon")


@parametrize_source
def test_a_unit_after_a_timestamp_is_not_a_zone_name(create_source):
    text = "time,memory\n2024-03-15 10:00:00,2 MB\n2024-03-15 10:01:00,3 MB\n"
    assert read(create_source(text), "memory").values.tolist() == [2, 3]


@parametrize_source
def test_a_key_with_a_comment_prefix_keeps_its_row_of_missing_values(create_source):
    result = read(create_source("id,v\n#1,1\n#2,\n# paused\n#3,3\n#4,4\n"), "v")
    np.testing.assert_array_equal(result.values, [1, np.nan, 3, 4])


@parametrize_source
def test_a_last_number_may_lack_the_exponent_of_the_others(create_source):
    result = read(create_source("t,v\n0,4.5e-05\n1,9.25e-05\n2,0.00012"))
    assert result.values.tolist() == [4.5e-5, 9.25e-5, 0.00012]


@parametrize_source
@pytest.mark.parametrize("cell", ["#WERT!", "#¡VALOR!", "#N/D", "#SPILL!"])
def test_a_row_that_starts_with_a_spreadsheet_error_is_not_a_comment(create_source, cell):
    text = f"a,b\n1,2\n{cell},3\n4,5\n6,7\n"
    assert read(create_source(text), "b").values.tolist() == [2, 3, 5, 7]
    with pytest.raises(KafflowError, match=f"holds {cell}"):
        read(create_source(text), "a")
