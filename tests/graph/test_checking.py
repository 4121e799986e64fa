import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kafflow as kf
from kafflow.graph.problems import GraphError
from tests.graph.loading import load, mistakes

pytestmark = pytest.mark.usefixtures("folder")
SOURCE = "blocks:\n  x: {type: signal, waveform: noise, samples: 10, rate: 8000}\n"


def test_every_mistake_is_reported_at_once_and_nothing_is_touched():
    text = """\
descripton: a graph with a mistake on every line
blocks:
  log: {type: csv_sorce}
  fast: {type: signal, waveform: noise, samples: 10, rate: 16000, width: 2}
  slow: {type: signal, waveform: noise, samples: 10, rate: 8000}
  sum: {type: add, inputs: [fast, slow]}
  a: {type: gain, input: b, factor: big}
  b: {type: gain, input: a, factor: 2, facter: 3}
  model:
    type: kaf
    input: sloe
    target: slow
    filter:
      type: qklms
      step_size: -0.1
      kernel: {type: gausian}
  huge:
    type: kaf
    input: log.u
    target: slow
    filter: {type: krls, budget: 10000000, kernel: {type: gaussian, width: 1}}
  save: {type: csv_sink, path: out.csv, columns: {e: model.eror, f: "${inpt}"}}
"""
    expected = [
        "g.yaml:1: descripton is not a section; did you mean 'description'?",
        "g.yaml:3: block 'log': type 'csv_sorce' is unknown; did you mean 'csv_source'?",
        "g.yaml:6: block 'sum': its inputs must have one rate",
        "g.yaml:6: block 'sum': its inputs must have one width, but their widths are 2 and 1",
        "g.yaml:7: block 'a': factor must be a number, got 'big'",
        "g.yaml:7: block 'a': the loop a → b → a needs a delay block",
        "g.yaml:8: block 'b': facter is not a setting; did you mean 'factor'?",
        "g.yaml:11: block 'model': input names 'sloe', which is no block; did you mean 'slow'?",
        "g.yaml:15: block 'model': filter.step_size must be above 0, got -0.1",
        "g.yaml:16: block 'model': filter.kernel.type 'gausian' is unknown; did you mean",
        "g.yaml:17: block 'huge': KRLS with budget 10000000 would not fit in memory",
        "g.yaml:22: block 'save': ${inpt} is not one of the params",
        "g.yaml:22: block 'save': columns.e: block 'model' has no output 'eror'; did you mean",
    ]
    Path("out.csv").write_text("precious")
    found = mistakes(text)
    assert len(found) == len(expected), found
    for line, start in zip(found, expected, strict=True):
        assert line.startswith(start)
    assert Path("out.csv").read_text() == "precious"


def test_yaml_scalars_mean_what_they_say():
    text = """
blocks:
  no: {type: signal, waveform: constant, amplitude: 1e-4, samples: 010}
  y: {type: outlet, input: no}
"""
    assert load(text).finish().tolist() == [1e-4] * 10


