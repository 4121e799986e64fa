import json
import os
import pty
import re
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from kafflow.cli.main import main
from kafflow.graph.reading.template import shipped
from tests.helpers import COMMAND, decibels, kafflow, python

pytestmark = pytest.mark.usefixtures("folder")

RADIO = """
description: Track a nonlinear, drifting radio channel
params:
  input: {type: path, help: CSV file with columns u and y}
  out: {type: path, help: where the predictions go}
blocks:
  log: {type: csv_source, path: "${input}", columns: [u, y]}
  taps: {type: delay_embedding, input: log.u, length: 4}
  model:
    type: kaf
    input: taps
    target: log.y
    filter:
      type: krlst
      kernel: {type: gaussian, width: 3.1}
      forgetting: 0.995
      noise: 0.015
      budget: 100
  save:
    type: csv_sink
    path: "${out}"
    columns: {prediction: model.prediction, error: model.error}
"""
TONE = """
params:
  loud: {type: bool, help: 100% louder}
  sample_count: {type: int, default: 3}
blocks:
  x: {type: signal, waveform: constant, samples: "${sample_count}", rate: 8000}
  table: {type: csv_sink, path: out.csv, columns: {x: x}}
  array: {type: array_sink, path: out.npy, input: x}
  audio: {type: audio_file_sink, path: out.wav, input: x}
"""


@pytest.fixture(autouse=True)
def graphs(folder):
    Path("radio.yaml").write_text(RADIO)
    Path("tone.yaml").write_text(TONE)


def test_a_measured_radio_channel_is_tracked_at_any_buffer_size(data):
    for buffer in (7, 1024):
        table = data / "series/rf_testbed.csv"
        done = kafflow("run", "radio.yaml", "--input", table, "--out", buffer, "--buffer", buffer)
        assert (done.returncode, "baseline" in done.stdout) == (0, True), done.stderr
    assert Path("7").read_bytes() == Path("1024").read_bytes()
    errors = np.loadtxt("7", delimiter=",", skiprows=1)[1000:, 1]
    # The table rounds the toolbox's data to six digits, which moves its -10.370 dB to -10.363.
    assert decibels(errors) == pytest.approx(-10.37, abs=0.01)


def test_the_demo_shows_the_kernel_winning(capsys, folder):
    Path("kafflow-demo").mkdir()
    assert main(["demo"]) == 0
    linear, kernel = map(float, re.findall(r"([\d.]+) dB", capsys.readouterr().out))
    assert kernel > linear + 6 > 12
    assert not any(Path("kafflow-demo").iterdir())
    assert len(list(Path("kafflow-demo-2").glob("*.wav"))) == 5


@pytest.mark.parametrize(
    "arguments", [["--help"], ["run", "--help"], ["run", "echo", "--help"], ["graphs"]]
)
def test_help_does_not_import_numba(arguments):
    code = "import atexit, sys\natexit.register(lambda: print('numba' in sys.modules))\n"
    assert python(code + f"from kafflow.cli.main import main; main({arguments})").endswith("False")


def test_a_graph_imports_and_compiles_only_what_it_uses(monkeypatch, folder):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder / "cache"))
    loaded = python(
        "import sys, kafflow.cli.main as m; m.main(['run', 'tone.yaml']); print(*sys.modules)"
    )
    assert not {"duckdb", "rich", "kafflow.filters.base", "kafflow.blocks.fir"} & set(
        loaded.split()
    )
    compiled = " ".join(path.name for path in folder.glob("cache/*/*/*"))
    assert ("blocks.signal" in compiled, "filters" in compiled) == (True, False)
    assert "Compiling" not in kafflow("run", "tone.yaml").stderr


def test_compile_leaves_nothing_for_the_first_run(monkeypatch, folder):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder / "cache"))
    assert "Compiling" in kafflow("compile", "tone.yaml").stderr
    assert not Path("out.csv").exists()
    assert kafflow("run", "tone.yaml").stderr == ""


@pytest.mark.parametrize("arguments", [[], ["--filters", "nlms,swkrls"]])
def test_compile_covers_the_shipped_graphs_or_some_filters(arguments, capsys):
    assert main(["compile", *arguments]) == 0
    assert "Compiled into" in capsys.readouterr().out


def test_compile_names_an_unknown_filter(capsys):
    assert main(["compile", "--filters", "klmss"]) == 2
    assert "did you mean 'klms'" in capsys.readouterr().err


