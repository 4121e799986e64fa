import json
import os
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

import kafflow as kf
from kafflow.cli.main import main
from tests.fleet.clusters import private_cluster
from tests.helpers import COMMAND
from tests.net.peers import PATIENCE, until

FORECAST = ["forecast", "--column", "x", "--light"]
DOUBLE = """
params: {input: {type: path}, out: {type: path}, other: {type: path, default: one.csv}}
blocks:
  log: {type: table_source, path: "${input}", columns: {x: x}, options: [key]}
  other: {type: csv_source, path: "${other}", columns: [x]}
  sum: {type: add, inputs: [log, log, other]}
  save: {type: table_sink, path: "${out}", columns: {x: sum}}
"""


@pytest.fixture(scope="module")
def cluster():
    """Its workers have another working directory than the tests."""
    with private_cluster(2) as cluster:
        yield ["--scheduler", cluster.scheduler_address]


def write_log(path, keys=40, rows=3000, newest_first=False):
    """Keys of unequal length in no order, with gaps and a column of text."""
    rng = np.random.default_rng(keys)
    times = np.datetime64("2024-01-01T00:00") + np.arange(rows).astype("timedelta64[m]")
    lines = [
        f"{times[t]},../k{int(keys * rng.random() ** 2)},"
        f"{'' if t % 97 == 5 else round(np.sin(t / 50) + rng.normal() / 9, 3)},{t % 7},row {t}\n"
        for t in range(rows)
    ]
    Path(path).write_text("".join(["time,id,x,u,remark\n", *lines[:: -1 if newest_first else 1]]))


@pytest.fixture
def files(folder):
    Path("double.yaml").write_text(DOUBLE)
    Path("one.csv").write_text("x\n1\n")
    for number, name in enumerate(["a.csv", "b [1].csv", "sub/a.csv", "...csv"]):
        Path("in", name).parent.mkdir(exist_ok=True)
        Path("in", name).write_text(f"x\n{number}\n")
    return ["fleet", "double.yaml"]


def found(folder):
    paths = filter(Path.is_file, Path(folder).rglob("*"))
    return {str(path.relative_to(folder)): float(path.read_text().split()[1]) for path in paths}


@pytest.mark.parametrize(
    ("graph", "newest_first"),
    [
        ([*FORECAST, "--horizon", "1,3"], False),
        (["detect", "--column", "x", "--light"], True),
        (["fill-gaps", "--light"], False),
        (["identify", "--inputs", "u", "--target", "x", "--freeze-after", "50", "--light"], False),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_keys_give_the_bytes_of_one_process(folder, cluster, capsys, graph, newest_first):
    write_log("in.csv", newest_first=newest_first)
    call = [*graph, "--input", "in.csv", "--key", "id", "--json", "--out"]
    assert main(["run", *call, "one.csv"]) == 0
    assert main(["fleet", *call, "many.csv", *cluster]) == 0
    assert Path("many.csv").read_bytes() == Path("one.csv").read_bytes()
    summary = json.loads(capsys.readouterr().out.splitlines()[-1])
    assert (summary["samples"], summary["figures"]["log"]["keys"]) == (3000, 40)
    assert sorted(os.listdir()) == ["in.csv", "many.csv", "one.csv"]


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (["in", "--out", "out"], {"a.csv": 1, "b [1].csv": 3}),
        (["in/**/a.*", "--out", "out/{name}-2.tsv"], {"a-2.tsv": 1, "sub/a-2.tsv": 5}),
        (["in/b [1].csv", "in/a.csv", "--out", "out/"], {"a.csv": 1, "b [1].csv": 3}),
        (["in/...csv", "--out", "out/{name}/x.csv"], {"...csv/x.csv": 7}),
        (["in/sub", "--other", "in/{name}.csv", "--out", "out"], {"a.csv": 4}),
    ],
)
def test_each_file_gets_its_own_output(files, cluster, call, expected):
    assert main([*files, "--input", *call, *cluster]) == 0
    assert found("out") == expected


def test_a_subgraph_is_divided_by_files_and_by_keys(folder, cluster):
    Path("outer.yaml").write_text("""
params: {input: {type: path}, out: {type: path}}
blocks:
  log: {type: table_source, path: "${input}", columns: {value: x}, key: id}
  next: {type: subgraph, graph: forecast, inputs: {log: log}, params: {out: "${out}", light: true}}
""")
    write_log("in.csv", keys=2, rows=200)
    call = ["outer.yaml", "--input", "in.csv", "--out"]
    assert main(["run", *call, "one.csv"]) == 0
    for out, written in ("keys.csv", "keys.csv"), ("files/", "files/in.csv"):
        assert main(["fleet", *call, out, *cluster]) == 0
        assert Path(written).read_bytes() == Path("one.csv").read_bytes()


