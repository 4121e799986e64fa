import json
import re
from pathlib import Path

import pytest

from kafflow.cli.main import main
from kafflow.graph.reading.template import shipped

pytestmark = pytest.mark.usefixtures("folder")


def diagram(capsys, blocks):
    Path("g.yaml").write_text(json.dumps({"blocks": blocks}))
    assert main(["check", "g.yaml", "--diagram"]) == 0
    return capsys.readouterr().out


def test_it_shows_blocks_ports_streams_feedback_and_subgraphs(capsys):
    Path("part.yaml").write_text(
        "blocks: {x: inlet, half: {type: gain, input: x, factor: 0.5},"
        " y: {type: outlet, input: half}}"
    )
    blocks = {
        "x": {"type": "inlet", "rate": 8000},
        "model": {"type": "kaf", "input": "x", "target": "loss", "filter": "nlms"},
        "late": {"type": "delay", "input": "model.error"},
        "loss": {"type": "subgraph", "graph": "part.yaml", "inputs": {"x": "late"}},
        "y": {"type": "outlet", "input": "model"},
    }
    stream = "1 × float64 at 8000 Hz"
    assert diagram(capsys, blocks).replace(stream, "S").splitlines() == [
        "flowchart LR",
        '    b0["x<br>inlet"]',
        '    b1["late<br>delay"]',
        '    b3["model<br>kaf / nlms"]',
        '    b4["y<br>outlet"]',
        '    subgraph g0 ["loss"]',
        '        b2["loss/half<br>gain"]',
        "    end",
        '    b3 -.->|"error<br>S"| b1',
        '    b1 -->|"S"| b2',
        '    b0 -->|"S"| b3',
        '    b2 -->|"target<br>S"| b3',
        '    b3 -->|"prediction<br>S"| b4',
    ]


@pytest.mark.parametrize(
    "name",
    [
        '"]; click b0 call alert()',
        "<img src=x>",
        "`**a**` _b_",
        "%%{init}%%",
        "direction TB",
        "#35; $$x$$ fa:fa-x",
    ],
)
def test_names_stay_text(name, capsys):
    (label,) = re.findall(r'b0\["(.*)<br>inlet"\]', diagram(capsys, {name: "inlet"}))
    assert re.fullmatch(r"([A-Za-z0-9 ]|#\d+;)*", label)
    assert "direction " not in label
    shown = re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label)
    assert shown.replace("\N{WORD JOINER}", "") == name
    assert "$$" not in shown


@pytest.mark.parametrize("graph", ["echo", "forecast"])
def test_every_block_is_drawn_although_parameters_are_missing(graph, capsys):
    assert main(["check", "--diagram", graph]) == 0
    blocks = re.findall(r"(?m)^  (\w+):", shipped()[graph].read_text().partition("blocks:")[2])
    assert sorted(re.findall(r'\["(\w+)<br>', capsys.readouterr().out)) == sorted(blocks)
