"""Tables as loggers, dashboards and databases export them, from files and from pipes."""

import csv
import io
import json
import os
import random
from pathlib import Path

import duckdb
import numpy as np
import pytest

import kafflow as kf
from tests.tables.helpers import piped, read, saved, seconds

NAN = np.nan
parametrize_source = pytest.mark.parametrize("create_source", [saved, piped])


def assert_values(result, expected):
    np.testing.assert_array_equal(result.values, expected)


@parametrize_source
@pytest.mark.parametrize("seed", range(6))
def test_line_ends_comments_and_repeated_headers_do_not_change_values(create_source, seed):
    generator = random.Random(seed)
    delimiter = generator.choice(",;\t")
    expected = [[generator.randrange(-9999, 9999) / 100 for _ in range(2)] for _ in range(40)]
    heading = [["Logger 7"], ["time", "temp", "note", "rh"], ["s", "degC", "", "%"]]
    rows = list(heading)
    for index, (temperature, humidity) in enumerate(expected):
        if index and seed % 2 and generator.random() < 0.2:
            rows += generator.choice([heading, heading[1:], [["# restart"]], [[]]])
        rows.append([index, temperature, generator.choice(["", "a,b", "x\n# y"]), humidity])
    text = io.StringIO()
    for row in rows:
        line_end = generator.choice(["\n", "\r\n", "\r", "\r\r\n"])
        csv.writer(text, delimiter=delimiter).writerow(row)
        text.seek(text.tell() - 2)
        text.write(line_end)
        text.truncate()
    result = read(create_source(text.getvalue()), ["temp", "rh"])
    assert_values(result, expected)
    assert result.time.tolist() == list(range(40))


def test_a_lone_carriage_return_far_into_a_file_loses_no_character():
    text = "temp,rh\r\n" + "21.5,40\r\n" * 50_000 + "22.5,40\r23.5,40\r\n"
    assert read(saved(text), "temp").values[-3:].tolist() == [21.5, 22.5, 23.5]


@parametrize_source
def test_influxdb_tables_are_joined_by_column_name(create_source):
    text = (
        "#group,false,false,false,false,true\n#datatype,string,long,dateTime:RFC3339,double,string\n"
        "#default,_result,,,,\n,result,table,_time,_value,_field\n"
        ",,0,2026-03-14T00:00:00Z,20.5,temp\n,,0,2026-03-14T01:00:00Z,21.5,temp\n"
        ",,0,2026-03-14T02:00:00Z,22.5,temp\n\n"
        "#group,false,false,true,false,false,true\n"
        "#datatype,string,long,string,long,dateTime:RFC3339,string\n"
        "#default,_result,,,,,\n,result,table,host,_value,_time,_field\n"
        ",,1,shed,50,2026-03-14T00:00:00Z,rh\n"
    )
    result = read(create_source(text), "_value", key="_field")
    assert_values(result, [20.5, 21.5, 22.5, 50])
    assert result.time[-1] == seconds("2026-03-14")[0]
    assert "not in the first header, ignored: 'host'" in result.notes


@parametrize_source
@pytest.mark.parametrize("row_count", [3, 3000])
def test_a_repeated_header_may_reorder_add_and_remove_columns(create_source, row_count):
    text = "a,b\n" + "1,2\n" * row_count + "b,a\n4,3\na,c,b\n5,0,6\nb,c\n8,0\na,b\n9,10\n"
    result = read(create_source(text), ["a", "b"])
    assert_values(result, [[1, 2]] * row_count + [[3, 4], [5, 6], [NAN, 8], [9, 10]])
    assert "repeated headers, skipped: 4" in result.notes


@parametrize_source
def test_concatenated_exports_may_differ_in_their_preambles(create_source):
    export = '"TOA5","hut","CR1000","{0}"\n"TIMESTAMP","RECORD","T"\n"TS","RN","C"\n"","","Avg"\n'
    export += "".join(f'"2024-04-0{{0}} 0{hour}:00:00",{hour},{{0}}.5\n' for hour in range(6))
    assert_values(
        read(create_source(export.format(1) + export.format(2)), "T"), [1.5] * 6 + [2.5] * 6
    )


