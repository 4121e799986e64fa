import csv
import gzip

import numpy as np
import pytest

import kafflow as kf
from tests.tables.helpers import piped, read, saved

EXPECTED = [[1.5, -2], [0.25, 1000], [3, 0.004]]
from_file_and_pipe = pytest.mark.parametrize("given", [saved, piped])


@from_file_and_pipe
@pytest.mark.parametrize(
    "text",
    [
        "u,y\r1.5,-2\r0.25,1000\r3,4e-3",
        "\ufeffu , y\r\n 1.5, -2\r\n0.25, 1000\r\n3 ,4E-3\r\n",
        "u;y\n1,5;-2\n0,25;1000\n3;0,004\n",
        "u;y\n1,5;-2\n0,25;1000\n3;0.004\n",
        "u\ty\n1,5\t-2,0\n0,25\t1000,0\n3,0\t0,004\n",
        "Site: north, hut 2\nu,y\n1.5,-2\n0.25,1000\n3,0.004\n",
        'note\tu\ty\n"two\nlines"\t1.5\t-2\nb\t0.25\t1000\n\t3\t.004\n',
        "Logger 7\n\nu,y\n1.5,-2\n\n0.25,1000\n3,0.004\n,\n\n",
        "Rate,100\nGain,2\nu,y\nV,V\n1.5,-2\n0.25,1000\n3,0.004\n",
        '"TOA5","hut","CR1000","7"\n"u","y"\n"V","mA"\n"Avg","Smp"\n1.5,-2\n0.25,1000\n3,0.004\n',
        "# made on Monday, at noon\nu;y\n1.5;-2\n0.25;1000\n3;0.004\n",
        "".join(f"# remark {i}\n" for i in range(40)) + "u,y\n1.5,-2\n0.25,1000\n3,0.004\n",
        '{"u": 1.5, "y": -2}\n\n{"y": 1000, "u": "0.25"}\n{"u": 3, "y": 4e-3, "note": "a"}\n',
    ],
    ids=range(13),
)
def test_the_columns_of_numbers_are_found_unaided(given, text):
    found = read(given(text), format="jsonl" if text.startswith("{") else None)
    assert (found.values.tolist(), found.streams["x"].names) == (EXPECTED, ("u", "y"))


@from_file_and_pipe
def test_decimal_commas_are_not_taken_for_delimiters(given):
    assert read(given("34,11;6,33\n61,99;-20,1\n")).values.tolist() == [
        [34.11, 6.33],
        [61.99, -20.1],
    ]


@from_file_and_pipe
@pytest.mark.parametrize(
    ("rows", "decimal"),
    [
        ('987.2,516\n"-1,044.3",3868', None),
        ('987.2,516\n"-1,044.3","3,868"', "."),
        ("987,2;516\n−1.044,3;3868", None),
        ("987,2;516\n-1.044,3;3.868", ","),
        ("987,2;516\n-1 044,3;3\u202f868", None),
        ("987.2;516\n-1'044.3;3’868", None),
    ],
)
def test_thousands_may_be_set_apart(given, rows, decimal):
    text = ("u;y\n" if ";" in rows else "u,y\n") + rows
    assert read(given(text), decimal=decimal).values.tolist() == [[987.2, 516], [-1044.3, 3868]]


@pytest.mark.parametrize(
    ("text", "decimal"),
    [
        ('u,y\n"1,044.3","3,868"\n', None),
        ("u;y\n1,044.3;3,868\n", None),
        ("u;y\n1.044,3;3.868\n", None),
        ("u;y\n" + "1.044;1\n" * 3000 + "1.044,3;1\n", None),
        ("u,y\n10.100.100.100,1\n", None),
        ("u;y\n1.04,3;1\n", ","),
        ("u;y\n0.125;1\n", ","),
        ("1 100\n2 200\n", None),
    ],
    ids=range(8),
)
def test_what_only_might_be_thousands_is_refused(text, decimal):
    with pytest.raises(kf.KafflowError, match=r"`decimal`|`delimiter` to space"):
        read(saved(text), decimal=decimal)


