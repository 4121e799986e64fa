import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import kafflow as kf
from kafflow.blocks import Add, ArraySink, ArraySource, Delay, Gain, Inlet, Outlet, Python, Resample
from kafflow.graph.planning.plan import plan
from kafflow.graph.problems import Problems

buffers = pytest.mark.parametrize("buffer", [1, 7, 1024])


def feedback(samples, back=None, **inlet):
    return {
        "x": Inlet(**inlet),
        "sum": Add(inputs=["x", "back"]),
        "late": Delay(input="sum", samples=samples),
        "back": back or Gain(input="late", factor=0.5),
        "y": Outlet(input="sum"),
    }


@buffers
@pytest.mark.parametrize("samples", [1, 5, 100])
@pytest.mark.parametrize("back", [None, Python(input="late", function=lambda rows: rows / 2)])
def test_a_loop_through_a_delay_is_a_recursive_filter(buffer, samples, back, rng):
    x = rng.normal(size=(300, 3)).astype(np.float32)
    graph = kf.Graph(feedback(samples, back, width=3, dtype="float32", rate=100), buffer=buffer)
    found = np.r_[graph.process(x), graph.finish()]
    assert found.dtype == np.float32
    expected = signal.lfilter([1], np.r_[1, np.zeros(samples - 1), -0.5], x, axis=0)
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("other", ["again", "silence"])
def test_a_sink_behind_feedback_ends_though_another_loop_or_an_endless_source_joins(other, rng):
    x = rng.normal(size=50)
    blocks = {
        "x": {"type": "inlet"},
        "sum": {"type": "add", "inputs": ["x", "back"]},
        "back": {"type": "delay", "input": "sum", "samples": 3},
        "later": {"type": "add", "inputs": ["back", other]},
        other: {
            "again": {"type": "delay", "input": "later", "samples": 5},
            "silence": {"type": "signal", "waveform": "constant", "amplitude": 0},
        }[other],
        "y": {"type": "outlet", "input": "later"},
    }
    # A run that did not end would fill the memory, so this is looked at first.
    assert plan(blocks, Problems())[0]["later"].driving == ["inputs.0"]
    graph = kf.Graph(blocks)
    expected = np.r_[0, 0, 0, signal.lfilter([1], [1, 0, 0, -1], x)]
    if other == "again":
        expected = signal.lfilter([1], [1, 0, 0, 0, 0, -1], expected)
    assert np.r_[graph.process(x), graph.finish()] == pytest.approx(expected)


def test_nan_does_not_go_round_a_loop():
    found = kf.Graph(feedback(1)).process([1, np.nan, 1, 1])
    assert np.array_equal(found, [1, np.nan, 1.5, 1.75], equal_nan=True)


def test_a_loop_that_holds_back_more_than_its_delay_is_reported():
    blocks = feedback(1, Resample(input="up", rate=100), rate=100)
    graph = kf.Graph(blocks | {"up": Resample(input="late", rate=200)})
    graph.process(np.ones(500))
    with pytest.raises(kf.KafflowError, match="stuck"):
        graph.finish()


@buffers
def test_branches_that_hold_back_unequally_rejoin(buffer):
    x = np.sin(0.05 * np.arange(3000))
    blocks = {
        "x": Inlet(rate=8000),
        "slow": Resample(input="x", rate=1000),
        "again": Resample(input="slow", rate=8000),
        "difference": kf.blocks.Subtract(inputs=["x", "again"]),
        "y": Outlet(input="difference"),
    }
    graph = kf.Graph(blocks, buffer=buffer)
    found = np.r_[graph.process(x), graph.finish()]
    assert len(found) == 3000
    assert abs(found[800:-800]).max() < 1e-3


@given(st.data())
def test_any_graph_of_sums_gains_and_delays_matches_numpy(data):
    rng = np.random.default_rng(0)
    lengths = data.draw(st.lists(st.integers(0, 200), min_size=1, max_size=3))
    inputs = {f"x{i}": rng.integers(-9, 9, length) * 1.0 for i, length in enumerate(lengths)}
    blocks = {
        name: Inlet(dtype=data.draw(st.sampled_from(["float32", "float64"]))) for name in inputs
    }
    values = dict(inputs)
    for index in range(data.draw(st.integers(1, 8))):
        a, b = (data.draw(st.sampled_from(list(values))) for _ in range(2))
        lag, longest = data.draw(st.integers(1, 40)), max(len(values[a]), len(values[b]))
        total = sum(np.pad(values[name], (0, longest - len(values[name]))) for name in (a, b))
        choices = [
            (Add(inputs=[a, b]), total),
            (Gain(input=a, factor=2), 2 * values[a]),
            (Python(input=a, function=np.negative), -values[a]),
            (Delay(input=a, samples=lag), np.pad(values[a], (lag, 0))[: len(values[a])]),
        ]
        blocks[f"b{index}"], values[f"b{index}"] = choices[data.draw(st.integers(0, 3))]
    blocks |= {f"{name}_out": Outlet(input=name) for name in values}
    graph = kf.Graph(blocks, buffer=data.draw(st.integers(1, 64)))
    pieces = [graph.process(**{name: array}) for name, array in inputs.items()] + [graph.finish()]
    for name, expected in values.items():
        assert np.array_equal(np.concatenate([each[f"{name}_out"] for each in pieces]), expected)


