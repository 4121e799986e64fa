"""The shipped sensor graphs, on files."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow.cli.main import main
from tests.conftest import ROOT
from tests.helpers import COMMAND, decibels

pytestmark = pytest.mark.usefixtures("folder")


def run(graph, text, *options):
    Path("in.csv").write_text(text)
    assert main(["run", graph, "--input", "in.csv", "--out", "out.csv", *options]) == 0
    with Path("out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return {title: [row[title] for row in rows] for title in rows[0]}


def numbers(cells):
    return np.array([float(cell or "nan") for cell in cells])


def lines(*columns):
    return "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


@pytest.fixture
def shop(rng):
    """Eight weeks of hourly sales, which leap at opening time on weekdays."""
    hours = np.arange(8 * 7 * 24)
    open_ = (hours % 24 >= 9) & (hours % 24 < 17) & (hours // 24 % 7 < 5)
    times = np.datetime64("2024-01-01T00:00") + 60 * hours
    return times, np.round(100 * open_ + rng.normal(size=len(hours)), 3)


def test_timestamps_bring_the_time_of_day_and_the_weekday(shop):
    text = "when,Sales\n" + lines(*shop)
    dated, plain = (run("forecast", text, "--column", "sales", *o) for o in ([], ["--time", ""]))
    assert list(dated) == ["when", "value", "prediction", "lower", "upper"]
    assert dated["when"] == list(map(str, shop[0]))
    errors = [decibels((numbers(out["prediction"]) - shop[1])[-500:]) for out in (dated, plain)]
    assert errors[0] < 6 < errors[1] - 10


def test_a_file_that_runs_newest_first_gives_the_same_rows(shop):
    forwards = run("forecast", "when,y\n" + lines(*shop), "--column", "2")
    backwards = run("forecast", "when,y\n" + lines(shop[0][::-1], shop[1][::-1]), "--column", "2")
    assert {title: cells[::-1] for title, cells in backwards.items()} == forwards


def test_keys_stay_text_and_horizons_name_their_columns():
    text = "node,y\n" + "=A1,1\nb,5\n" * 3
    out = run("forecast", text, "--column", "y", "--key", "node", "--horizon", "1,2", "--light")
    assert out["node"] == ["'=A1", "b"] * 3
    assert out["prediction_1"] == ["", "", "1.0", "5.0", "1.0", "5.0"]
    assert out["prediction_2"] == ["", "", "", "", "1.0", "5.0"]


def test_a_sentinel_is_a_gap_to_fill_and_other_cells_stay():
    text = "a;note;b\n" + "1,5;x;2\n" * 30 + "-200;y;2\n"
    out = run("fill-gaps", text, "--missing", "-200", "--columns", "a")
    assert list(out) == ["a", "note", "b", "a_filled"]
    assert [cells[-1] for cells in out.values()] == ["1.5", "y", "2", "1"]
    assert out["a_filled"][:-1] == ["0"] * 30


def test_codes_and_whole_numbers_pass_through_fill_gaps_as_they_were():
    out = run("fill-gaps", "id,code,n\n9007199254740993,007,3\n9007199254740995,008,\n")
    assert list(out) == ["id", "code", "n", "n_filled"]
    assert [cells[0] for cells in out.values()] == ["9007199254740993", "007", "3", "0"]


@pytest.mark.parametrize("params", [{"inputs": "b,a"}, {"inputs": "a", "lags": 2}])
def test_a_model_is_refused_for_inputs_that_mean_something_else(params):
    run("identify", "a,b,y\n1,2,3\n2,1,3\n", "--inputs", "a,b", "--target", "y", "--save", "m.kf")
    with pytest.raises(kf.UsageError, match="learnt from a, b in that order"):
        kf.Graph.from_yaml(
            "identify", input="in.csv", out="o.csv", target="y", load="m.kf", **params
        )


def test_detect_writes_its_alarms_and_their_causes(capsys):
    out = run("detect", "y\n1\n2\n9\n1\n", "--column", "y", "--high", "5", "--json")
    assert (out["alarm"], out["cause"]) == (["0", "0", "1", "0"], ["", "", "range", ""])
    assert json.loads(capsys.readouterr().out)["figures"]["detect"]["range_alarms"] == 1


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"inputs": "u,y"}, "the target is one of the inputs"),
        ({"inputs": "u", "freeze_after": 0}, "would learn nothing"),
        ({"inputs": "u", "lags": 10**6}, "1 to 1,024 features"),
        ({"inputs": "u", "key": "k", "save": "m.kf"}, "takes one filter"),
    ],
)
def test_what_identify_cannot_do_is_refused(params, message):
    Path("in.csv").write_text("k,u,y\n1,2,3\n")
    with pytest.raises(kf.UsageError, match=message):
        kf.Graph.from_yaml("identify", input="in.csv", out="out.csv", target="y", **params)


def test_a_live_pipe_gets_a_row_out_for_each_row_in():
    command = [*COMMAND, "run", "forecast", "--input", "-", "--column", "y", "--out", "-"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as child:
        print("y\n1", file=child.stdin, flush=True)
        assert child.stdout.readline() == "value,prediction,lower,upper\n"
        for value in 2, 3, 4:
            assert float(child.stdout.readline().split(",")[0]) == value - 1
            print(value, file=child.stdin, flush=True)
        child.stdin.close()
        assert child.wait(60) == 0


def test_the_real_series_meet_their_musts(data):
    tool = [sys.executable, ROOT / "tools/evaluate_series.py", "--data", data, "--check"]
    tool += ["--series", "santafe|nyc_taxi|wsn|exchange|UPS|Spd80|tanks"]
    done = subprocess.run(tool, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