def test_anchors_share_settings():
    text = "blocks:\n  a: &a {type: signal, waveform: constant, samples: 2}\n"
    text += "  b: {<<: *a, amplitude: 3}\n  y: {type: outlet, input: b}\n"
    assert load(text).finish().tolist() == [3, 3]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            SOURCE + "  x: {type: inlet}",
            "g.yaml:3: block 'x': x is a duplicate of the key on line 2",
        ),
        (SOURCE + "  y: {type: gain, input: x, factor: true}", "factor must be a number, got True"),
        (SOURCE + "  y: {type: gain, input: x, factor: .nan}", "factor must be a finite number"),
        (SOURCE + "  y: {input: x}", "must be a mapping with a type"),
        (SOURCE + "  y.z: {type: inlet}", "no dot"),
        (SOURCE + "  y: [1,\n  z: 2", "not valid YAML"),
        (SOURCE + "  y: {type: gain, input: x, factor: ${f}}", "quote a parameter"),
        (SOURCE + "  y: {type: select, input: x, channels: [1]}", "the input's are 0 to 0"),
        (SOURCE + "  y: {type: delay_embedding, input: x, length: 99999}", "at most 65,536 wide"),
        (
            SOURCE + "  y: {type: delay, input: x, samples: 99999999999999}",
            "would not fit in memory",
        ),
        (
            SOURCE + "  y: {type: stack, inputs: [x, z]}\n  z: {type: delay, input: y}",
            "its own stream",
        ),
        (
            SOURCE + "  y: {type: array_sink, input: x, path: no/out.npy}",
            "folder that does not exist",
        ),
        (
            SOURCE + "  y: {type: array_sink, input: x, path: g.yaml}",
            "is also the graph's own file",
        ),
        (
            SOURCE + "  y: {type: array_source, path: g.yml}",
            "does not exist; did you mean 'g.yaml'",
        ),
        (
            "blocks:\n  x: {type: signal, waveform: noise}\n  y: {type: meter, input: x}",
            "never end",
        ),
        (SOURCE + "  y: {type: qklms}", "a filter, not a block; write type: kaf"),
        (
            SOURCE + "  n: {type: signal, waveform: noise}\n  y: {type: add, inputs: [n, z]}\n"
            "  z: {type: delay, input: y}",
            "block 'n': it feeds only a loop that nothing reads",
        ),
        ("", "a graph needs 1 to 1000 blocks"),
        ("- a list", "a graph must be a mapping"),
        (b"description: \xff\xfe", "not YAML in UTF-8"),
        ("blocks: " + "[" * 5000 + "]" * 5000, "depth|levels"),
        ("blocks: &a {b: *a}", "levels"),
        (
            "a0: &a0 [1]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12)),
            "values",
        ),
        ("#" * 2**21, "1 MiB"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(GraphError, match=message):
        load(text)


@pytest.mark.parametrize("link", [lambda a, b: os.symlink(a, b), os.link], ids=["symbolic", "hard"])
def test_an_output_that_is_also_an_input_is_refused(link):
    np.save("in.npy", np.ones(3))
    link("in.npy", "alias.npy")
    text = "blocks:\n  x: {type: array_source, path: in.npy}\n"
    found = mistakes(text + "  y: {type: array_sink, input: x, path: ./alias.npy}")
    assert found == ["g.yaml:3: block 'y': 'alias.npy' is also an input of block 'x'"]


def test_two_outputs_cannot_share_a_file():
    sink = ": {type: array_sink, input: x, path: out.npy}\n"
    assert "also an output of block 'y'" in mistakes(f"{SOURCE}  y{sink}  z{sink}")[0]


def test_a_graph_file_runs_no_code_unless_allowed():
    Path("mine.py").write_text("open('imported', 'w').close()\ndef half(rows): return rows / 2")
    text = "blocks:\n  x: {type: inlet}\n  y: {type: outlet, input: f}\n"
    text += "  f: {type: python, input: x, function: %s}"
    assert "--allow-python" in mistakes(text % "!python mine:half")[0]
    assert "must be callable" in mistakes(text % "mine:half")[0]
    assert "not allowed" in mistakes(text % "!!python/name:mine.half ")[0]
    assert not Path("imported").exists()
    assert load(text % "!python mine:half", allow_python=True).process([3.0]).tolist() == [1.5]


def test_parameters_are_typed_and_their_values_stay_text():
    text = """
params:
  level: {type: float, default: 2}
  name: {help: a name}
blocks:
  x: {type: signal, waveform: constant, amplitude: "${level}", samples: 1}
  y: {type: csv_sink, path: "${name}.csv", columns: {x: x}}
"""
    load(text, name="${level}: {a}", level="7").run()
    assert Path("${level}: {a}.csv").read_text() == "x\n7.0\n"
    assert mistakes(text, level="high", nme=1) == [
        "g.yaml:2: the graph has no parameter 'nme'; did you mean 'name'?",
        "g.yaml:3: parameter 'level': must be of type float, got 'high'",
        "g.yaml:4: parameter 'name': is required; give name=STR (a name)",
    ]


NAMES = st.sampled_from(["a", "b", "c", "a.error", "", "noise", "nlms", "lowpass"])
VALUES = st.recursive(
    NAMES | st.integers(-1, 3) | st.none() | st.floats(),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.just("type") | NAMES, inner, max_size=2)
    ),
    max_leaves=4,
)
KINDS = st.sampled_from(["add", "delay", "gain", "kaf", "meter", "outlet", "signal", "csv_source"])
KEYS = st.sampled_from(
    ["input", "inputs", "target", "filter", "waveform", "samples", "path", "columns"]
)


@given(
    st.dictionaries(
        NAMES,
        VALUES
        | st.builds(
            lambda kind, rest: {"type": kind, **rest},
            KINDS,
            st.dictionaries(KEYS, VALUES, max_size=3),
        ),
    )
)
def test_any_description_is_accepted_or_refused_cleanly(blocks):
    try:
        refusal = str(kf.Graph(blocks).summary().samples)
    except GraphError as error:
        refusal = str(error)
    assert refusal
