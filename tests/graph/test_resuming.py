"""A saved state resumes correctly, or is refused."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from kafflow import storage
from kafflow.graph.edges.repeats import RepeatFilter, StreamDigest
from kafflow.graph.saving import checkpoint
from tests.control.graphs import LMS, learner, lms
from tests.graph.copying import (
    build_copy_blocks,
    format_table,
    pipe_values,
    read_values,
    write_copy_graph,
)
from tests.helpers import kafflow, system

ROW_COUNT = 200_000
STATE = "--state", "state"
pytestmark = pytest.mark.usefixtures("folder")


def run_halfway(blocks, **options):
    graph = kf.Graph(blocks)
    summary = graph.run(lambda count, _: count > ROW_COUNT // 4 and graph.stop(), **options)
    assert not summary.complete
    return graph


@pytest.fixture
def stopped_graph():
    Path("in.csv").write_text(format_table(range(ROW_COUNT)))
    graph = run_halfway(build_copy_blocks("in.csv"), state="state")
    graph.save("graph.state")
    return graph


def resume(blocks, source):
    graph = kf.Graph(blocks)
    if source == "file":
        graph.restore("graph.state")
    return graph.run(state="state" if source == "directory" else None)


def flip_bit(path, fraction):
    data = bytearray(Path(path).read_bytes())
    data[int(fraction * len(data))] ^= 1
    Path(path).write_bytes(data)


each_source = pytest.mark.parametrize("source", ["directory", "file"])


def test_a_change_in_the_middle_of_a_large_input_is_refused():
    np.save("in.npy", np.zeros((5000, 1000)))
    blocks = {
        "x": {"type": "array_source", "path": "in.npy"},
        "level": {"type": "meter", "input": "x"},
    }
    kf.Graph(blocks).run(state="state")
    flip_bit("in.npy", 0.5)
    with pytest.raises(kf.UsageError, match=r"in\.npy has changed"):
        kf.Graph(blocks).run(state="state")


@each_source
@pytest.mark.parametrize("fraction", [0, 0.5])
def test_a_change_anywhere_in_an_output_is_refused(stopped_graph, source, fraction):
    flip_bit("out.csv", fraction)
    before = Path("out.csv").read_bytes()
    with pytest.raises(kf.KafflowError, match=r"out\.csv has changed"):
        resume(build_copy_blocks("in.csv"), source)
    assert Path("out.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("sink_type", "path"),
    [("array_sink", "out.npy"), ("audio_file_sink", "out.wav"), ("iq_sink", "out.rf32")],
)
def test_a_change_just_after_a_binary_header_is_refused(sink_type, path):
    blocks = {
        "x": {"type": "signal", "waveform": "noise", "samples": 1000, "rate": 8000},
        "save": {"type": sink_type, "input": "x", "path": path},
    }
    for _ in range(2):
        kf.Graph(blocks).run(state="state")
    flip_bit(path, 0.05)
    with pytest.raises(kf.UsageError, match="has changed"):
        kf.Graph(blocks).run(state="state")


def test_rows_that_another_program_has_appended_are_not_cut_off(stopped_graph):
    with Path("out.csv").open("a") as file:
        file.write("-1\n")
    with pytest.raises(kf.UsageError, match=r"out\.csv has grown"):
        resume(build_copy_blocks("in.csv"), "directory")
    assert read_values()[-1] == -1


@each_source
@pytest.mark.parametrize("directory", ["absolute", "linked", "moved"])
def test_equivalent_paths_are_accepted(stopped_graph, source, directory):
    Path("linked").symlink_to(".")
    if directory == "moved":
        Path("moved").mkdir()
        for name in "in.csv", "out.csv":
            shutil.move(name, "moved")
    root = Path.cwd() if directory == "absolute" else Path(directory)
    assert resume(build_copy_blocks(root / "in.csv", root / "out.csv"), source).complete
    assert read_values(root / "out.csv") == list(range(ROW_COUNT))


@each_source
def test_another_output_is_refused_and_kept(stopped_graph, source):
    Path("other.csv").write_text(other := format_table(range(-ROW_COUNT, 0)))
    with pytest.raises(kf.KafflowError, match=r"other\.csv has changed"):
        resume(build_copy_blocks("in.csv", "other.csv"), source)
    assert Path("other.csv").read_text() == other


@each_source
def test_a_changed_live_setting_applies_to_the_remaining_rows(stopped_graph, source):
    written_count = len(read_values())
    summary = resume(build_copy_blocks("in.csv", factor=-1), source)
    assert "factor of block 'gain' was 1.0, and is now -1.0" in summary.notes[-1]
    values = np.array(read_values())
    np.testing.assert_array_equal(np.abs(values), np.arange(ROW_COUNT))
    first_changed = np.argmax(values < 0)
    assert written_count <= first_changed <= stopped_graph.summary().samples
    assert (values[first_changed:] < 0).all()


def test_a_changed_live_setting_is_refused_after_the_end():
    Path("in.csv").write_text(format_table([1]))
    kf.Graph(build_copy_blocks("in.csv")).run(state="state")
    with pytest.raises(kf.UsageError, match="read to the end"):
        kf.Graph(build_copy_blocks("in.csv", factor=2)).run(state="state")


@pytest.mark.parametrize(
    ("blocks", "step_size"), [(learner(LMS | {"step_size": 0.2}), 0.2), (learner(frozen=True), 0)]
)
def test_a_filter_resumes_with_its_new_live_settings(blocks, step_size, rng):
    x, y = system(rng)
    graph = kf.Graph(learner())
    first = graph.process(x=x[:300], y=y[:300])
    graph.save("graph.state")
    graph = kf.Graph(blocks)
    graph.restore("graph.state")
    predictions = np.r_[first, graph.process(x=x[300:], y=y[300:])]
    np.testing.assert_allclose(predictions, lms(x, y, np.repeat([0.05, step_size], 300)))


@pytest.mark.parametrize(("budget", "is_accepted"), [(None, True), (7, False)])
def test_a_setting_that_the_state_lacks_must_have_its_default(budget, is_accepted, rng):
    settings = {"type": "klms", "kernel": {"type": "gaussian", "width": 1}}
    graph = kf.Graph(learner(settings))
    graph.process(**dict(zip("xy", system(rng), strict=True)))
    graph.save("graph.state")
    members = dict(np.load("graph.state"))
    header = json.loads(str(members["header"]))
    del header["blocks"]["model"]["filter"]["budget"], header["blocks"]["model"]["frozen"]
    np.savez("older.npz", **members | {"header": np.array(json.dumps(header))})
    resumed = kf.Graph(learner(settings | ({"budget": budget} if budget else {})))
    if is_accepted:
        resumed.restore("older.npz")
        assert resumed["model"].filter().size == graph["model"].filter().size
    else:
        with pytest.raises(kf.DataError, match=r"filter\.budget of block 'model'"):
            resumed.restore("older.npz")


@pytest.mark.parametrize(
    ("pipes", "expected"),
    [
        ([range(100), range(100), range(150)], range(150)),
        ([range(100), range(100, 200), range(100, 200), range(250)], range(250)),
        ([[5, 5], [5, 5], [5, 6]], [5, 5, 5, 5, 5, 6]),
        ([range(100), [0, 1], [0, 7]], [*range(100), 0, 1, 0, 7]),
    ],
)
def test_a_pipe_adds_only_the_rows_that_it_does_not_repeat(pipes, expected):
    write_copy_graph("-")
    for values in pipes:
        result = pipe_values(values, *STATE)
        assert result.returncode == 0, result.stderr
    assert read_values() == list(expected)


def test_a_pipe_that_repeats_with_a_difference_is_refused():
    write_copy_graph("-")
    pipe_values(range(20_000), *STATE)
    result = pipe_values([*range(15_000), -1, *range(15_001, 21_000)], *STATE)
    assert (result.returncode, "differs within its first 20,000" in result.stderr) == (1, True)
    assert read_values() == list(range(20_000))


def test_one_dated_row_proves_a_repeat():
    options = ["run", "forecast", "--input", "-", "--column", "x", "--out", "out.csv", "--light"]
    for _ in range(2):
        result = kafflow(*options, *STATE, input="time,x\n2027-01-01 10:00,5\n")
    assert "skipped the first 1 rows" in result.stdout
    assert len(Path("out.csv").read_text().splitlines()) == 2


@given(st.integers(8, 60), st.integers(0, 30), st.booleans(), st.integers(1, 70))
def test_the_repeat_filter_is_independent_of_batch_size(old_count, new_count, repeats, batch_size):
    rows = np.arange(old_count + new_count, dtype=np.int64).reshape(-1, 1).view(np.uint8)
    digest = StreamDigest(rows[:0])
    digest.extend(rows[:old_count])
    repeat_filter = RepeatFilter([digest], has_dates=False)
    piped = rows if repeats else rows[old_count:]
    batches = (piped[start : start + batch_size] for start in range(0, len(piped), batch_size))
    passed = [repeat_filter.filter(each) if repeat_filter.is_active else each for each in batches]
    np.testing.assert_array_equal(np.vstack([*passed, repeat_filter.finish()]), rows[old_count:])


def test_a_file_cannot_continue_a_pipe():
    write_copy_graph("-")
    pipe_values([1, 2], *STATE)
    Path("in.csv").write_text(format_table([3, 4, 5]))
    with Path("in.csv").open() as file:
        assert "read a pipe" in kafflow("run", "graph.yaml", *STATE, stdin=file).stderr


def run_in_python(text, code="graph.run(state='state')"):
    code = f"import kafflow as kf\ngraph = kf.Graph.from_yaml('graph.yaml')\n{code}"
    return subprocess.run([sys.executable, "-c", code], input=text, capture_output=True, text=True)


def test_python_resumes_with_an_empty_pipe_as_the_command_does():
    write_copy_graph("-")
    assert run_in_python(format_table([1, 2])).returncode == 0
    assert kafflow("run", "graph.yaml", *STATE, input="").returncode == 0
    assert run_in_python("").returncode == 0
    assert read_values() == [1, 2]
    assert "GraphError" in run_in_python("", "graph.run()").stderr


def test_a_stopped_graph_continues_its_pipe():
    write_copy_graph("-")
    code = "assert not graph.run(lambda *_: graph.stop(), state='state').complete\n"
    result = run_in_python(format_table(range(ROW_COUNT)), code + "graph.run(state='state')")
    assert result.returncode == 0, result.stderr
    assert read_values() == list(range(ROW_COUNT))


@each_source
def test_a_longer_copy_of_the_output_is_not_truncated(stopped_graph, source):
    # A killed run leaves no record of its outputs' sizes.
    Path("state/.closed-sizes.json").unlink()
    content = Path("out.csv").read_text() + "-1.0\n"
    Path("archive.csv").write_text(content)
    with pytest.raises(kf.KafflowError, match=r"archive\.csv has changed"):
        resume(build_copy_blocks("in.csv", "archive.csv"), source)
    assert Path("archive.csv").read_text() == content


@pytest.mark.parametrize("is_saved", [False, True])
def test_an_output_that_changed_after_a_stop_is_not_continued(is_saved):
    Path("in.csv").write_text(format_table(range(ROW_COUNT)))
    graph = run_halfway(build_copy_blocks("in.csv"))
    content = format_table(range(-ROW_COUNT, ROW_COUNT))
    Path("out.csv").write_text(content)
    if is_saved:
        graph.save("graph.state")
        graph.restore("graph.state")
    with pytest.raises(kf.DataError, match=r"out\.csv has changed"):
        graph.run()
    assert Path("out.csv").read_text() == content


def test_a_graph_is_saved_after_its_output_has_been_moved():
    Path("in.csv").write_text(format_table([1, 2]))
    graph = kf.Graph(build_copy_blocks("in.csv"))
    graph.run()
    Path("out.csv").rename("archive.csv")
    graph.save("graph.state")
    restored = kf.Graph(build_copy_blocks("in.csv"))
    restored.restore("graph.state")
    assert restored.summary().samples == 2


def test_saving_a_restored_graph_does_not_hide_a_changed_input(stopped_graph):
    Path("in.csv").write_text(format_table(range(1, ROW_COUNT + 1)))
    stopped_graph.restore("graph.state")
    with pytest.raises(kf.DataError, match=r"in\.csv has changed"):
        stopped_graph.save("copy.state")


def test_a_state_that_lacks_a_setting_resumes_with_its_former_default(stopped_graph):
    header, arrays = storage.load("graph.state", checkpoint.KIND)
    del header["blocks"]["log"]["time_unit"]
    del arrays["header"]
    storage.save("graph.state", checkpoint.KIND, header, arrays)
    resume(build_copy_blocks("in.csv"), "file")
    assert read_values() == list(range(ROW_COUNT))


def test_a_file_is_refused_as_the_state_directory_of_a_pipe():
    write_copy_graph("-")
    Path("state").touch()
    result = pipe_values([1, 2], *STATE)
    assert result.returncode == 2
    assert "state is a file" in result.stderr


def test_python_resumes_a_pipe_with_the_former_default_of_a_filter():
    def write_graph(**settings):
        blocks = build_copy_blocks("-")
        blocks["model"] = {
            "type": "kaf",
            "input": "gain",
            "target": "gain",
            "filter": {"type": "norma", **settings},
        }
        Path("graph.yaml").write_text(json.dumps({"blocks": blocks}))

    write_graph(eviction="oldest")
    assert pipe_values([1, 2], *STATE).returncode == 0
    write_graph()
    result = run_in_python(format_table([3, 4]))
    assert result.returncode == 0, result.stderr
    assert read_values() == [1, 2, 3, 4]
