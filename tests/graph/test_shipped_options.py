"""An error in an option of a shipped graph is reported against that option."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile

import kafflow as kf
from kafflow.cli.main import main
from kafflow.graph.reading.parameters import flag
from kafflow.graph.reading.template import Template, shipped
from tests.graph.loading import mistakes

TABLE = {"input": "log.csv", "out": "out.csv"}
RADIO = {"input": "iq.npy", "target": "iq.npy", "out": "out.npy"}
# Graphs are only checked, so no device or socket is opened.
VALID_VALUES = {
    "amplifier": RADIO,
    "demo": {"folder": "."},
    "detect": TABLE | {"column": "u"},
    "echo": {"far": "speech.wav", "mic": "speech.wav", "out": "out.wav"},
    "echo-live": {"far": "loopback", "out": "speaker"},
    "equalize": {
        "received": "iq.npy",
        "training": "iq.npy",
        "samples_per_symbol": 2,
        "out": "out.npy",
    },
    "fill-gaps": TABLE,
    "forecast": TABLE | {"column": "u"},
    "identify": TABLE | {"inputs": "u", "target": "y"},
    "self-interference": RADIO,
    "sensor-hub": {"out": "out.csv", "listen": "ipc://hub"},
    "sensor-node": {
        "input": "log.csv",
        "column": "u",
        "hub": "ipc://hub",
        "name": "north",
        "tolerance": 1,
    },
    "simulate-link": {"out": "out.npy", "sent": "sent.npy"},
    "track": TABLE | {"width": 1},
    "virtual-mic": {},
}


@pytest.fixture(autouse=True)
def input_files(folder, rng):
    rows = np.c_[np.arange(200), rng.normal(size=(200, 2))]
    np.savetxt("log.csv", rows, "%g", ",", header="time,u,y", comments="")
    np.save("iq.npy", rng.choice([-1, 1], (500, 2)) @ [1, 1j])
    np.save("real.npy", rng.normal(size=500))
    soundfile.write("speech.wav", 0.1 * rng.normal(size=9000), 16000)
    soundfile.write("wide.wav", np.zeros((100, 40)), 16000)
    Path("corrupt.bin").write_bytes(b"\xff\0\x81" * 7)


def run_command(command, graph, capsys, **changes):
    values = VALID_VALUES[graph] | changes
    options = [f"{flag(name)}={value}" for name, value in values.items() if value is not None]
    return main([command, graph, *options]), capsys.readouterr().err


def get_cited_options(line):
    return line.partition(": ")[0].split(", ")


@pytest.mark.parametrize("graph", shipped())
def test_every_option_is_cited_in_its_own_errors(graph, capsys):
    assert run_command("check", graph, capsys) == (0, "")
    for name, parameter in Template(graph).parameters.items():
        if parameter.type == "bool":
            continue
        is_path = parameter.type == "path"
        rejected_count = 0
        for value in ("absent/x.wav", "corrupt.bin") if is_path else ("nonsense", "-1"):
            status, errors = run_command("check", graph, capsys, **{name: value})
            if status == 0:
                continue
            rejected_count += 1
            assert status == 2
            assert ".yaml" not in errors
            for line in errors.splitlines():
                assert flag(name) in get_cited_options(line), line
            with pytest.raises(kf.UsageError) as caught:
                kf.Graph.from_yaml(graph, **VALID_VALUES[graph] | {name: value})
            assert name in get_cited_options(str(caught.value))
            assert flag(name) not in str(caught.value)
        # Any text is a valid name, but no number or path is unrestricted.
        assert rejected_count or parameter.type in ("str", "strs"), name


@pytest.mark.parametrize("graph", shipped())
def test_every_missing_required_option_is_cited(graph, capsys):
    for name in Template(graph).declarations.unfilled({}):
        status, errors = run_command("run", graph, capsys, **{name: None})
        assert status == 2
        assert errors.startswith(f"{flag(name)}: is required")


@pytest.mark.parametrize(
    ("graph", "changes", "expected"),
    [
        ("forecast", {"horizon": 0}, "--horizon: expected at least 1, got '0'\n$"),
        ("forecast", {"column": "uu"}, "--column: .*'uu'"),
        ("forecast", {"out": "log.csv"}, "--out: 'log.csv' is also an input"),
        ("track", {"width": -1}, "--width: expected above 0, got -1.0\n$"),
        ("track", {"lags": 10**11}, "--lags: "),
        ("identify", {"lags": 10**11, "max_keys": 3}, "--inputs, --lags: "),
        ("echo", {"far": "wide.wav"}, "--far: "),
        ("amplifier", {"target": "real.npy", "training_samples": 400}, "--target: "),
        ("virtual-mic", {"rate": "fast"}, "--rate: expected type int, got 'fast'\n$"),
    ],
)
def test_run_cites_only_the_cause(graph, changes, expected, capsys):
    status, errors = run_command("run", graph, capsys, **changes)
    assert status == 2
    assert re.match(expected, errors), errors


@pytest.mark.parametrize("command", ["fleet", "tune", "compile"])
@pytest.mark.parametrize(("name", "value"), [("lags", 0), ("target", "z"), ("input", "absent.csv")])
def test_other_commands_cite_the_option(command, name, value, capsys):
    status, errors = run_command(command, "identify", capsys, **{name: value})
    assert status == 2
    assert errors.startswith(f"{flag(name)}: ")


def test_fleet_cites_the_option_when_a_worker_finds_the_error(capsys):
    changes = {"column": "z", "out": "results/", "workers": 1}
    status, errors = run_command("fleet", "forecast", capsys, **changes)
    assert status == 2
    assert "log.csv failed: --column: " in errors


def test_an_error_in_a_shipped_subgraph_is_reported_on_the_line_of_its_parameter():
    (error,) = mistakes("""blocks:
  weather:
    type: subgraph
    graph: forecast
    params:
      input: log.csv
      coverage: 0
      column: u
      out: out.csv
""")
    assert error == "g.yaml:7: block 'weather/forecast': coverage must be at least 0.5, got 0"
