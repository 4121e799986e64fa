from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kafflow as kf
from tests.tables.helpers import copied, piped, read, saved, seconds

MOMENTS = [datetime(2024, 4, 30, 23, 5, 9), datetime(2024, 5, 1), datetime(2024, 6, 13, 13, 0, 1)]


def table(*stamps, title="when"):
    return f"{title};v\n" + "".join(f"{stamp};{i}\n" for i, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S,%f",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y-%m-%d %I:%M:%S %p",
        "%Y/%m/%d %H:%M:%S",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%Y %H.%M.%S",
        "%m/%d/%Y, %I:%M:%S %p",
        "%m/%d/%y %H:%M:%S",
        "%Y%m%d_%H%M%S",
        "%Y%m%dT%H%M%SZ",
        "%d-%b-%Y %H:%M:%S",
        "%d %B %Y %H:%M:%S",
        "%b %d, %Y %I:%M:%S %p",
        "%a, %d %b %Y %H:%M:%S +0000",
        "%a %b %e %H:%M:%S UTC %Y",
        "%d/%b/%Y:%H:%M:%S +0000",
    ],
)
def test_common_spellings_give_the_same_seconds(spelling):
    found = read(saved(table(*(moment.strftime(spelling) for moment in MOMENTS))))
    assert (found.time.tolist(), found.streams["time"].dated) == (seconds(*MOMENTS), True)


def test_parts_that_are_zero_may_be_left_out():
    stamps = ["2024-01-01", "2024-01-01 06:30", "2024-01-01T06:30:01.25", "", "2024-01-01 24:00"]
    expected = [*seconds(*stamps[:3]), np.nan, *seconds("2024-01-02")]
    assert np.array_equal(read(saved(table(*stamps))).time, expected, equal_nan=True)


def test_offsets_keep_the_order_when_the_clocks_go_back():
    found = read(saved(table("2024-10-27T02:30:00+02:00", "2024-10-27T02:15:00+01:00")))
    assert found.time.tolist() == seconds("2024-10-27 02:30", "2024-10-27 03:15")
    assert read(saved(table("2024-01-01 00:00-03:30"))).time.tolist() == seconds("2024-01-01")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("Date,Time,v\n13/02/2024,06:30,1\n", {}),
        ("v,clock,day\n1,6:30 AM,2024-02-13\n", {}),
        ("date,time,v\n20240213,06:30:00,1\n", {}),
        ("#YY,MM,DD,hh,mm,v\n2024,2,13,6,30,1\n", {}),
        ("a,b,c,v\n2024,02,13 06:30,1\n", {"time": ["a", "b", "3"]}),
        ("a,b,c,v\n2024,44,0630,1\n", {"time": [1, 2, 3], "time_format": "%Y %j %H%M"}),
    ],
)
def test_several_columns_make_one_timestamp(text, options):
    found = read(saved(text), **options)
    assert (found.time.tolist(), found.values.tolist()) == (seconds("2024-02-13 06:30"), [1])


def test_a_time_of_day_goes_on_past_midnight():
    found = read(saved(table("23:59:59.5", "00:00:01", "0:01")))
    assert found.time.tolist() == [86399.5, 86401, 86460]


@pytest.mark.parametrize("title", ["t", "Time (s)", "t_ms", "timestamp"])
def test_a_number_that_is_plainly_the_time_stays_as_it_is(title):
    found = read(saved(table(0, "0,5", 2, title=title)), missing=0)
    assert (found.time.tolist(), found.streams["time"].dated) == ([0, 0.5, 2], False)
    assert found.streams["x"].names == ("v",)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (table(1, 2, 3, title="T"), {}),
        (table(5, 1, 4, 2, 6, title="time"), {}),
        (table(3, 2, 1, title="t"), {"columns": "t"}),
        (table("01/02/2024"), {"time": []}),
    ],
)
def test_a_table_may_have_no_time(text, options):
    found = read(saved(text), **options)
    assert (np.isnan(found.time).all(), found.streams["time"].names) == (True, ())


@pytest.mark.parametrize("given", [saved, piped])
def test_an_unclear_order_of_day_and_month_is_never_guessed(given):
    text = table("01/02/2024", "02/02/2024", "03/02/2024")
    with pytest.raises(kf.KafflowError, match="set `date_order` to dmy or mdy"):
        read(given(text))
    assert read(given(text), date_order="mdy").time[2] == seconds("2024-03-02")[0]


def test_one_date_far_down_settles_the_order():
    stamps = ["02/01/2024"] * 70_000 + ["02/13/2024"]
    assert read(saved(table(*stamps))).time[0] == seconds("2024-02-01")[0]


def test_rows_that_run_through_midnight_settle_the_order_with_a_note():
    found = read(saved(table("01/02/2024 23:00", "02/02/2024 00:00")))
    assert (found.time[0], "`date_order`" in found.notes) == (*seconds("2024-02-01 23:00"), True)


def test_an_order_that_leaps_years_to_and_fro_is_ruled_out():
    found = read(saved(table("30/01/24", "31/01/24", "01/02/24")))
    assert found.time.tolist() == seconds("2024-01-30", "2024-01-31", "2024-02-01")


@pytest.mark.parametrize("bad", ["2024-02-30 10:00", "2024-02-03 10:00 PM", "24-02-03", "soon"])
def test_a_bad_time_stops_the_run(bad):
    with pytest.raises(kf.KafflowError, match=f"column 'when' holds {bad}, which is not a time"):
        read(saved(table(*["2024-02-01 10:00"] * 20_000, bad)))


def test_an_unknown_spelling_names_the_option():
    with pytest.raises(kf.KafflowError, match="`time_format`"):
        read(saved(table("day 1 of 2024", title="Date")))


@settings(max_examples=5)
@given(st.lists(st.integers(-3, 60), min_size=1, max_size=30))
def test_rows_go_in_as_they_come_unless_the_file_runs_newest_first(steps):
    """The steps hold duplicates, late rows and gaps."""
    moments = [MOMENTS[0] + timedelta(minutes=int(m)) for m in np.cumsum(steps + [10] * 31)]
    for order in 1, -1:
        text = table(*moments[::order])
        found = read(saved(text))
        assert (found.time.tolist(), "newest first" in found.notes) == (
            seconds(*moments),
            order < 0,
        )
        assert copied("in.csv", integers="*") == text.replace(";", ",")


def test_a_long_file_that_runs_newest_first_is_written_in_its_own_order():
    rows = np.arange(150_000)[::-1]
    path = saved("t,v\n" + "".join(f"{row},{row}\n" for row in rows))
    blocks = {
        "log": kf.blocks.TableSource(path=path),
        "before": kf.blocks.Delay(input="log", samples=1),
        "save": kf.blocks.TableSink(path="out.csv", columns={"before": "before"}),
    }
    kf.Graph(blocks).run()
    assert np.array_equal(np.loadtxt("out.csv", skiprows=1), np.maximum(rows - 1, 0))


def test_the_direction_is_judged_within_each_key():
    rows = "".join(
        f"{key},{start + t},{t}\n" for key, start in [("a", 0), ("b", 50)] for t in (2, 1)
    )
    assert read(saved("k,t,v\n" + rows), key="k").time.tolist() == [51, 52, 1, 2]