@parametrize_source
@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("t,v\n# started\n1,5\n#2,9\n// note, with, commas, here\n3,6\n# end", {}),
        ("# made by logger\n1,5\n# pause\n3,6\n", {"columns": 2}),
        ("# t,v\n1,5\n3,6\n", {"columns": "v"}),
        ("# t v\n1 5\n# pause\n3 6\n", {"columns": "v", "delimiter": "space"}),
        ("v\n5\n# pause\n6\n", {}),
        ("id,v\na,5\n#2,6\n", {"columns": "v"}),
        ("id,v\n#1,5\n#2,6\n", {"columns": "v"}),
        ("u,v\n#N/A,5\n2,6\n", {"columns": "v"}),
    ],
    ids=range(8),
)
def test_comments_are_skipped_but_data_with_a_hash_is_not(create_source, text, settings):
    assert_values(read(create_source(text), **settings), [5, 6])


@parametrize_source
def test_a_station_row_below_the_header_is_skipped(create_source):
    text = (
        "observations;description;temperature\n09001;Unit;Grad C\nDatum;Uhrzeit (UTC);Temperatur\n"
        "15.03.26;04:00;21,95\n15.03.26;05:00;22,57\n15.03.26;06:00;23,10\n"
    )
    result = read(create_source(text), "temperature", date_order="dmy")
    assert_values(result, [21.95, 22.57, 23.1])
    assert result.time[0] == seconds("2026-03-15 04:00")[0]


@parametrize_source
@pytest.mark.parametrize(
    "text",
    [
        '"temp","rh"\n"1",21.5,40\n"2",22.5,41\n',
        "temp,rh\n2024-01-01 10:00,21.5,40\n2024-01-01 11:00,22.5,41\n",
        "time,temp\n2024-01-01 10:00,21.5,40\n2024-01-01 11:00,22.5,41\n",
        "n,temp\n7,21.5,OK\n9,22.5,OK\n",
    ],
    ids=range(4),
)
def test_a_header_with_too_few_names_is_aligned_by_the_data(create_source, text):
    assert_values(read(create_source(text), "temp"), [21.5, 22.5])


@parametrize_source
@pytest.mark.parametrize("text", ["temp,rh\n1,21.5,40\n2,22.5,41\n", "time,temp\n1,21,5\n2,19,7\n"])
def test_an_ambiguous_header_with_too_few_names_is_rejected(create_source, text):
    with pytest.raises(kf.KafflowError, match="has 2 names, and it is not clear"):
        read(create_source(text), "temp")


@parametrize_source
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["20.2 °C", "-1.5 °C", "", "3°C", "4"], [20.2, -1.5, NAN, 3, 4]),
        (["20,2 °C", "1.020,5 °C"], [20.2, 1020.5]),
        (["45%", "45.5 %"], [45, 45.5]),
        (["980 W", "1.25 kW", "500 mW", "0 W"], [980, 1250, 0.5, 0]),
        (["512 MiB", "1.5 GiB"], [512, 1536]),
        (["1e-3 m/s^2", "2E+1 m/s^2"], [0.001, 20]),
    ],
    ids=range(6),
)
def test_unit_suffixes_are_removed_and_prefixes_converted(create_source, cells, expected):
    text = "time;v\n" + "".join(f"{index};{cell}\n" for index, cell in enumerate(cells))
    result = read(create_source(text))
    assert_values(result, expected)
    assert "column 'v' has a unit suffix" in result.notes


@parametrize_source
@pytest.mark.parametrize(
    "cells",
    [
        ["20 °C", "21 °C", "70 °F"],
        ["1.5 K", "1.2 K", "950"],
        ["950", "960", "1.2 K"],
        ["21.4", "21.5", "SENSOR_FAULT"],
        ["21 V", "22 V", "2_1 V"],
    ],
    ids=range(5),
)
def test_a_cell_with_another_unit_or_a_stray_character_is_rejected(create_source, cells):
    with pytest.raises(kf.KafflowError, match="which is not a number"):
        read(create_source("v\n" + "".join(f"{cell}\n" for cell in cells)), "v")


@parametrize_source
def test_a_units_row_of_dashes_is_not_a_row_of_missing_values(create_source):
    assert_values(read(create_source("t,v\n-,-\n1,5\n2,6\n")), [5, 6])


