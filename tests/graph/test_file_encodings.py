"""Graph files as editors save them, and as they are pasted from web pages."""

import pytest

from tests.graph.loading import load, mistakes

pytestmark = pytest.mark.usefixtures("folder")

GRAPH = """\
description: “Halve” a signal at 20\u00a0°C
blocks:
  x: {type: inlet}  # the user’s\u00a0samples
  half:
    type: gain
    input: x
    factor: -0.5
  y: {type: outlet, input: half}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_byte_order_marks_and_line_ends_do_not_change_the_graph(encoding, line_end):
    assert load(GRAPH.replace("\n", line_end).encode(encoding)).process([2.0]).tolist() == [-1]


@pytest.mark.parametrize(
    ("original", "replacement", "line_number", "expected"),
    [
        ("description: ", "description:\u00a0", 1, "U+00A0 (no-break space)"),
        ("blocks:", "blocks:\u00a0", 2, "U+00A0"),
        ("{type: inlet}", "{type:\u00a0inlet}", 3, "U+00A0"),
        ("{type: inlet} ", "{type: inlet}\u00a0", 3, "U+00A0"),
        ("    input: x", "\u00a0 \u00a0 input: x", 6, "U+00A0"),
        ("input: x", "input: x\u202f", 6, "U+202F (narrow no-break space)"),
        ("input: x", "input: x\u00a0# comment", 6, "U+00A0"),
        (", input: half", ",\u00a0input: half", 8, "U+00A0"),
        ("type: gain", "\u200btype: gain", 5, "U+200B (zero width space); delete it"),
        ("    type: gain", "\ttype: gain", 5, "U+0009 (tab)"),
        ("input: x", "input: “x”", 6, "U+201C (left double quotation mark)"),
        ("input: half", "input: “${name}”", 8, "U+201C"),
        ("-0.5", "\u22120.5", 7, "U+2212 (minus sign)"),
        ("input: x", "input: x\x01", 6, "#x0001"),
    ],
)
def test_a_substituted_character_is_named_on_its_line(original, replacement, line_number, expected):
    error = mistakes(GRAPH.replace(original, replacement))[0]
    assert error.startswith(f"g.yaml:{line_number}: ")
    assert expected in error


def test_no_space_can_be_replaced_without_an_error_that_names_it():
    syntax = GRAPH.partition("\n")[2].replace("  # the user’s\u00a0samples", "")
    for index in (index for index, character in enumerate(syntax) if character == " "):
        errors = mistakes(f"{syntax[:index]}\u00a0{syntax[index + 1 :]}")
        line_number = syntax.count("\n", 0, index) + 1
        assert errors[0].startswith(f"g.yaml:{line_number}: ")
        assert "U+00A0" in errors[0]


def test_a_file_that_is_pasted_whole_is_named_whatever_its_indentation():
    for indentation in "\u00a0 ", " \u00a0", "\u00a0\u00a0", "\t":
        assert "U+00" in mistakes(GRAPH.replace("  ", indentation))[0]


def test_valid_text_is_not_blamed_for_another_syntax_error():
    (error,) = mistakes(GRAPH.replace("input: x", "input: x: y"))
    assert error == "g.yaml:6: this is not valid YAML: mapping values are not allowed here"


def test_a_byte_that_is_not_utf_8_is_named_on_its_line():
    (error,) = mistakes("blocks:\n  x: {type: inlet}  # 20 °C\n".encode("latin-1"))
    assert error.startswith("g.yaml:2: this is not YAML in UTF-8: unacceptable character #x00b0")


@pytest.mark.parametrize("path", ["20\u00a0°C.npy", "driver’s.npy", '"“quoted”.npy"'])
def test_the_same_characters_are_valid_as_text(path, folder):
    graph = load(f"blocks:\n  x: inlet\n  y: {{type: array_sink, input: x, path: {path}}}")
    graph.process([1.0])
    graph.finish()
    assert (folder / path.strip('"')).exists()
