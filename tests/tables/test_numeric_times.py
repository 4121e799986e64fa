"""Unix times, compact dates, spreadsheet day counts and zone names."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

import kafflow as kf
from tests.tables.helpers import piped, read, saved

TIMES = [datetime(2026, 3, 14, 22, tzinfo=UTC) + timedelta(hours=hour) for hour in range(4)]
UNIX_TIMES = [each.timestamp() for each in TIMES]


def format_table(title, cells):
    return f"id;{title};v\n" + "".join(f"9001;{cell};20.5\n" for cell in cells)


@pytest.mark.parametrize("create_source", [saved, piped])
@pytest.mark.parametrize(
    ("title", "cells"),
    [
        ("timestamp", UNIX_TIMES),
        ("created_at", [int(each) for each in UNIX_TIMES]),
        ("time", [int(each) * 10**3 for each in UNIX_TIMES]),
        ("openTime_us", [int(each) * 10**6 for each in UNIX_TIMES]),
        ("_time", [int(each) * 10**9 for each in UNIX_TIMES]),
        ("Date", [f"{each / 86400 + 25569:.9f}" for each in UNIX_TIMES]),
        ("MESS_DATUM", [f"{each:%Y%m%d%H}" for each in TIMES]),
        ("MESS_DATUM", [f"{each:%Y%m%d%H%M}" for each in TIMES]),
        ("stamp", [f"{each:%Y%m%d%H%M%S}" for each in TIMES]),
        ("time", [2026031422, 2026031423, 2026031424, 2026031501]),
        ("date;time", [f"{each:%Y%m%d;%H%M}" for each in TIMES]),
        ("date;hour", [f"{each:%Y-%m-%d};{each.hour}" for each in TIMES]),
    ],
    ids=range(12),
)
def test_numeric_dates_give_seconds_since_1970(create_source, title, cells):
    result = read(create_source(format_table(title, cells)), "v")
    assert result.time.tolist() == UNIX_TIMES
    assert result.streams["time"].dated


@pytest.mark.parametrize(
    ("title", "settings"), [("millis", {}), ("elapsed", {}), ("timestamp", {"time_unit": "none"})]
)
def test_a_counter_in_the_range_of_unix_times_is_not_a_date(title, settings):
    result = read(saved(format_table(title, UNIX_TIMES)), "v", **settings)
    assert result.time.tolist() == UNIX_TIMES
    assert not result.streams["time"].dated


def test_a_meter_reading_is_not_the_time():
    result = read(saved(format_table("energy", UNIX_TIMES)))
    assert result.streams["x"].names == ("id", "energy", "v")


def test_day_counts_in_a_column_named_time_need_time_unit():
    path = saved(format_table("time", [46095.25, 46095.5]))
    assert "set `time_unit` to excel" in read(path).notes
    assert (
        read(path, time_unit="excel").time[1] == datetime(2026, 3, 14, 12, tzinfo=UTC).timestamp()
    )


def test_a_compact_date_that_lost_a_digit_is_rejected():
    with pytest.raises(kf.KafflowError, match="holds 20260314010, which is not a time"):
        read(saved(format_table("MESS_DATUM", [202603140000] * 3000 + [20260314010])), "v")


@pytest.mark.parametrize(
    ("zone", "time_format"),
    [
        ("Europe/Berlin", "%Y-%m-%d %H:%M:%S %Z"),
        ("Europe/London", "%d.%m.%Y %H:%M %Z"),
        ("Europe/Dublin", "%Y-%m-%d %H:%M %Z"),
        ("America/Chicago", "%m/%d/%Y %I:%M %p %Z"),
        ("America/New_York", "%a %b %d %H:%M:%S %Z %Y"),
        ("Australia/Adelaide", "%Y-%m-%d %H:%M %Z"),
        ("Asia/Jerusalem", "%Y-%m-%d %H:%M %Z"),
        ("Europe/Berlin", "%Y-%m-%d %H:%M:%S %z %Z"),
        ("Europe/Berlin", "%Y-%m-%dT%H:%M%:z[Europe/Berlin]"),
        ("Europe/Berlin", "%a %b %d %Y %H:%M:%S GMT%z (%Z)"),
    ],
)
@pytest.mark.parametrize("month", [1, 7])
def test_zone_names_keep_intervals_across_clock_changes(zone, time_format, month):
    start = datetime(2024, month, 15, tzinfo=UTC)
    times = [(start + timedelta(hours=37 * i)).astimezone(ZoneInfo(zone)) for i in range(240)]
    result = read(saved(format_table("time", [each.strftime(time_format) for each in times])))
    offset_s = times[0].utcoffset().total_seconds()
    assert result.time.tolist() == [each.timestamp() + offset_s for each in times]


def test_an_offset_may_have_one_digit():
    result = read(saved(format_table("time", ["2024-10-27 02:30 GMT+2", "2024-10-27 02:00 GMT+1"])))
    assert result.time[1] - result.time[0] == 1800


def test_an_unknown_zone_name_after_a_known_one_is_rejected():
    with pytest.raises(kf.KafflowError, match="XYZ, which is not a time"):
        read(saved(format_table("time", ["2024-10-27 02:30 CET", "2024-10-27 03:00 XYZ"])))
