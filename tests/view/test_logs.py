"""What a service's journal gets in a day, on a clock that the test moves."""

import time

import pytest

from kafflow.graph.block import Report
from kafflow.view.meter import meter
from kafflow.view.progress import progress_view

DAY = 24 * 3600


@pytest.fixture
def day(monkeypatch):
    def seconds():
        for second in range(DAY):
            now[0] = 1000.0 + second
            yield second

    now = [1000.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return seconds()


def test_progress_starts_after_ten_seconds_and_ends_up_hourly(day, capsys):
    with progress_view() as view:
        for second in day:
            view.running(second, None)
    times = [int(line.split()[0].replace(",", "")) for line in capsys.readouterr().err.splitlines()]
    assert times[:3] == [10, 30, 70]
    assert times[-1] - times[-2] == 3600
    assert len(times) < 35


def test_an_idle_hub_does_not_repeat_itself(day, capsys):
    with progress_view() as view:
        for second in day:
            view.running(min(second, 5), None)
    assert capsys.readouterr().err == "5 samples\n"


# A day has 24 hourly lines and 144 alarms, and a few more of each while their gaps grow.
@pytest.mark.parametrize(
    ("dropouts", "most_lines"), [(lambda second: 0, 35), (lambda second: second, 35 + 150)]
)
def test_a_live_graph_says_little_even_in_lasting_trouble(day, capsys, dropouts, most_lines):
    status = {}
    with meter(lambda: status) as show:
        for second in day:
            status["room"] = Report({"input_db": -second / DAY, "dropouts": dropouts(second)})
            show(second, None)
    assert 24 < len(capsys.readouterr().err.splitlines()) < most_lines


def test_a_dropout_after_a_calm_day_is_logged_at_once(day, capsys):
    status = {}
    with meter(lambda: status) as show:
        for second in day:
            status["room"] = Report({"dropouts": int(second == DAY - 1)})
            show(second, None)
    assert capsys.readouterr().err.endswith("room: dropouts 1\n")
