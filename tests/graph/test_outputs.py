"""A run destroys no data that is not its own."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from tests.graph.copying import (
    build_copy_blocks,
    format_table,
    list_names,
    pipe_values,
    read_values,
    write_copy_graph,
)
from tests.helpers import COMMAND, python
from tests.net.peers import lines, until

EARLIER = "an earlier output\n"
pytestmark = pytest.mark.usefixtures("folder")


def build_array_blocks(path="out.npy"):
    return {"x": {"type": "inlet"}, "save": {"type": "array_sink", "input": "x", "path": path}}


def run_with_stdout(path, mode):
    with Path(path).open(mode) as file:
        command = [*COMMAND, "run", "graph.yaml"]
        return subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True)


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link.csv"])
def test_redirected_standard_output_is_appended_to(name):
    Path("link.csv").symlink_to("/dev/stdout")
    Path("in.csv").write_text(format_table([1, 2]))
    Path("all.csv").write_text(EARLIER)
    write_copy_graph("in.csv", name)
    assert run_with_stdout("all.csv", "a").returncode == 0
    assert Path("all.csv").read_text() == f"{EARLIER}x\n1.0\n2.0\n"


def test_the_summary_does_not_overwrite_an_output_that_is_also_standard_output():
    Path("in.csv").write_text(format_table([1, 2]))
    write_copy_graph("in.csv")
    assert run_with_stdout("out.csv", "w").returncode == 0
    assert read_values() == [1, 2]


def test_an_array_is_not_appended_to_a_redirected_file():
    Path("graph.yaml").write_text(
        "blocks:\n  x: {type: signal, waveform: noise, samples: 9}\n"
        "  save: {type: array_sink, input: x, path: /dev/stdout}\n"
    )
    assert run_with_stdout("out.npy", "w").returncode == 0
    assert run_with_stdout("out.npy", "a").returncode == 2
    assert np.load("out.npy").shape == (9,)


def test_saving_a_filter_replaces_no_pipe_and_keeps_the_mode():
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        content = pool.submit(Path("pipe").read_bytes)
        kf.LMS().save("pipe")
    assert Path("pipe").is_fifo()
    Path("model.kf").write_bytes(content.result())
    Path("model.kf").chmod(0o600)
    kf.load("model.kf").save("model.kf")
    assert Path("model.kf").stat().st_mode & 0o777 == 0o600


def test_threads_can_save_to_one_path():
    models = [kf.LMS(step_size=step_size) for step_size in (0.1, 0.2, 0.3, 0.4)]
    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(lambda model: model.save("model.kf"), models * 25))
    assert kf.load("model.kf").step_size in (0.1, 0.2, 0.3, 0.4)
    assert list_names() == ["model.kf"]


@pytest.mark.parametrize("name", ["n" * 251 + ".csv", "é" * 125 + ".csv"])
def test_an_output_with_the_longest_name_is_replaced(name):
    for values in [1, 2], [3]:
        Path("in.csv").write_text(format_table(values))
        kf.Graph(build_copy_blocks("in.csv", name)).run()
        assert read_values(name) == values


@pytest.mark.parametrize("has_earlier_output", [False, True])
def test_a_second_run_on_one_output_is_refused(has_earlier_output):
    if has_earlier_output:
        Path("out.npy").write_text(EARLIER)
    first = kf.Graph(build_array_blocks())
    first.process([1.0])
    with pytest.raises(kf.BusyError, match=r"another run is writing out\.npy"):
        kf.Graph(build_array_blocks()).process([2.0])
    first.finish()
    assert np.load("out.npy").tolist() == [1]
    assert list_names() == ["out.npy"]


def test_a_discarded_graph_does_not_hold_its_output():
    for value in 1.0, 2.0:
        graph = kf.Graph(build_array_blocks())
        graph.process([value])
    graph.finish()
    assert np.load("out.npy").tolist() == [2]


def start_pipe(spawn, *options):
    process = spawn("run", "graph.yaml", *options, stdin=subprocess.PIPE, bufsize=0)
    process.stdin.write(format_table(range(100)).encode())
    return process


@pytest.mark.parametrize("ending", ["invalid row", "kill"])
@pytest.mark.parametrize(
    ("options", "rows_name", "earlier_name"),
    [([], "out.partial.csv", "out.csv"), (["--state", "state"], "out.csv", "out.previous.csv")],
)
def test_a_failed_pipe_keeps_its_rows_and_the_earlier_output(
    spawn,
    ending,
    options,
    rows_name,
    earlier_name,
):
    Path("out.csv").write_text(EARLIER)
    write_copy_graph("-")
    process = start_pipe(spawn, *options)
    until(lambda: lines(rows_name) == 101)
    if ending == "kill":
        process.kill()
    else:
        process.stdin.write(b"1.2.3\n")
    assert process.wait(240) != 0
    assert read_values(rows_name) == list(range(100))
    assert Path(earlier_name).read_text() == EARLIER
    if ending != "kill":
        assert ({rows_name, earlier_name} - {"out.csv"}).pop() in process.log.read_text()
    if options:
        assert pipe_values([100], *options).returncode == 0
        assert read_values() == list(range(101))
        assert not Path(earlier_name).exists()


def test_a_killed_pipe_keeps_the_rows_of_a_parquet_output(spawn):
    write_copy_graph("-", "out.parquet")
    assert pipe_values([1]).returncode == 0
    assert list_names() == ["graph.yaml", "out.parquet"]
    process = start_pipe(spawn)
    until(lambda: lines("out.partial.csv") == 101)
    process.kill()
    assert read_values("out.partial.csv") == list(range(100))


def test_a_backup_that_the_user_has_changed_is_kept():
    Path("in.csv").write_text(format_table(range(200_000)))
    Path("out.csv").write_text(EARLIER)
    graph = kf.Graph(build_copy_blocks("in.csv"))
    summary = graph.run(lambda *_: graph.stop(), state="state")
    assert "out.previous.csv" in summary.notes[-1]
    Path("out.previous.csv").write_text("edited")
    assert graph.run(state="state").complete
    assert Path("out.previous.csv").read_text() == "edited"


@pytest.mark.parametrize(
    ("change", "message"),
    [(Path.unlink, "deleted or replaced"), (lambda path: path.write_text(""), "truncated")],
)
def test_a_file_run_fails_if_its_output_is_destroyed(change, message):
    Path("in.csv").write_text(format_table(range(500_000)))

    def change_output_once(sample_count, total_count):
        if sample_count > 100_000 and not changed:
            changed.append(change(Path("out.csv")))

    changed = []
    with pytest.raises(kf.DataError, match=message):
        kf.Graph(build_copy_blocks("in.csv")).run(change_output_once)


def test_a_state_directory_keeps_the_users_own_files():
    names = ["checkpoint-1.npz", "journal-2027-01", "streams.json"]
    for name in names:
        Path(name).write_text(EARLIER)
    Path("in.csv").write_text(format_table([1]))
    assert kf.Graph(build_copy_blocks("in.csv")).run(state=".").complete
    write_copy_graph("-")
    assert "streams.json" in pipe_values([1], "--state", ".").stderr
    assert {Path(name).read_text() for name in names} == {EARLIER}


def test_an_output_in_a_read_only_directory_survives_a_failure():
    Path("out.csv").write_text(EARLIER)
    Path("in.csv").write_text(format_table([1]))
    # Root may write anywhere, so the permission check is what is changed.
    code = f"""
import logging, os, sys, tempfile, kafflow as kf
logging.basicConfig(stream=sys.stdout)
graph = kf.Graph({build_copy_blocks("in.csv")!r})
tempfile.tempdir = os.getcwd()
os.access = lambda *_: False
try:
    graph.run(lambda *_: 1 / 0)
except ZeroDivisionError:
    pass
"""
    output = python(code)
    (backup_path,) = Path().glob("*.previous.csv")
    assert backup_path.name in output
    assert backup_path.read_text() == EARLIER


@pytest.mark.parametrize("valid_count", [7, 2999])
@pytest.mark.parametrize("options", [[], ["--state", "state"]])
def test_every_valid_row_before_an_invalid_one_in_a_pipe_is_written(valid_count, options):
    write_copy_graph("-")
    result = pipe_values([*range(valid_count), "1.2.3", 5], *options)
    assert (result.returncode, "1.2.3" in result.stderr) == (1, True)
    assert read_values() == list(range(valid_count))
