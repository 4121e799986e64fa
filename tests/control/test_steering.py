"""Setting, freezing, resetting and saving, within one process."""

import numpy as np
import pytest

import kafflow as kf
from kafflow.echo.simulation import simulate
from kafflow.graph.control.tuning import settings_of
from kafflow.native.calls import Entry
from kafflow.native.patch import parts_of, remembered_by
from kafflow.native.rewind import Rewind
from kafflow.settings import is_live_setting
from tests.control.graphs import LMS, gain, learner, lms, write
from tests.helpers import FILTERS, decibels, make, system

SERIES = {"type": "inlet", "rate": 16000}
BLOCKS = {
    "gain": {"factor": 2},
    "biquad": {"kind": "peak", "frequency_hz": 100, "gain_db": 3},
    "distort": {"asymmetry": 0.5},
    "gain_control": {},
    "detect": {"low": -2, "high": 2},
    "forecast": {},
    "channel": {"saturation": 1, "noise_db": -20},
}
GUARDED = [
    {"loss": loss, "admission": "novelty"}
    for loss in ("huber", "correntropy", "epsilon_insensitive")
]


def fixed_numbers(state):
    """All that a state holds and does not remember, addresses apart."""
    parts = (part for part in parts_of(state) if not isinstance(part, Entry | Rewind))
    names = ((part, name) for part in parts for name in part._fields)
    values = (getattr(part, name, None) for part, name in names if name not in remembered_by(part))
    return [np.asarray(x).tobytes() for x in values if isinstance(x, int | float | np.ndarray)]


def assert_set_equals_built_so(blocks, name):
    block = kf.Graph(blocks)._execution.stages[name].member.block
    live = {key: value for key, (value, info) in settings_of(block) if is_live_setting(info)}
    for key, value in live.items():
        other = value - 1 if isinstance(value, int) else 0.9 * (value or 0) or 0.01
        graph = kf.Graph(blocks)
        graph.set({f"{name}.{key}": other})
        built = kf.Graph(blocks | {name: block.changed({tuple(key.split(".")): other})})
        assert fixed_numbers(graph[name]) == fixed_numbers(built[name]), key


@pytest.mark.parametrize(
    ("name", "more"), [*((name, {}) for name in FILTERS), *(("klms", x) for x in GUARDED)]
)
def test_every_live_setting_of_a_filter_gives_the_state_that_is_built_with_it(name, more):
    small = {"units": 8} if name == "esn" else {}
    assert_set_equals_built_so(learner(make(name, **more, **small)), "model")


@pytest.mark.parametrize("kind", BLOCKS)
def test_every_live_setting_of_a_block_gives_the_state_that_is_built_with_it(kind):
    block = {"type": kind, "input": "x", **BLOCKS[kind]}
    assert_set_equals_built_so({"x": SERIES, "b": block, "y": kf.blocks.Outlet(input="b")}, "b")


def test_a_step_size_changes_between_two_calls_and_nothing_is_forgotten(rng):
    (x, y), graph = system(rng), kf.Graph(learner())
    first = graph.process(x=x[:250], y=y[:250])
    assert graph.set({"model.step_size": "0.2"}) == {"model.filter.step_size": 0.2}
    found = np.r_[first, graph.process(x=x[250:], y=y[250:])]
    np.testing.assert_allclose(found, lms(x, y, np.where(np.arange(600) < 250, 0.05, 0.2)))
    assert graph["model"].filter().step_size == 0.2
    assert "model: filter.step_size was set to 0.2" in graph.summary().notes


def test_a_value_outlasts_a_filter_finding_its_scales_again(rng):
    x, y = system(rng, 1500)
    graph = kf.Graph(learner({"type": "qklms", "step_size": 0.9}))
    graph.set({"model.step_size": 0.2})
    assert np.array_equal(graph.process(x=x, y=y), kf.QKLMS(step_size=0.2).run(x, y))


def test_a_loaded_filter_is_steered_and_is_reset_to_what_was_loaded(rng, folder):
    (x, y), trained = system(rng), kf.LMS(step_size=0.05)
    trained.run(x, y)
    trained.save("trained.kf")
    graph = kf.Graph(learner(None, load="trained.kf"))
    graph.set({"model.step_size": 0.3})
    graph.process(x=x, y=-y)
    graph.reset("model")
    np.testing.assert_allclose(graph.process(x=x, y=y), lms(x, y, 0.3, trained.weights))


def test_freezing_thawing_resetting_and_saving(rng, folder):
    (x, y), graph, weights = system(rng), kf.Graph(learner()), np.zeros(2)
    np.testing.assert_allclose(graph.process(x=x, y=y), lms(x, y, 0.05, weights))
    assert graph.freeze() == ["model"]
    np.testing.assert_allclose(graph.process(x=x, y=-y), x @ weights)
    graph.save_filter("model", "now.kf")
    np.testing.assert_allclose(kf.load("now.kf").weights, weights)
    graph.reset("model")
    assert graph.describe()["blocks"]["model"]["frozen"]
    assert not graph.process(x=x, y=y).any()
    graph.thaw("model")
    np.testing.assert_allclose(graph.process(x=x, y=y), lms(x, y, 0.05))


