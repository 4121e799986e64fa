import json
import os
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow.cli.main import main
from kafflow.graph.nodes.sites import check_placed
from kafflow.graph.problems import GraphError
from kafflow.graph.reading.template import DEEPEST_NESTING, Template
from tests.graph.loading import load, mistakes
from tests.helpers import kafflow

ECHO = """\
params:
  strength: {type: float}
  lag: {type: int, default: 2}
blocks:
  dry: {type: inlet, width: 1}
  sum: {type: add, inputs: [dry, back]}
  late: {type: delay, input: sum, samples: "${lag}"}
  back: {type: gain, input: late, factor: "${strength}"}
  wet: {type: outlet, input: sum}
  only: {type: outlet, input: back}
"""
USE = "{type: subgraph, graph: parts/echo.yaml, inputs: {dry: x}, params: {strength: 0.5}}"
OUTER = f"blocks:\n  x: {{type: inlet}}\n  room: {USE}\n  y: {{type: outlet, input: room}}\n"


@pytest.fixture(autouse=True)
def parts(folder):
    Path("parts").mkdir()
    Path("parts/echo.yaml").write_text(ECHO)


def echoed(x, strength, lag):
    y = np.array(x)
    for t in range(lag, len(y)):
        y[t] += strength * y[t - lag]
    return y


def test_each_use_has_its_own_parameters_and_state(rng):
    Path("parts/twice.yaml").write_text("""
params: {second: {type: float}}
blocks:
  x: inlet
  a: {type: subgraph, graph: echo.yaml, inputs: {dry: x}, params: {strength: 0.5}}
  b: {type: subgraph, graph: echo.yaml, inputs: {dry: a}, params: {strength: "${second}", lag: 5}}
  y: {type: outlet, input: b.wet}
""")
    text = """
params: {p: {type: float}}
blocks:
  x: {type: inlet}
  both: {type: subgraph, graph: parts/twice.yaml, inputs: {x: x}, params: {second: "${p}"}}
  y: {type: outlet, input: both}
  within: {type: outlet, input: both/a/sum}
"""
    x = rng.normal(size=200)
    found = load(text, p=-0.25).process(x)
    assert found["within"] == pytest.approx(echoed(x, 0.5, 2))
    assert found["y"] == pytest.approx(echoed(echoed(x, 0.5, 2), -0.25, 5))
    assert [file.name for file in Template("g.yaml").files] == ["g.yaml", "twice.yaml", "echo.yaml"]
    assert main(["check", "g.yaml"]) == 0


def test_it_is_a_block_in_python_too(rng):
    room = kf.blocks.Subgraph(
        graph="parts/echo.yaml", inputs={"dry": "x"}, overrides={"back": {"factor": 0.25}}
    )
    graph = kf.Graph({"x": kf.blocks.Inlet(), "room": room, "y": kf.blocks.Outlet("room.only")})
    x = rng.normal(size=50)
    first = graph.process(x[:20])
    graph.save("state")
    graph.reset()
    graph.restore("state")
    assert np.r_[first, graph.process(x[20:])][:50] == pytest.approx(echoed(x, 0.25, 2) - x)


def test_an_inner_block_can_be_set_and_an_inner_file_reloaded():
    graph = load(OUTER)
    assert graph.process([8.0, 0, 0, 0]).tolist() == [8, 0, 4, 0]
    graph.set({"room/back.factor": 1})
    assert graph.process(np.zeros(4)).tolist() == [2, 0, 2, 0]
    Path("parts/echo.yaml").write_text(ECHO.replace('"${strength}"', "2"))
    graph.reload()
    assert graph.process(np.zeros(4)).tolist() == [2, 0, 4, 0]


def test_what_a_block_is_cannot_depend_on_a_parameter():
    for name, value in ("type", "subgraph"), ("graph", "parts/echo.yaml"):
        text = f"params: {{p: {{default: {value}}}}}\n" + OUTER.replace(value, '"${p}"')
        assert f"{name} cannot depend on a parameter" in mistakes(text)[0]


TRACK = """\
params: {input: {type: path}, out: {type: path}}
blocks:
  log: {type: csv_source, path: "${input}", columns: [u, y]}
  radio: {type: subgraph, graph: track, params: {width: 2}, inputs: {log: log},
    overrides: {save: null}}
  save: {type: csv_sink, path: "${out}", columns: {prediction: radio/model,
    error: radio/model.error, variance: radio/model.variance}}
"""
FILES = ["--input", "log.csv", "--out", "out.csv"]