@parametrize_source
@pytest.mark.parametrize("cell", ["21_4", "1e1_0", "+-1"])
def test_a_corrupted_number_is_missing(create_source, cell):
    result = read(create_source(f"t,v\n1,21.5\n2,{cell}\n3,21.6\n"))
    assert_values(result, [21.5, NAN, 21.6])
    assert "column 'v' has 1 missing cells" in result.notes


@parametrize_source
def test_quoted_cells_may_be_separated_by_tabs(create_source):
    text = '"site"\t"v"\n"north"\t"5"\n"south"\t"6"\n'
    assert_values(read(create_source(text), "v"), [5, 6])


def test_a_header_of_quantities_is_not_data():
    result = read(saved("400nm,500nm\n0.1,0.2\n0.3,0.4\n"))
    assert result.streams["x"].names == ("400nm", "500nm")


@parametrize_source
def test_words_for_missing_values_need_no_setting(create_source):
    words = ["-", "---", "?", "unavailable", "unknown", "#DIV/0!", "\\N", "<NA>", "-1.#IND"]
    text = "t,v\n0,1\n" + "".join(f"{index},{word}\n" for index, word in enumerate(words, 1))
    assert_values(read(create_source(text)), [1] + [NAN] * len(words))


@pytest.mark.parametrize("sentinel", [-999.9, 9.96921e36, -3.4028235e38])
def test_a_sentinel_is_recognised_after_storage_as_float32(sentinel):
    values = np.array([20.5, sentinel, 21.5, sentinel, 22.5, sentinel], np.float32)
    duckdb.sql(f"COPY (SELECT unnest({values.tolist()})::FLOAT AS v) TO 'in.parquet'")
    paths = [
        saved("v\n" + "".join(f"{value:{spec}}\n" for value in values.tolist()), f"{index}.csv")
        for index, spec in enumerate(["", ".9g", "f"])
    ]
    for path in ["in.parquet", *paths]:
        assert f"{sentinel:.10g} stands in 3 cells" in read(path).notes
        assert_values(read(path, missing=sentinel), [20.5, NAN, 21.5, NAN, 22.5, NAN])


@parametrize_source
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252", "shift_jis"])
@pytest.mark.parametrize("text", ["t\t°C\r\n1\t20.5\r\n", '{"t": 1, "°C": 20.5}\n'])
def test_another_encoding_is_rejected_until_it_is_set(create_source, encoding, text):
    with pytest.raises(kf.KafflowError, match=r"`encoding`.*utf-16.*cp1252"):
        read(create_source(text.encode(encoding)))
    assert_values(read(create_source(text.encode(encoding)), "°C", encoding=encoding), [20.5])


def test_an_invalid_byte_far_into_a_file_names_the_encodings():
    with pytest.raises(kf.KafflowError, match=r"`encoding`.*cp1252"):
        read(saved(b"k,v\n" + b"a,1\n" * 100_000 + b"\xe9,2\n"), key="k")


@parametrize_source
@pytest.mark.parametrize("indent", [None, 2])
def test_a_json_array_with_a_byte_order_mark_is_read(create_source, indent):
    text = "\ufeff" + json.dumps([{"v": 1}, {"v": 2.5}], indent=indent)
    assert_values(read(create_source(text)), [1, 2.5])


@pytest.mark.parametrize("name", ["a\\b[.csv", os.fsdecode(b"caf\xe9.csv"), "a*?.jsonl", "~'.csv"])
def test_any_file_name_is_read(name):
    text = '{"v": 1}\n' if name.endswith("jsonl") else "v\n1\n"
    assert_values(read(saved(text, name)), [1])
    assert os.listdir() == [name]


def test_rows_far_longer_than_the_first_ones_are_read():
    with Path("in.csv").open("w") as file:
        file.write("time,v,comment\n")
        file.writelines(f"{i},{i},{'x' * (1 if i < 70_000 else 8000)}\n" for i in range(74_000))
    assert_values(read("in.csv", "v"), np.arange(74_000))
    assert_values(read("in.csv", "v", time=[]), np.arange(74_000))