def test_a_key_that_comes_later_has_the_value_too():
    blocks = {
        "x": {"type": "inlet"},
        "key": {"type": "inlet"},
        "watch": {"type": "detect", "input": "x", "key": "key"},
        "alarm": {"type": "outlet", "input": "watch.alarm"},
    }
    graph = kf.Graph(blocks)
    assert not graph.process(x=[5.0, 5.0], key=[1.0, 2.0]).any()
    graph.set({"watch.high": 4})
    assert graph.process(x=[6.0, 6.0, 6.0], key=[1.0, 2.0, 3.0]).all()


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"model.step_size": 2}, "stays 0.5, and takes a number above 0 and below 2"),
        ({"model.step_size": "fast"}, "takes a number above 0 and below 2"),
        ({"model.step_size": float("nan")}, "takes a number above 0 and below 2"),
        ({"model.step_size": True}, "takes a number above 0 and below 2"),
        ({"model.step_size": None}, "takes a number above 0 and below 2"),
        ({"tone.frequency_hz": 9000}, "below half the rate, 8000"),
        ({"model.budget": 9}, "changes only with a reload.*filter.step_size, filter.coherence"),
        ({"model.stepsize": 1}, "did you mean 'step_size'"),
        ({"modle.step_size": 1}, "did you mean 'model'"),
        ({"model": 1}, "BLOCK.SETTING"),
        ({"model.frozen": True}, "use freeze or thaw"),
        ({"x.width": 3}, "it has no live settings"),
    ],
)
def test_a_refused_set_changes_nothing_and_says_what_is_allowed(values, words):
    tone = {"type": "biquad", "input": "loud", "kind": "lowpass", "frequency_hz": 100}
    more = {"y": SERIES, "loud": gain("y", 2), "tone": tone}
    graph = kf.Graph(learner(make("knlms")) | more)
    before = graph.describe(), [fixed_numbers(graph[name]) for name in ("model", "loud", "tone")]
    with pytest.raises(kf.UsageError, match=words):
        graph.set({"loud.factor": 3} | values)
    assert graph.describe() == before[0]
    assert [fixed_numbers(graph[name]) for name in ("model", "loud", "tone")] == before[1]


def test_a_step_that_would_diverge_and_end_the_run_is_refused(rng):
    (x, y), graph = system(rng), kf.Graph(learner())
    graph.process(x=x, y=y)
    with pytest.raises(kf.UsageError, match="keep it well below"):
        graph.set({"model.step_size": 50})


def test_only_blocks_that_can_are_frozen_reset_or_saved(folder):
    np.save("x.npy", np.zeros((3, 2)))
    more = {"x": {"type": "array_source", "path": "x.npy"}, "late": {"type": "delay", "input": "y"}}
    graph = kf.Graph(learner() | more)
    for verb in graph.freeze, graph.reset, graph.save_filter:
        with pytest.raises(kf.UsageError, match=r"'late' cannot be .*; these can: model"):
            verb("late")
    with pytest.raises(kf.UsageError, match="is also an input of block 'x'"):
        graph.save_filter("model", "x.npy")
    with pytest.raises(kf.UsageError, match="name a file"):
        graph.save_filter("model")


def test_a_filter_is_saved_over_no_file_but_a_filters(folder):
    text = write(learner()).read_text()
    graph = kf.Graph.from_yaml("graph.yaml")
    (folder / "empty.csv").touch()
    (folder / "other.csv").write_text("1,2")
    assert graph.save_filter("model", "f.kf") == graph.save_filter("model", "f.kf")
    refusals = {"graph.yaml": "graph's", "no/f.kf": "does not exist", ".": "a folder"}
    refusals |= dict.fromkeys(["empty.csv", "other.csv"], "is not a saved filter")
    for path, words in refusals.items():
        with pytest.raises(kf.UsageError, match=words):
            graph.save_filter("model", path)
    assert (folder / "graph.yaml").read_text() == text


def test_a_subgraphs_name_stands_for_those_of_its_blocks_that_can_obey(folder):
    write(learner() | {"twice": gain("model", 2)}, "inner.yaml")
    inner = {"type": "subgraph", "graph": "inner.yaml", "inputs": {"x": "x", "y": "y"}}
    graph = kf.Graph(learner() | {"a": inner, "ab": inner})
    assert graph.freeze("a") == ["a/model"]
    assert graph.thaw("model", "ab", "ab/model") == ["model", "ab/model"]
    with pytest.raises(kf.UsageError, match="no block 'b'"):
        graph.reset("b")


def test_a_saved_state_has_the_values_until_the_description_has_others(rng, folder):
    (x, y), graph, weights = system(rng), kf.Graph(learner()), np.zeros(2)
    graph.set({"model.step_size": 0.2})
    np.testing.assert_allclose(graph.process(x=x, y=y), lms(x, y, 0.2, weights))
    graph.save("state.npz")
    for described, expected in (0.05, 0.2), (0.1, 0.1):
        later = kf.Graph(learner(LMS | {"step_size": described}))
        later.restore("state.npz")
        np.testing.assert_allclose(later.process(x=x, y=-y), lms(x, -y, expected, weights.copy()))
    graph.reset()
    np.testing.assert_allclose(graph.process(x=x, y=y), lms(x, y, 0.2))


def test_a_frozen_echo_canceller_keeps_its_room_and_a_reset_one_has_none():
    scene = simulate(duration_s=4, talker=False)
    far, mic = scene.far[:, 0].astype("f"), scene.mic.astype("f")
    aec = kf.blocks.EchoCanceller(far="far", mic="mic")
    graph = kf.Graph({"far": SERIES, "mic": SERIES, "aec": aec, "out": kf.blocks.Outlet("aec")})

    def reduction(sign):
        return decibels(mic[32000:]) - decibels(graph.process(far=far, mic=sign * mic)[32000:])

    graph.set({"aec.suppress": False})
    assert reduction(1) > 10
    graph.freeze()
    assert reduction(-1) < 1
    assert reduction(1) > 10
    graph.reset("aec")
    assert abs(reduction(1)) < 1
    graph.thaw()
    assert reduction(-1) > 10