def test_a_bad_file_is_named_and_the_others_are_done(files, cluster, capsys):
    Path("in/bad.csv").write_text("x\n1\n2\n3\nERR\n")
    assert main([*files, "--input", "in", "--out", "out", "--json", *cluster]) == 1
    screen = capsys.readouterr()
    assert "in/bad.csv failed" in screen.err
    jobs = json.loads(screen.out)["jobs"]
    assert "holds ERR" in jobs["in/bad.csv"]["error"]
    assert jobs["in/a.csv"]["complete"]
    assert Path("out/b [1].csv").read_text() == "x\n3.0\n"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (["in", "--out", "in"], "is also an input"),
        (["in/a.csv", "in/a.tsv", "--out", "out/{name}.csv"], "is also an output"),
        (["in", "--out", "out.csv"], "each input needs its own output"),
        (["in", "--out", "-"], "each input needs its own output"),
        (["in/*.wav", "--out", "out"], "there is no file in or like"),
        (["in", "--other", "in", "--out", "out"], "both name many files"),
        (["in", "--out", "out", "more"], "--out takes one value"),
        (["in", "--out", "out", "--workers", "0"], "--workers must be from 1"),
        (["in/a.csv", "--out", "out.csv"], "nothing to divide"),
        (["in/a.tsv", "--out", "out.csv", "--key", "id"], "does not keep the keys apart"),
    ],
)
def test_mistakes_are_refused_before_anything_runs(files, capsys, call, message):
    Path("in/a.tsv").write_text("x\tid\n1\ta\n")
    assert main([*files, "--input", *call]) == 2
    assert message in capsys.readouterr().err
    assert Path("in/a.csv").read_text() == "x\n0\n"


def test_keys_that_learn_from_each_other_are_not_divided(folder, capsys):
    write_log("in.csv")
    call = ["--input", "in.csv", "--key", "id", "--out", "out.csv", "--share"]
    assert main(["fleet", *FORECAST, *call]) == 2
    assert "with --share, one key learns from another" in capsys.readouterr().err


def test_a_scheduler_that_is_not_there_is_an_error(files, capsys, monkeypatch):
    monkeypatch.setattr("kafflow.fleet.cluster._CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert main([*files, "--input", "in", "--out", "out", "--scheduler", address]) == 1
    assert "no Dask scheduler answers" in capsys.readouterr().err


def has_open_draft(process):
    return any(file.path.endswith(".partial") for file in process.open_files())


def test_its_own_cluster_stays_on_loopback_and_outlives_a_worker(folder):
    write_log("in.csv", keys=8, rows=100_000)
    kf.Graph.from_yaml(
        "forecast", input="in.csv", out="one.csv", column="x", key="id", light=True
    ).run()
    call = ["--input", "in.csv", "--key", "id", "--out", "many.csv", "--workers", "2"]
    with subprocess.Popen([*COMMAND, "fleet", *FORECAST, *call]) as fleet:
        try:

            def frozen_in_a_job():
                """A worker has a draft open while it runs a job."""
                for child in psutil.Process(fleet.pid).children(recursive=True):
                    with suppress(psutil.Error):
                        if has_open_draft(child):
                            child.send_signal(signal.SIGSTOP)
                            if has_open_draft(child):
                                return child.pid
                            child.send_signal(signal.SIGCONT)
                return None

            worker = until(frozen_in_a_job)
            family = [psutil.Process(fleet.pid), *psutil.Process(fleet.pid).children(True)]
            sockets = [each for process in family for each in process.net_connections()]
            os.kill(worker, signal.SIGKILL)
            assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
            assert fleet.wait(PATIENCE) == 0
        finally:
            fleet.terminate()
    assert Path("many.csv").read_bytes() == Path("one.csv").read_bytes()
    assert sorted(os.listdir()) == ["in.csv", "many.csv", "one.csv"]


def test_a_workers_error_names_the_option(folder, cluster, capsys):
    for name in "a.csv", "b.csv":
        write_log(name, rows=20)
    options = ["--input", "a.csv", "b.csv", "--column", "absent", "--out", "results/"]
    assert main(["fleet", "forecast", *options, *cluster]) != 0
    assert "a.csv failed: --column: " in "".join(capsys.readouterr())