@pytest.fixture
def tracked(rng):
    """What the shipped graph makes of a log by itself."""
    u = rng.normal(size=400)
    np.savetxt("log.csv", np.c_[u, np.tanh(u)], delimiter=",", header="u,y", comments="")
    assert main(["run", "track", "--input", "log.csv", "--out", "alone.csv", "--width", "2"]) == 0
    Path("g.yaml").write_text(TRACK)
    return Path("alone.csv").read_bytes()


def test_a_shipped_graph_takes_streams_for_its_files_and_keeps_its_state(tracked, capsys):
    for _ in range(2):
        assert main(["run", "g.yaml", *FILES, "--state", "state"]) == 0
        assert Path("out.csv").read_bytes() == tracked
    assert "radio/model" in capsys.readouterr().out


def test_its_blocks_go_on_the_nodes_that_the_outermost_graph_names(tracked):
    text = TRACK.replace("csv_source,", "csv_source, node: a,").replace("track,", "track, node: b,")
    Path("g.yaml").write_text(text.replace("{save: null}", "{save: null, taps: {node: a}}"))
    template = Template("g.yaml")
    _, home, _ = check_placed(template.blocks({}, complete=False), {}, template.problems)
    assert (home["radio/taps"], home["radio/model"]) == ("a", "b")
    done = kafflow("run", "g.yaml", *FILES)
    assert done.returncode == 0, done.stderr
    assert Path("out.csv").read_bytes() == tracked


def test_tuning_writes_an_override_and_leaves_the_inner_file(tracked, capsys):
    assert main(["show", "track"]) == 0
    Path("parts/track.yaml").write_text(inner := capsys.readouterr().out)
    Path("parts/outer.yaml").write_text(TRACK.replace("graph: track", "graph: track.yaml"))
    assert main(["tune", "parts/outer.yaml", "--input", "log.csv", "--trials", "4"]) == 0
    assert Path("parts/track.yaml").read_text() == inner
    assert "model: {filter: {type: " in Path("outer-tuned.yaml").read_text()
    assert main(["run", "outer-tuned.yaml", *FILES]) == 0


def test_mistakes_name_the_file_and_line_where_they_were_made():
    Path("parts/echo.yaml").write_text(ECHO.replace("input: late", "input: x") + "colour: red\n")
    use = USE.replace("}}", ", lag: 0},\n    overrides: {sum: {inptus: []}}}")
    assert sorted(each.split("; ")[0] for each in mistakes(OUTER.replace(USE, use))) == [
        "g.yaml:4: block 'room/sum': inptus is not a setting",
        "parts/echo.yaml:11: colour is not a section",
        "parts/echo.yaml:7: block 'room/late': samples must be at least 1, got 0",
        "parts/echo.yaml:8: block 'room/back': input names 'room/x', which is no block",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("echo.yaml", "eco.yaml", "3: block 'room': parts/eco.yaml: there is no such file"),
        ("parts/echo.yaml", "trak", "3: block 'room': trak is neither a file nor a shipped graph"),
        ("parts/echo.yaml", "pipe", "3: block 'room': pipe is not a file"),
        ("parts/echo.yaml", "g.yaml", "3: block 'room': a graph cannot contain itself"),
        ("parts/echo.yaml", '"a\\0b"', "3: block 'room': "),
        ("parts/echo.yaml", "[]", "3: block 'room': graph "),
        ("strength: 0.5", "", "3: block 'room': params.strength is required"),
        ("0.5", "loud", "3: block 'room': params.strength must be of type float"),
        ("0.5", "0.5, lga: 1", "3: block 'room': params.lga is not a parameter; did you mean"),
        ("0.5", '"${no}"', "3: block 'room': ${no} is not one of the params"),
        ("dry: x", "", "3: block 'room': inputs needs a stream for its inlet 'dry'"),
        ("dry: x", "dry: x, dri: x", "3: block 'room': inputs has 'dri', which is not one of"),
        ("dry: x", "dry: x, back: x", "3: block 'room': inputs has 'back', which is no inlet"),
        ("dry: x", "dry: z", "3: block 'room/dry': input names 'z', which is no block"),
        ("inlet}", "inlet, width: 2}", "3: block 'room/dry': its width must be 1, but x is 2 ×"),
        ("input: room", "input: room.wett", "4: block 'y': subgraph 'room' has no outlet 'wett'"),
    ],
)
def test_a_mistake_in_its_use_is_told_once(old, new, message):
    os.mkfifo("pipe")
    (found,) = mistakes(OUTER.replace(old, new))
    assert found.startswith(f"g.yaml:{message}")