@from_file_and_pipe
def test_aligned_columns_need_the_option_that_the_message_names(given):
    text = "   u     y\n 1.5    -2\n0.25  1000\n   3 0.004\n"
    for columns in None, "y", 2:
        with pytest.raises(kf.KafflowError, match="set `delimiter` to space"):
            read(given(text), columns)
    assert read(given(text), delimiter="space").values.tolist() == EXPECTED


@from_file_and_pipe
@pytest.mark.parametrize("encoding", ["utf-16", "latin-1"])
def test_another_encoding_needs_the_option_that_the_message_names(given, encoding):
    text = "°C,y\n1.5,-2\n0.25,1000\n3,0.004\n".encode(encoding)
    with pytest.raises(kf.KafflowError, match="`encoding`"):
        read(given(text))
    assert read(given(text), ["°C", "y"], encoding=encoding).values.tolist() == EXPECTED


@from_file_and_pipe
@pytest.mark.parametrize("top", ["v\n", "", "Hut 7, north\nv\n"])
def test_an_empty_line_of_a_lone_column_is_a_gap(given, top):
    assert np.array_equal(read(given(top + "1\n\n3\n")).values, [1, np.nan, 3], equal_nan=True)


@from_file_and_pipe
@pytest.mark.parametrize("rows", [2, 3000])
def test_a_quote_that_is_left_open_hides_no_row_silently(given, rows):
    top = "v,note\n" + '1,"a"\n' * rows
    assert read(given(top + '2,"torn')).values[-1] == 2
    assert "1 lines lay within quotes" in read(given(top + '2,"a\n3,b"\n4,c\n')).notes
    with pytest.raises(kf.KafflowError, match="never closed"):
        read(given(top + '2,"a\n3,b\n4,c\n'))


def test_a_late_comma_in_a_lone_column_is_not_cut_off():
    with pytest.raises(kf.DataError, match="holds 1,5"):
        read(saved("v\n" + "1\n" * 5000 + "1,5\n"))


def test_a_packed_file_is_read_even_if_it_is_larger_than_the_readers_memory():
    packed = gzip.compress(b"u,note\n" + b"1,%b\n" % (b"a" * 100) * 200_000)
    assert read(saved(packed, "in.csv.gz")).values.sum() == 200_000
    with pytest.raises(kf.KafflowError, match="cannot be unpacked"):
        read(saved(packed[:-20], "in.csv.gz"))


@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ("3", ("3",)),
        (3, ("c",)),
        (["2", "C"], ("b", "c")),
        (["Temp", "°C", "b"], ("Temp, °C", "b")),
        (["temp, °c"], ("Temp, °C",)),
    ],
)
def test_a_column_goes_by_its_name_and_else_by_its_position(columns, names):
    path = saved('3,b,c,"Temp, °C"\n1,2,3,4\n5,6,7,8\n')
    assert read(path, columns).streams["x"].names == names


def test_a_column_that_starts_late_is_judged_by_what_it_holds():
    found = read(saved("a,late,event\n" + "1,,\n" * 3000 + "2,0.5,reset\n"))
    assert (found.streams["x"].names, found.values[-1].tolist()) == (("a", "late"), [2, 0.5])
    assert "not used: 'event'" in found.notes


def test_a_recurring_word_is_neither_units_nor_a_reason_to_drop_a_column():
    path = saved("a,b\nMM,MM\n1,MM\n2,MM\n3,MM\nMM,4\n5,MM\n")
    with pytest.raises(kf.DataError, match=r"holds MM.*`missing`"):
        read(path)
    assert read(path, missing="mm").values.shape == (6, 2)


@pytest.mark.parametrize("sentinel", [-200, -9999, 999.9])
def test_a_likely_sentinel_gets_a_note_until_it_is_declared(sentinel, rng):
    values = rng.normal(20, 5, 500).round(2)
    values[::50] = sentinel
    path = saved("v\n" + "\n".join(map(str, values)))
    assert f"{sentinel} stands in 10 cells of column 'v'" in read(path).notes
    found = read(path, missing=str(sentinel))
    assert (np.isnan(found.values).sum(), found.notes) == (
        10,
        "log: column 'v' has 10 missing cells",
    )


