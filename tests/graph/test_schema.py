"""The schema, as the jsonschema library reads it."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft7Validator
from jsonschema.exceptions import best_match
from ruamel.yaml import YAML

from kafflow import catalog
from kafflow.cli.main import main
from kafflow.graph.reading.template import shipped
from kafflow.view.schema import graph_schema
from tests.helpers import FILTERS, make

ROOT = Path(__file__).parents[2]
FILES = [*shipped().values(), *sorted(ROOT.glob("examples/**/*.yaml"))]
GRAPHS = {path.name: path.read_text() for path in FILES} | {
    f"{page.name}-{index}": text
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for index, text in enumerate(re.findall(r"(?s)```yaml\n(.*?)```", page.read_text()))
}


@pytest.fixture(scope="module")
def validator():
    return Draft7Validator(graph_schema())


def errors(validator, text):
    return list(validator.iter_errors(YAML(typ="safe").load(text)))


def test_the_command_prints_a_valid_schema_of_every_part(capsys):
    assert main(["schema"]) == 0
    schema = json.loads(capsys.readouterr().out)
    Draft7Validator.check_schema(schema)
    offered = {
        choice.get("const")
        for family in ("Block", "Filter", "Kernel", "Loss", "Admission")
        for choice in schema["definitions"][family]["properties"]["type"]["anyOf"]
    }
    assert offered >= {name for family in catalog.FAMILIES for name in catalog.names(family)}


@pytest.mark.parametrize("name", GRAPHS)
def test_every_shipped_graph_and_example_is_valid(name, validator):
    assert best_match(errors(validator, GRAPHS[name])) is None


def test_every_filter_is_valid_as_it_describes_itself(validator):
    blocks = {
        name: {"type": "kaf", "input": "x", "filter": make(name).describe()} for name in FILTERS
    }
    validator.validate({"blocks": blocks})


@pytest.mark.parametrize(
    "block",
    [
        "inlet",
        '{type: gain, input: x, factor: "${strength}", node: a}',
        "{type: gain, input: x, options: [factor]}",
        '{type: fir, input: x, taps: [1, "${second}"]}',
        '{type: kaf, input: x, filter: {type: "${kind}", budget: 5}}',
        '{type: kaf, input: x, filter: {type: klms, kernel: "${kernel}", loss: huber}}',
        "{type: zmq_source, listen: 5600}",
        "{type: audio_input, device: 3}",
        "{type: table_source, path: a.csv, missing: -200, delimiter: space}",
    ],
)
def test_what_graphs_allow_is_valid(block, validator):
    assert errors(validator, f"blocks: {{b: {block}}}") == []


@pytest.mark.parametrize(
    ("block", "place"),
    [
        ("gain", ""),
        ("{input: x}", ""),
        ("{type: gian}", "type"),
        ("{type: gain, input: x}", ""),
        ("{type: gain, input: x, factor: 1, colour: red}", ""),
        ("{type: gain, input: x, factor: big}", "factor"),
        ("{type: gain, input: x, factor: true}", "factor"),
        ("{type: gain, input: x, factor: 1, options: [facter]}", "options[0]"),
        ("{type: delay, input: x, samples: 0}", "samples"),
        ("{type: delay, input: x, samples: 1.5}", "samples"),
        ("{type: inlet, dtype: int8}", "dtype"),
        ("{type: kaf, input: x, channels: 5000}", "channels"),
        ("{type: kaf, input: x, filter: {type: gain}}", "filter"),
        ("{type: kaf, input: x, filter: {type: nlms, step_size: 2}}", "filter"),
        (
            "{type: kaf, input: x, filter: {type: klms, kernel: {type: gaussian, width: 0}}}",
            "filter",
        ),
    ],
)
def test_a_wrong_block_is_refused_at_its_place_as_the_check_refuses_it(
    block, place, validator, folder
):
    Path("g.yaml").write_text(text := f"blocks: {{x: inlet, b: {block}}}")
    (error,) = errors(validator, text)
    assert error.json_path == f"$.blocks.b.{place}".rstrip(".")
    assert main(["check", "g.yaml"]) == 2


@pytest.mark.parametrize(
    "text",
    [
        "blocks: {}",
        "blocks: {a.b: inlet}",
        "{blocks: {x: inlet}, parms: {}}",
        "{blocks: {x: inlet}, params: {p: {type: number}}}",
        "{blocks: {x: inlet}, params: {buffer: {type: int}}}",
        "{blocks: {x: {type: inlet, node: a}}, nodes: {a: {adress: 5600}}}",
    ],
)
def test_a_wrong_section_is_refused(text, validator, folder):
    Path("g.yaml").write_text(text)
    assert errors(validator, text)
    assert main(["check", "g.yaml"]) == 2