def test_a_wrong_port_is_told_at_the_outer_line_for_every_inner_reader():
    for found in mistakes(OUTER.replace("dry: x", "dry: x.y")):
        assert found.startswith("g.yaml:3: block 'room/")
        assert "block 'x' has no output 'y'" in found


def test_a_name_cannot_be_both_outer_and_inner():
    assert "block 'room/sum': its name is also" in mistakes(OUTER + "  room/sum: inlet")[0]


def test_an_empty_file_is_no_subgraph():
    Path("empty.yaml").touch()
    (found,) = mistakes(OUTER + "  none: {type: subgraph, graph: empty.yaml}")
    assert found == "g.yaml:5: block 'none': empty.yaml has no blocks"


def test_a_wire_cannot_feed_itself():
    Path("wire.yaml").write_text("blocks: {a: inlet, b: {type: outlet, input: a}}")
    wire = "{type: subgraph, graph: wire.yaml, inputs: {a: room}}"
    assert "is joined to itself" in mistakes(OUTER.replace(USE, wire))[0]


def test_python_within_needs_the_same_consent():
    Path("parts/inner_code.py").write_text("open('ran', 'w')\ndef half(rows): return rows / 2")
    calling = "python, input: late, function: !python inner_code:half"
    Path("parts/echo.yaml").write_text(
        ECHO.replace('gain, input: late, factor: "${strength}"', calling)
    )
    assert "parts/echo.yaml:8" in (found := mistakes(OUTER)[0])
    assert "--allow-python" in found
    with pytest.raises(GraphError, match="--allow-python"):
        kf.Graph({"room": {"type": "subgraph", "graph": "parts/echo.yaml"}})
    assert not Path("ran").exists()
    assert load(OUTER, allow_python=True).process([4.0, 0, 0]).tolist() == [4, 0, 2]
    Path("inner_code.py").write_text("def half(rows): return rows / 3")
    own = "  z: {type: python, input: x, function: !python inner_code:half}"
    assert "has its name already" in mistakes(OUTER + own, allow_python=True)[0]


def test_no_output_may_replace_the_inner_file():
    sink = "  save: {type: array_sink, input: room, path: parts/echo.yaml}"
    assert "is also the file of a subgraph" in mistakes(OUTER + sink)[0]


def chain(depth, uses=1, value="${text}"):
    """Files that each use the next, down to one with a source."""
    for level in range(depth + 1):
        use = {"type": "subgraph", "graph": f"{level + 1}.yaml", "params": {"text": value}}
        blocks = {f"b{i}": use for i in range(uses)} if level < depth else {"x": "echo_scene"}
        graph = {"params": {"text": {"default": "ab"}}, "blocks": blocks}
        Path(f"{level}.yaml").write_text(json.dumps(graph))
    return Template("0.yaml")


def test_the_deepest_nesting_is_allowed():
    template = chain(DEEPEST_NESTING)
    assert list(template.blocks({})) == ["b0/" * DEEPEST_NESTING + "x"]
    template.problems.raise_any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((DEEPEST_NESTING + 1,), "at most 8 deep"),
        ((DEEPEST_NESTING, 30), "at most 1,000 blocks"),
        ((DEEPEST_NESTING, 1, "${text}" * 100), "at most 1 MiB of text"),
    ],
)
def test_past_a_limit_it_is_refused(arguments, message):
    def expand():
        (template := chain(*arguments)).blocks({})
        template.problems.raise_any()

    with pytest.raises(GraphError, match=message):
        expand()


def test_every_use_counts_towards_the_size_of_the_file():
    Path("parts/echo.yaml").write_text(ECHO + "#" * 200_000)
    text = OUTER + "".join(f"  room{i}: {USE}\n" for i in range(5))
    assert "at most 1 MiB" in mistakes(text)[0]