def test_the_caller_may_reuse_its_array_at_once():
    graph = kf.Graph(
        {"a": Inlet(), "b": Inlet(), "sum": Add(inputs=["a", "b"]), "y": Outlet("sum")}
    )
    array = np.ones(200_000)
    assert len(graph.process(a=array)) == 0
    array[:] = 2
    assert np.array_equal(graph.process(b=array), np.full(200_000, 3))


def test_an_inlet_cannot_run_ahead_without_limit():
    graph = kf.Graph(
        {"a": Inlet(), "b": Inlet(), "sum": Add(inputs=["a", "b"]), "y": Outlet("sum")}
    )
    with pytest.raises(kf.KafflowError, match=r"block 'a' is more than \d+ MiB ahead"):
        graph.process(a=np.broadcast_to(0.0, 10**8))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda graph: graph.process(np.ones((4, 2))), "takes 1 × float64, got 2 × float64"),
        (lambda graph: graph.process(np.ones(4) * 1j), "got 1 × complex128"),
        (lambda graph: graph.process(xx=np.ones(4)), "no inlet 'xx'; did you mean 'x'"),
        (lambda graph: graph.run(), "use Graph.process"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(call, message):
    graph = kf.Graph(feedback(1))
    graph.process(np.ones(1))
    with pytest.raises(kf.UsageError, match=message):
        call(graph)
    assert graph.process(np.ones(1)).tolist() == [1.5]


@pytest.fixture
def copying(folder, rng):
    np.save("in.npy", rng.normal(size=300_000))
    return {
        "source": ArraySource(path="in.npy"),
        "late": Delay(input="source", samples=3),
        "sink": ArraySink(input="late", path="out.npy"),
    }


def test_a_stopped_run_carries_on_in_another_graph(copying):
    expected = np.r_[0, 0, 0, np.load("in.npy")[:-3]]
    first = kf.Graph(copying)
    assert not first.run(lambda done, total: done > 100_000 and first.stop()).complete
    assert 0 < len(np.load("out.npy")) < 300_000
    first.save("state")
    second = kf.Graph(copying, buffer=100)
    second.restore("state")
    assert second.run().complete
    assert np.array_equal(np.load("out.npy"), expected)


def test_the_state_of_another_graph_is_refused(copying):
    kf.Graph(copying).save("state")
    with pytest.raises(kf.DataError, match="other blocks or settings"):
        kf.Graph(copying | {"late": Delay(input="source", samples=4)}).restore("state")


def test_a_failed_run_leaves_the_earlier_output(copying):
    def fail_late(rows):
        calls.append(1)
        return rows if len(calls) < 200 else None

    calls = []
    Path("out.npy").write_text("precious")
    with pytest.raises(kf.KafflowError):
        kf.Graph(copying | {"late": Python(input="source", function=fail_late)}).run()
    assert Path("out.npy").read_text() == "precious"
    assert sorted(os.listdir()) == ["in.npy", "out.npy"]


@pytest.mark.parametrize("kind", ["array_sink", "audio_file_sink", "csv_sink"])
def test_a_full_disk_is_an_error(kind):
    ports = {"columns": {"x": "x"}} if kind == "csv_sink" else {"input": "x"}
    source = kf.blocks.Signal(waveform="noise", samples=50_000, rate=8000)
    full = "/dev/full" if Path("/dev/full").exists() else pytest.skip("there is no /dev/full")
    with pytest.raises(kf.KafflowError, match="block 'sink'"):
        kf.Graph({"x": source, "sink": {"type": kind, "path": full, **ports}}).run()


def test_a_stopped_run_spares_an_earlier_output_until_it_is_carried_on(copying):
    np.save("out.npy", [7.0])
    for name in "out.partial.npy", "out.partial-2.npy":
        graph = kf.Graph(copying)
        summary = graph.run(lambda done, total, graph=graph: done > 100_000 and graph.stop())
        assert np.load("out.npy").tolist() == [7]
        assert 0 < len(np.load(name)) < 300_000
        assert summary.figures["sink"]["wrote"].endswith(name)
        assert name in str(summary.notes)
    assert graph.run().complete
    assert np.array_equal(np.load("out.npy"), np.r_[0, 0, 0, np.load("in.npy")[:-3]])
    assert not Path("out.partial-2.npy").exists()


def test_ctrl_c_in_python_spares_an_earlier_output(copying):
    def interrupt(done, total):
        raise KeyboardInterrupt

    np.save("out.npy", [7.0])
    with pytest.raises(KeyboardInterrupt):
        kf.Graph(copying).run(interrupt)
    assert np.load("out.npy").tolist() == [7]


def test_a_run_that_fails_before_its_first_row_leaves_no_output(copying):
    def fail(rows):
        raise kf.DataError("no good")

    with pytest.raises(kf.KafflowError, match="no good"):
        kf.Graph(copying | {"late": kf.blocks.Python(input="source", function=fail)}).run()
    assert not Path("out.npy").exists()
