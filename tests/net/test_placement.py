import json
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import kafflow as kf
from kafflow.cli.main import main
from kafflow.graph.nodes.placement import Placement
from tests.helpers import COMMAND, kafflow, make
from tests.net.peers import Running, lines, until

# It has a fork, a loop, an endless source, a second output, text, and streams of two lengths.
BLOCKS = {
    "log": {"type": "table_source", "path": "in.csv", "columns": {"u": "u"}, "key": "mote"},
    "short": {"type": "array_source", "path": "short.npy"},
    "noise": {"type": "signal", "waveform": "noise", "dtype": "float32"},
    "sum": {"type": "add", "inputs": ["log.u", "noise", "back"]},
    "late": {"type": "delay", "input": "sum", "samples": 100},
    "back": {"type": "gain", "input": "late", "factor": 0.5},
    "model": {"type": "kaf", "input": "sum", "target": "short", "filter": make("qklms").describe()},
    "save": {
        "type": "table_sink",
        "path": "out.csv",
        "carry": "log.carried",
        "columns": {"sum": "sum", "error": "model.error"},
    },
}


@pytest.fixture
def expected(folder, rng):
    cells = [f"m{i % 3},{'' if i == 7 else rng.normal()}\n" for i in range(3000)]
    Path("in.csv").write_text("".join(["mote,u\n", *cells]))
    np.save("short.npy", rng.normal(size=2000))
    kf.Graph(BLOCKS).run()
    written = Path("out.csv").read_bytes()
    Path("out.csv").unlink()
    return written


def placed(nodes, blocks=BLOCKS):
    return {name: blocks[name] | {"node": node} for name, node in zip(blocks, nodes, strict=True)}


def write(blocks, nodes=None, folder="."):
    Path(folder, "graph.yaml").write_text(json.dumps({"nodes": nodes, "blocks": blocks}))


@settings(max_examples=10)
@given(st.text("abc", min_size=len(BLOCKS), max_size=len(BLOCKS)))
@example("abcdefgh")
def test_any_placement_gives_the_same_bits(expected, address, nodes):
    Path("out.csv").unlink(missing_ok=True)
    sites = {node: {"address": address(node)} for node in nodes}
    graphs = [kf.Graph(placed(nodes), planner=Placement(node, sites)) for node in sites]
    assert all(each.result().complete for each in list(map(Running, graphs)))
    assert Path("out.csv").read_bytes() == expected


def test_one_command_runs_all_the_nodes_from_a_pipe(expected):
    blocks = placed("aabbbbba")
    blocks["log"]["path"] = "-"
    del blocks["model"]["node"]
    write(blocks)
    done = kafflow("run", "graph.yaml", "--json", input=Path("in.csv").read_text())
    assert done.returncode == 0, done.stderr
    assert Path("out.csv").read_bytes() == expected
    assert {"model", "save", "sum to a"} <= json.loads(done.stdout)["figures"].keys()


def test_nodes_that_share_no_files_run_one_by_one_with_keys(expected, spawn, address):
    sites = {}
    for node, own_file in ("a", "in.csv"), ("b", "short.npy"):
        main(["keygen", f"{node}/own"])
        Path(own_file).rename(f"{node}/{own_file}")
        key = {"key_file": "own.key_secret", "public_key_file": f"../{node}/own.key"}
        sites[node] = {"address": address(node), **key}
    write(placed("abbbbbba"), sites)
    nodes = [spawn("run", "../graph.yaml", "--node", node, cwd=node) for node in sites]
    assert [node.wait(240) for node in nodes] == [0, 0]
    assert Path("a/out.csv").read_bytes() == expected


LONG = {
    "noise": {"type": "signal", "waveform": "noise", "samples": 1_500_000},
    "late": {"type": "delay", "input": "noise", "samples": 3},
    "save": {"type": "csv_sink", "path": "out.csv", "columns": {"x": "late"}},
}


def test_a_killed_run_of_all_nodes_leaves_none_behind_and_carries_on(folder, spawn):
    kf.Graph(LONG).run()
    expected = Path("out.csv").rename("expected.csv").read_bytes()
    write(placed("aab", LONG))
    command = "run", "graph.yaml", "--state", "state"
    first = subprocess.Popen([*COMMAND, *command], stdout=subprocess.PIPE)
    until(lambda: lines("out.csv") > 1000)
    first.kill()
    # The pipe ends only when every node has let go of it.
    first.communicate(timeout=240)
    assert first.returncode == -signal.SIGKILL
    assert spawn(*command).wait(240) == 0
    assert Path("out.csv").read_bytes() == expected


def test_a_node_that_fails_stops_the_others(folder):
    blocks = placed("aab", LONG)
    blocks["save"]["path"] = "/dev/full"
    write(blocks)
    done = kafflow("run", "graph.yaml")
    assert done.returncode == 1
    assert "No space left on device" in done.stderr
    assert "node 'b' failed" in done.stderr


@pytest.mark.parametrize(
    ("nodes", "sites", "options", "message"),
    [
        ([None, "a", "b"], None, [], "block 'noise': the graph is on nodes"),
        (["a", "../b", "b"], None, [], "node must be a name"),
        ("aab", {"c": {}}, [], "no block is on node 'c'"),
        ("aab", {"b": {"adress": 5}}, [], "did you mean 'address'"),
        ("aab", None, ["--node", "c"], "there is no node 'c'"),
        ("aab", None, ["--node", "a"], "give node 'b' an address"),
        ("aab", {"b": {"address": "0.0.0.0:5555"}}, ["--node", "b"], "needs key_file and allow"),
        (
            "aab",
            {"b": {"address": 5555, "key_file": "k"}},
            ["--node", "b"],
            "each need key_file and",
        ),
    ],
)
def test_mistakes_in_placement_are_named(folder, capsys, nodes, sites, options, message):
    write(placed(nodes, LONG), sites)
    assert main(["run", "graph.yaml", *options]) == 2
    assert message in capsys.readouterr().err