def test_params_are_options(capsys):
    with pytest.raises(SystemExit):
        main(["run", "tone.yaml", "--help"])
    assert re.search(r"--loud, --no-loud\s+100% louder", capsys.readouterr().out)
    assert main(["run", "--json", "tone.yaml", "--sample-count", "5", "--no-loud"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["complete"], summary["figures"]["table"]["rows"]) == (True, 5)


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_graph_is_listed_shown_and_correct(name, capsys):
    assert main(["graphs"]) == 0
    assert f"{name} " in capsys.readouterr().out
    assert main(["show", name]) == 0
    Path("mine.yaml").write_text(capsys.readouterr().out)
    assert main(["check", "mine.yaml"]) == 0


def test_check_needs_no_parameters_and_writes_nothing(capsys):
    assert main(["check", "radio.yaml"]) == main(["check", "tone.yaml"]) == 0
    assert "1 × float64 at 8000 Hz" in capsys.readouterr().out
    Path("radio.yaml").write_text(RADIO.replace("100", "9999999").replace("log.y", "log.yy"))
    assert main(["check", "radio.yaml"]) == 2
    assert re.findall("would not fit|did you mean 'y'", capsys.readouterr().err) == [
        "would not fit",
        "did you mean 'y'",
    ]
    assert sorted(os.listdir()) == ["radio.yaml", "tone.yaml"]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("rn", 2, "did you mean 'run'"),
        ("run trak", 2, "did you mean 'track'"),
        ("run nowhere.yaml", 2, "no such file"),
        ("run --input in.csv radio.yaml", 2, "name the graph before its options"),
        ("run radio.yaml", 2, "give --input"),
        ("run tone.yaml --lout", 2, "did you mean '--loud'"),
        ("run tone.yaml --buffer 0", 2, "buffer must be from 1"),
        ("run tone.yaml --sample-count x", 2, "must be of type int"),
        ("run radio.yaml --input in.csv --out in.csv", 2, "also an input"),
        ("run radio.yaml --input in.csv --out out.csv", 1, "block 'log': in.csv: column 'y' holds"),
        ("blocks gian", 2, "did you mean 'gain'"),
    ],
)
def test_a_mistake_gives_a_message_and_a_status(arguments, status, message, capsys):
    Path("in.csv").write_text("u,y\n1,2\n3,x\n")
    assert main(arguments.split()) == status
    assert message in capsys.readouterr().err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_valid_files(number):
    command = [*COMMAND, "run", "tone.yaml", "--sample-count", str(10**8)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as run:
        while run.poll() is None and not (
            Path("out.wav").exists() and os.path.getsize("out.wav") > 1000
        ):
            time.sleep(0.01)
        run.send_signal(number)
        output, errors = run.communicate(timeout=60)
    assert (run.returncode, "Stopped early" in output, "Traceback" in errors) == (1, True, False)
    rows = len(np.load("out.npy"))
    assert rows == soundfile.info("out.wav").frames > 0
    assert Path("out.csv").read_text() == "x\n" + "1.0\n" * rows


def test_a_terminal_shows_the_compiling(monkeypatch, folder):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(folder / "cache"))
    monkeypatch.setenv("TERM", "xterm")
    screen, terminal = pty.openpty()
    with subprocess.Popen([*COMMAND, "run", "tone.yaml"], stdout=terminal, stderr=terminal) as run:
        shown = b""
        while b"Finished" not in shown and b"Traceback" not in shown:
            shown += os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert (run.returncode, b"Compiling" in shown) == (0, True)


@pytest.mark.parametrize("kind", ["wav", "npy", "csv"])
def test_peak_memory_is_the_same_for_a_minute_and_an_hour(kind):
    rate = 1000 if kind == "csv" else 8000
    source = {"wav": "audio_file_source", "npy": "array_source", "csv": "csv_source, columns: [x]"}
    Path("g.yaml").write_text(
        f"blocks:\n  x: {{type: {source[kind]}, path: in.{kind}}}\n"
        "  model: {type: kaf, input: x, target: x, filter: nlms}\n"
        "  y: {type: array_sink, input: model.error, path: out.npy}\n"
    )
    run = "import kafflow.cli.main as m; assert m.main(['run', 'g.yaml']) == 0\n"
    # getrusage would count the peak of the test process, from which this one was forked.
    peak = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    if not Path("/proc/self/status").exists():
        pytest.skip("there is no /proc to read peak memory from")
    peaks = []
    for seconds in (1, 600 if kind == "csv" else 60, 3600):
        samples = np.resize(np.array([0.125, -0.5, 0.25], np.float32), seconds * rate)
        if kind == "csv":
            Path("in.csv").write_text("x\n" + "0.1234567\n-0.7654321\n" * (len(samples) // 2))
        else:
            np.save("in.npy", samples) if kind == "npy" else soundfile.write(
                "in.wav", samples, rate
            )
        peaks.append(int(python(run + peak).split()[-1]) / 1024)
    assert peaks[2] < peaks[1] + 5