def test_a_round_number_among_its_like_gets_no_note():
    assert read(saved("v\n" + "\n".join(map(str, [*range(-200, 100)] * 5)))).notes == ""


def test_an_output_may_have_no_columns():
    source = kf.blocks.TableSource(path=saved("a\n1\n2\n"), columns={"a": "a", "none": []})
    both = kf.blocks.Stack(inputs=["log.none", "log.a"])
    graph = kf.Graph({"log": source, "both": both, "y": kf.blocks.Outlet(input="both")})
    assert graph.finish().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "name", "settings", "message"),
    [
        ("u,y\n", "in.csv", {}, "no rows of data"),
        ("a,b\nx,y\nz,w\n", "in.csv", {}, "no column of numbers"),
        ("1,2\n3,4\n", "in.csv", {"columns": "y"}, "no row of names, so give a position"),
        ("u,y\n1,2\n", "in.csv", {"columns": "7"}, "2 columns, not 7"),
        ("Hut\n1,2\n3,4\n", "in.csv", {}, "more than 1 cells.*`skip_rows`"),
        ("u\n1\n", "in.xlsx", {}, "save it as CSV"),
        ("u\n1\n", "in.parquet", {}, "`format`"),
        ('{"u": 1}\n[2]\n', "in.jsonl", {}, r"the row \[2\] is not a JSON object"),
        ('{"u": 1}\n{"u": \n', "in.jsonl", {}, "Malformed JSON"),
        (f"k,t,u\n{'x' * 65},0,1\n", "in.csv", {"key": "k"}, "a key may have at most 64 bytes"),
        ("u\n1\n", "in.csv", {"columns": 0}, "a column's name, or its position from 1"),
    ],
    ids=range(11),
)
def test_what_cannot_be_read_is_named(text, name, settings, message):
    with pytest.raises(kf.KafflowError, match=message):
        read(saved(text, name), **settings)


def test_a_block_used_again_sees_the_file_as_it_is_now():
    source = kf.blocks.TableSource(path=saved("a\n1\n"))
    blocks = {"log": source, "y": kf.blocks.Outlet(input="log")}
    assert kf.Graph(blocks).finish().tolist() == [1]
    saved("a;b\n2;3\n")
    assert kf.Graph(blocks).finish().tolist() == [[2, 3]]


def test_text_is_refused_where_numbers_are_needed():
    blocks = {"log": kf.blocks.TableSource(path=saved("a\n1\n"))}
    with pytest.raises(kf.UsageError, match="input is text, but must be numbers"):
        kf.Graph(blocks | {"y": kf.blocks.Gain(input="log.key", factor=2)})


def test_each_logger_file_gives_the_values_of_its_manifest(data):
    with (data / "loggers/MANIFEST.tsv").open(encoding="utf-8") as manifest:
        entries = list(csv.DictReader(manifest, delimiter="\t"))
    assert entries
    for entry in entries:
        path, position = data / "loggers" / entry["file"], int(entry["column_index0"]) + 1
        settings = {"missing": entry["missing_marker"].split()}
        if "space-aligned" in entry["quirks"]:
            with pytest.raises(kf.KafflowError, match="set `delimiter` to space"):
                read(path, entry["column"])
            settings["delimiter"] = "space"
        for column in {position, entry["column"]} - {"(no header)"}:
            found = read(path, column, **settings)
            values = found.values[:: -1 if "newest row first" in entry["quirks"] else 1]
            valid = values[~np.isnan(values)]
            expected = [entry[key] for key in ("rows", "valid_rows", "first_value", "mean")]
            figures = len(values), len(valid), valid[0], valid.mean()
            assert figures == pytest.approx(list(map(float, expected)), rel=1e-8), path.name
            assert not (np.diff(found.time) < 0).any(), path.name
