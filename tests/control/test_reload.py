"""Reloading by difference, within one process."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from tests.control.graphs import LMS, gain, learner, lms, write
from tests.helpers import system, through

INLET, RAMP = {"type": "inlet"}, np.arange(1.0, 40_001)


def outlet(stream):
    return {"type": "outlet", "input": stream}


def array_sink(stream, path):
    return {"type": "array_sink", "input": stream, "path": path}


def test_an_unchanged_filter_keeps_what_it_has_learnt_while_all_around_it_changes(rng):
    (x, y), graph = system(rng), kf.Graph(learner(), buffer=64)
    first, state = graph.process(x=x[:250], y=y[:250]), graph["model"]
    news = graph.reload(learner() | {"loud": gain("model", 3), "out": outlet("loud")})
    assert news == ["block 'loud' is new", "block 'out' has other inputs, and carries on"]
    second = graph.process(x=x[250:], y=y[250:])
    np.testing.assert_allclose(np.r_[first, second / 3], lms(x, y, 0.05))
    assert graph["model"] is state
    assert graph.describe()["revision"] == 1


@pytest.mark.parametrize(
    ("blocks", "step"),
    [
        (learner(LMS | {"step_size": 0.3}), 0.3),
        (learner(frozen=True), 0),
        (learner(save="model.kf"), 0.1),
        (learner() | {"level": {"type": "meter", "input": "model.error"}}, 0.1),
    ],
)
def test_a_filter_carries_on_and_a_set_value_lasts_until_the_file_has_another(
    rng, folder, blocks, step
):
    (x, y), graph = system(rng), kf.Graph(learner())
    graph.set({"model.step_size": 0.1})
    first = graph.process(x=x[:250], y=y[:250])
    graph.reload(blocks)
    found = np.r_[first, graph.process(x=x[250:], y=y[250:])]
    np.testing.assert_allclose(found, lms(x, y, np.where(np.arange(600) < 250, 0.1, step)))


def test_another_filter_starts_afresh_and_the_old_one_is_saved(rng, folder):
    (x, y), graph, weights = system(rng), kf.Graph(learner(save="old.kf")), np.zeros(2)
    np.testing.assert_allclose(graph.process(x=x, y=y), lms(x, y, 0.05, weights))
    assert graph.reload(learner({"type": "nlms"})) == [
        "block 'model' has changed, and starts afresh"
    ]
    assert np.array_equal(graph.process(x=x, y=y), kf.NLMS().run(x, y))
    np.testing.assert_allclose(kf.load("old.kf").weights, weights)


LINKS = {
    "gain": gain("", 1),
    "clip": {"type": "distort", "curve": "clip", "level": 1e9},
    "python": {"type": "python", "function": np.copy},
    "single": {"type": "python", "function": np.copy, "dtype": "float32"},
}
CHAINS = st.dictionaries(st.sampled_from("abcd"), st.sampled_from(sorted(LINKS)), max_size=3)


def chained(chain):
    """Blocks that change no sample, between an inlet and a sum that must wait for another."""
    blocks, last = {"x": INLET, "zeros": INLET}, "x"
    for name, kind in chain.items():
        blocks[name], last = LINKS[kind] | {"input": last}, name
    return blocks | {"sum": {"type": "add", "inputs": [last, "zeros"]}, "y": outlet("sum")}


@given(
    st.lists(st.tuples(CHAINS, st.integers(0, 90), st.integers(0, 90)), min_size=2, max_size=5),
    st.sampled_from([1, 7, 64]),
)
def test_no_row_is_lost_or_doubled_whatever_is_on_its_way(steps, buffer):
    graph, made, rows, zeros = kf.Graph(chained({}), buffer=buffer), [], 0, 0
    for chain, more_rows, more_zeros in steps:
        graph.reload(chained(chain))
        made.append(graph.process(x=RAMP[rows : rows + more_rows], zeros=np.zeros(more_zeros)))
        rows, zeros = rows + more_rows, zeros + more_zeros
    made += [graph.process(x=RAMP[rows:900], zeros=np.zeros(900 - zeros)), graph.finish()]
    assert np.array_equal(np.concatenate(made), RAMP[:900])
    assert graph._execution.stages.keys() == chained(chain).keys()


@pytest.mark.parametrize("buffer", [50, 1024])
def test_a_block_that_holds_rows_back_comes_is_reset_replaced_and_goes_in_step(rng, buffer):
    """With a silent loudspeaker, the canceller passes a tone on nearly as it is."""
    tone = np.sin(0.9 * RAMP).astype(np.float32)
    audio = {"type": "inlet", "dtype": "float32", "rate": 16000}
    silence = {"type": "signal", "waveform": "constant", "amplitude": 0, "dtype": "float32"}
    plain = {"mic": audio, "y": outlet("mic")}

    def cancelling(**more):
        block = {"type": "echo_canceller", "far": "far", "mic": "mic", **more}
        return {"mic": audio, "far": silence, "aec": block, "y": outlet("aec")}

    graph, made = kf.Graph(plain, buffer=buffer), []
    changes = [
        lambda: graph.reload(cancelling()),
        lambda: graph.reset("aec"),
        lambda: graph.reload(cancelling(suppress=False)),
        lambda: graph.reload(cancelling(kernel=False)),
        lambda: graph.reload(plain),
        lambda: None,
    ]
    for piece, change in zip(np.array_split(tone, len(changes)), changes, strict=True):
        made.append(graph.process(piece))
        change()
    found = np.concatenate([*made, graph.finish()])
    assert graph.describe()["revision"] == 4
    np.testing.assert_allclose(found, tone, atol=0.05)


def test_a_loop_goes_on_and_one_can_be_closed():
    plain = {"x": INLET, "y": outlet("x")}
    total = {"type": "add", "inputs": ["x", "back"]}
    loop = plain | {"sum": total, "back": {"type": "delay", "input": "sum"}, "y": outlet("sum")}
    graph = kf.Graph(plain)
    graph.process(RAMP[:10])
    graph.reload(loop)
    first = graph.process(RAMP[:10])
    graph.reload(loop | {"loud": gain("sum", 2), "y": outlet("loud")})
    assert np.array_equal(np.r_[first, graph.process(RAMP[10:20]) / 2], RAMP[:20].cumsum())


def test_outputs_come_and_go_and_share_the_rows_between_them(folder):
    blocks = {"x": INLET | {"rate": 1000}, "file": array_sink("x", "first.npy")}
    graph = kf.Graph(blocks)
    graph.process(RAMP[:100])
    slow = {"type": "resample", "input": "x", "rate": 500}
    blocks |= {"file": array_sink("x", "second.npy"), "slow": slow}
    graph.reload(blocks | {"other": array_sink("slow", "slow.npy")})
    assert np.array_equal(np.load("first.npy").ravel(), RAMP[:100])
    graph.process(RAMP[100:300])
    with pytest.raises(kf.UsageError, match=r"write over what this run has put in first\.npy"):
        graph.reload(blocks | {"again": array_sink("x", "first.npy")})
    graph.finish()
    assert np.array_equal(np.load("second.npy").ravel(), RAMP[100:300])
    expected = through({"type": "resample", "rate": 500}, RAMP[100:300], rate=1000)
    assert np.array_equal(np.load("slow.npy").ravel(), expected)


def test_a_file_run_is_reloaded_stopped_and_carried_on_from_its_state(folder):
    ramp = np.arange(1.0, 600_001)
    np.save("in.npy", ramp)
    before = {"x": {"type": "array_source", "path": "in.npy"}, "file": array_sink("x", "out.npy")}
    after = before | {"flip": gain("x", -1), "file": array_sink("flip", "out.npy")}
    graph = kf.Graph.from_yaml(write(before))

    def progress(samples, total):
        if graph.describe()["revision"]:
            graph.stop()
        elif samples > 100_000:
            write(after)
            graph.reload()

    assert not graph.run(progress, state="state").complete
    assert kf.Graph.from_yaml("graph.yaml").run(state="state").complete
    found = np.load("out.npy").ravel()
    assert np.array_equal(abs(found), ramp)
    assert np.count_nonzero(np.diff(np.sign(found))) == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("blocks: [", r"graph\.yaml:1"),
        ("", "a graph needs 1 to"),
        (None, "is gone"),
        ({"loud": gain("slow", "much")}, r"graph\.yaml:\d+: block 'loud': factor must be a number"),
        ({"loud": gain("nowhere", 2)}, "which is no block"),
        ({"x": INLET | {"rate": 2000}}, "its rate has changed; that needs a restart"),
        ({"more": outlet("x")}, "is new; that needs a restart"),
        ({"slow": gain("x", 1), "y": outlet("x")}, "its streams have changed"),
        ({"file": array_sink("x", "no/such.npy")}, "folder that does not exist"),
        (
            {"x2": {"type": "resample", "input": "x", "rate": 500}, "loud": gain("x2", 2)},
            "number of rows",
        ),
    ],
)
def test_a_broken_file_leaves_the_graph_alone_and_says_why(folder, change, words):
    slow = {"type": "resample", "input": "x", "rate": 500}
    blocks = {
        "x": INLET | {"rate": 1000},
        "slow": slow,
        "loud": gain("slow", 2),
        "y": outlet("loud"),
    }
    graph = kf.Graph.from_yaml(write(blocks))
    first = graph.process(RAMP[:300])
    if change is None:
        Path("graph.yaml").unlink()
    elif isinstance(change, str):
        Path("graph.yaml").write_text(change)
    else:
        write(blocks | change)
    with pytest.raises(kf.UsageError, match=words):
        graph.reload()
    found = np.r_[first, graph.process(RAMP[300:600]), graph.finish()]
    assert np.array_equal(found, 2 * through(slow, RAMP[:600], rate=1000))


@pytest.mark.parametrize(
    ("new_filter", "expected_step_size"),
    [
        ({"type": "klms", "kernel": {"type": "gaussian", "width": 2}}, 0.125),
        ({"type": "klms", "kernel": {"type": "gaussian", "width": 1}, "budget": 9}, 0.125),
        ({"type": "klms", "kernel": {"type": "gaussian", "width": 2}, "step_size": 0.3}, 0.3),
        (LMS, LMS["step_size"]),
    ],
)
def test_a_block_that_is_reinitialized_keeps_a_set_value(new_filter, expected_step_size, rng):
    x, y = system(rng)
    graph = kf.Graph(learner({"type": "klms", "kernel": {"type": "gaussian", "width": 1}}))
    graph.set({"model.step_size": 0.125})
    graph.process(x=x, y=y)
    graph.reload(learner(new_filter))
    expected = kf.Graph(learner(new_filter | {"step_size": expected_step_size})).process(x=x, y=y)
    np.testing.assert_array_equal(graph.process(x=x, y=y), expected)


def test_two_spellings_of_one_setting_must_agree():
    with pytest.raises(kf.UsageError, match="expected one value"):
        kf.Graph(learner()).set({"model.step_size": 0.1, "model.filter.step_size": 0.2})
