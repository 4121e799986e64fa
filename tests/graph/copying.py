"""A graph that copies one column of a table, for the tests of outputs and of state."""

import json
from pathlib import Path

from tests.helpers import kafflow


def build_copy_blocks(input_path, output_path="out.csv", factor=1):
    return {
        "log": {"type": "table_source", "path": str(input_path), "columns": {"x": "x"}},
        "gain": {"type": "gain", "input": "log.x", "factor": factor},
        "save": {"type": "table_sink", "path": str(output_path), "columns": {"x": "gain"}},
    }


def write_copy_graph(*arguments, **settings):
    blocks = build_copy_blocks(*arguments, **settings)
    Path("graph.yaml").write_text(json.dumps({"blocks": blocks}))


def format_table(values):
    return "".join(["x\n", *(f"{value}\n" for value in values)])


def read_values(path="out.csv"):
    header, *lines = Path(path).read_text().splitlines()
    assert header == "x"
    return list(map(float, lines))


def pipe_values(values, *options):
    return kafflow("run", "graph.yaml", *options, input=format_table(values))


def list_names(directory="."):
    return sorted(path.name for path in Path(directory).iterdir())
