import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import kafflow as kf
from tests.helpers import read

pytestmark = pytest.mark.usefixtures("folder")
EXPECTED = [[1.5, -2], [0.25, 1000], [3, 0.004]]


def read_table(text, columns=("u", "y"), name="in.csv", **settings):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return read({"type": "csv_source", "path": name, "columns": list(columns), **settings})


def write(sink, **arrays):
    inlets = {
        name: kf.blocks.Inlet(width=array[0].size, dtype=array.dtype.name)
        for name, array in arrays.items()
    }
    graph = kf.Graph(inlets | {"sink": sink})
    graph.process(**arrays)
    graph.finish()


@pytest.mark.parametrize(
    "text",
    [
        "u,y\n1.5,-2\n0.25,1000\n3,4e-3\n",
        "u,y\r\n1.5,-2\r\n0.25,1000\r\n3,4e-3",
        "\ufeffU , Y\n 1.5, -2\n0.25, 1000\n3 ,4E-3\n",
        "u;y\n1,5;-2\n0,25;1000\n3;0,004\n",
        "y\tnote\tu\n-2\ta\t1.5\n1000\tb\t0.25\n.004\t\t3\n",
        '"u","y"\n"1,5","-2"\n"0,25","1000"\n"3","0,004"\n',
        "Logger 7\n\nu,y\n1.5,-2\n0.25,1000\n3,0.004\n",
        "u,y\n1.5,-2\n\n0.25,1000\n3,0.004\n,\n\n\n",
        "Logger 7,\n,\nu,y\n1.5,−2\r\n  \n0.25,1000\n3,0.004\r\n",
        "# made on Monday, at noon\nu;y\n1.5;-2\n0.25;1000\n3;0.004\n",
        'u,y,note\n1.5,-2,"two\nlines"\n0.25,1000,\n3,0.004,\n',
        "u,y,\n1.5,-2,\n0.25,1000,\n3,0.004,\n",
    ],
)
def test_a_table_as_people_save_it_reads_the_same(text):
    assert read_table(text)[0].tolist() == EXPECTED


def test_a_table_with_no_header_goes_by_position():
    assert read_table("-2,1.5\n1000,0.25\n0.004,3\n", [2, 1])[0].tolist() == EXPECTED


def test_a_name_that_looks_like_a_pattern_or_sql_is_only_a_name():
    Path("in1.csv").write_text("u,y\n9,9\n")
    text = 'a\'b,"c""d"\n1.5,-2\n0.25,1000\n3,0.004\n'
    assert read_table(text, ["a'b", 'c"d'], name="in[1].csv")[0].tolist() == EXPECTED


@pytest.mark.parametrize("rows", [5, 5000])
def test_a_torn_last_line_costs_only_its_own_cells(rows):
    found = read_table("u,y\n" + "1,2\n" * rows + "3")[0]
    assert np.array_equal(found, [[1, 2]] * rows + [[3, np.nan]], equal_nan=True)


def test_no_row_goes_without_a_word():
    rows, summary = read_table("u,y\n1,2\n,\n\n3,4\n,\n,\n")
    assert np.array_equal(rows, [[1, 2], [np.nan, np.nan], [3, 4]], equal_nan=True)
    assert "source: blank lines and empty rows at the end, left out: 2" in summary.notes
    rows = read_table("u,y\n" + "1,2\n" * 50 + ",\n" * 200_000 + "3,4\n")[0]
    assert (len(rows), np.isnan(rows).sum(), rows[-1, 0]) == (200_051, 400_000, 3)
    assert np.array_equal(read_table("v\n1\n\n3\n", ["v"])[0], [1, np.nan, 3], equal_nan=True)


@pytest.mark.parametrize(("first", "rows"), [("NA,1", 3), ("1.5,ERR", 3), ("u,y", 2)])
def test_a_first_row_of_data_is_not_taken_for_a_header(first, rows):
    assert len(read_table(f"{first}\n2.5,3\n4.5,5\n", [1])[0]) == rows


def test_wide_tables_and_long_cells_are_read():
    names = ",".join(f"x{i}" for i in range(400))
    assert read_table(f"{names}\n" + ("1," * 399 + "2\n") * 5000, ["x399"])[0].sum() == 10_000
    assert read_table("u,y\n" + f"1,{'long' * 3000}\n" * 5000, ["u"])[0].sum() == 5000


