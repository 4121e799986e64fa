"""Compressed files and workbooks."""

import bz2
import gzip
import io
import lzma
import zipfile
from compression import zstd
from datetime import date, datetime, time
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import kafflow as kf
from tests.tables.helpers import copied, piped, read, saved, seconds


def compress_zip(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("table", data)
    return buffer.getvalue()


def compress_zstd(data):
    return zstd.compress(data, options={zstd.CompressionParameter.checksum_flag: 1})


COMPRESSORS = {
    "gz": lambda data: gzip.compress(data, compresslevel=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": compress_zstd,
    "zip": compress_zip,
}
TABLES = {"csv": b"v\n21.5\n22.5\n", "jsonl": b'{"v": 21.5}\n{"v": 22.5}\n'}


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("suffix", TABLES)
def test_a_compressed_file_is_read_only_if_its_checksum_matches(compression, suffix):
    name = f"in.{suffix}.{compression}"
    data = bytearray(COMPRESSORS[compression](TABLES[suffix]))
    assert read(saved(bytes(data), name)).values.tolist() == [21.5, 22.5]
    data[data.find(b"22.5") if b"22.5" in data else len(data) // 2] ^= 1
    with pytest.raises(kf.KafflowError, match="cannot be unpacked"):
        read(saved(bytes(data), name))


def test_compressed_data_in_a_pipe_is_named():
    with pytest.raises(kf.KafflowError, match="gzip data"):
        read(piped(gzip.compress(TABLES["csv"])))


def save_workbook(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("in.xlsx")
    return "in.xlsx"


def test_a_workbook_gives_the_same_table_as_its_csv():
    rows = [
        [],
        [None, "Hut 7"],
        [None, "time", "site", "temp"],
        [None, datetime(2024, 3, 1, 23, 20, 1), "a\tb", 0.1 + 0.7],
        [],
        [None, datetime(2024, 3, 2, 1), 7, "#DIV/0!"],
        [None, datetime(2024, 3, 2, 2), "Süd", "-1.5"],
    ]
    text = (
        "time,site,temp\n2024-03-01 23:20:01,a\tb,0.7999999999999999\n"
        "2024-03-02 01:00:00,7,\n2024-03-02 02:00:00,Süd,-1.5\n"
    )
    assert copied(save_workbook(log=rows), key="site") == copied(saved(text), key="site")


def test_date_and_time_cells_make_one_timestamp():
    rows = [["Date", "Time", "v"], [date(2024, 3, 1), time(6, 30), 1]]
    assert read(save_workbook(log=rows)).time.tolist() == seconds("2024-03-01 06:30")


def test_the_sheet_is_found_by_its_columns_unless_it_is_set():
    path = save_workbook(
        empty=[], notes=[["About"]], north=[["a"], [1], [2]], south=[["a", "b"], [3, 4], [5, 6]]
    )
    result = read(path)
    assert result.values.tolist() == [1, 2]
    assert "the sheet 'north' was read" in result.notes
    assert read(path, "b").values.tolist() == [4, 6]
    for sheet in "South", 4:
        assert read(path, "a", sheet=sheet).values.tolist() == [3, 5]
    with pytest.raises(kf.KafflowError, match="did you mean 'south'"):
        read(path, sheet="soth")


def test_a_truncated_workbook_is_rejected():
    data = Path(save_workbook(log=[["v"], *np.ones((9, 1)).tolist()])).read_bytes()
    with pytest.raises(kf.KafflowError, match="cannot be unpacked"):
        read(saved(data[:-100], "in.xlsx"))


def test_text_with_the_suffix_xls_is_read_as_text():
    assert read(saved("t\tv\n1\t2.5\n", "in.xls")).values.tolist() == [2.5]