def test_a_late_fraction_is_not_rounded():
    assert read_table("u,y\n" + "1,2\n" * 40_000 + "0.4,2\n")[0][-1, 0] == 0.4


def test_missing_cells_are_nan_and_counted():
    rows, summary = read_table("u,y\n1,\nNA,2\n-200.0,MM\n", missing=[-200, "MM"])
    assert np.array_equal(rows, [[1, np.nan], [np.nan, 2], [np.nan, np.nan]], equal_nan=True)
    assert "source: column 'u' has 2 missing cells" in summary.notes


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("u,yy\n1,2\n", "no column 'y'; did you mean 'yy'"),
        ("u,y\n1,2\n3,oops\n", "column 'y' holds oops, which is not a number"),
        ("u;y\n1,5;2\n1.234;3\n", "holds 1.234"),
        ('u,y\n"1,234",2\n', "decimals or thousands"),
        ("u,y,y\n1,2,3\n", "two columns named 'y'"),
        ("u,y\n", "no rows"),
        ("", "is empty"),
        ("u,y\n" + "1,2\n" * 50 + "1,2,3\n" * 5, "the row 1 2 3 has more than 2 cells"),
        ("u,y\n" + "1,2\n" * 5000 + "1,5,2,5", "more than 2 cells"),
        ("day,u,y\nMon,1,2\nTotal,1,2\n", "is a total"),
        (b"u,y,\xb0C\n1,2,3\n", "encoding"),
    ],
    ids=range(11),
)
def test_what_cannot_be_settled_is_named(text, message):
    with pytest.raises(kf.KafflowError, match=message):
        read_table(text)


@given(arrays(float, st.tuples(st.integers(1, 9), st.integers(1, 3)), elements=st.floats()))
def test_numbers_come_back_from_a_table_exactly(table):
    names = ["x"] if table.shape[1] == 1 else [f"x_{i}" for i in range(table.shape[1])]
    write(kf.blocks.CSVSink(path="out.csv", columns={"x": "x"}), x=table)
    with Path("out.csv").open() as file:
        cells = [[float(row[name] or "nan") for name in names] for row in csv.DictReader(file)]
    assert np.array_equal(cells, table, equal_nan=True)
    found = read({"type": "csv_source", "path": "out.csv", "columns": names})[0]
    assert np.array_equal(found.reshape(table.shape), table, equal_nan=True)


def test_column_names_stay_text_in_a_spreadsheet():
    columns = {"=1+1": "x", "a,b": "x", "z": "z"}
    write(kf.blocks.CSVSink(path="out.csv", columns=columns), x=np.ones(1), z=np.array([2 - 3j]))
    assert Path("out.csv").read_text() == '\'=1+1,"a,b",z_real,z_imag\n1.0,1.0,2.0,-3.0\n'


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<c8", "<i2", "<f2", "?"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_array_of_numbers_is_read(dtype, order, rng):
    array = np.asarray(10 * rng.normal(size=(30_000, 3)), order=order).astype(dtype)
    np.save("in.npy", array)
    assert np.array_equal(read({"type": "array_source", "path": "in.npy"})[0], array)


@pytest.mark.parametrize("shape", [(70_000,), (5, 3)])
def test_an_array_is_written_as_numpy_would(shape, rng):
    array = rng.normal(size=shape).astype(np.float32)
    np.save("expected.npy", array)
    write(kf.blocks.ArraySink(input="x", path="out.npy"), x=array)
    assert Path("out.npy").read_bytes() == Path("expected.npy").read_bytes()


@pytest.mark.parametrize("array", [np.array([print]), np.array(["a"]), np.zeros((2, 2, 2)), None])
def test_pickles_text_cubes_and_cut_off_arrays_are_refused(array):
    np.save("in.npy", np.zeros(100) if array is None else array)
    if array is None:
        Path("in.npy").write_bytes(Path("in.npy").read_bytes()[:-8])
    with pytest.raises(kf.UsageError, match=r"in\.npy (must hold numbers|is cut off)"):
        read({"type": "array_source", "path": "in.npy"})
