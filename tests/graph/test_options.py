from pathlib import Path

import pytest

import kafflow as kf
from kafflow.cli.main import main
from kafflow.graph.reading.template import Template

pytestmark = pytest.mark.usefixtures("folder")
TABLE = """
blocks:
  log: {type: table_source, path: in.csv, options: [missing, skip_rows, header, decimal]}
  save: {type: table_sink, path: out.csv, columns: {x: log}}
"""


def written(text):
    Path("g.yaml").write_text(text)
    return "g.yaml"


@pytest.mark.parametrize(
    ("kind", "given", "expected"),
    [
        ("ints", "1, 6", [1, 6]),
        ("ints", 3, [3]),
        ("floats", (1, "2.5"), [1, 2.5]),
        ("strs", 'a,"b, c"', ["a", "b, c"]),
        ("strs", ["b, c", 2], ["b, c", 2]),
        ("strs", "", []),
        ("strs", None, None),
    ],
)
def test_a_list_is_text_with_commas_a_lone_value_or_a_list(kind, given, expected):
    text = f'params: {{p: {{type: {kind}, default: null}}}}\nblocks: {{x: {{y: "${{p}}"}}}}'
    assert Template(written(text)).blocks({"p": given})["x"]["y"] == expected


@pytest.mark.parametrize(
    "arguments",
    [
        "--missing -200,MM,-1e3",
        "--missing -200 --missing MM --missing -1e3",
        "--missing=mm,-1000,-200.0 --header --skip-rows 0 --decimal .",
    ],
)
def test_several_markers_are_given_on_the_command_line(arguments):
    Path("in.csv").write_text("v\n1\n-200\nMM\n-1000\n")
    assert main(["run", written(TABLE), *arguments.split()]) == 0
    assert Path("out.csv").read_text() == "x\n1.0\nNaN\nNaN\nNaN\n"


def test_any_blocks_settings_can_be_options(capsys):
    graph = written("""
blocks:
  x: {type: signal, waveform: constant, samples: 1, amplitude: 2, options: [amplitude, waveform]}
  y: {type: gain, input: x, options: [factor]}
  z: {type: gain, input: y, options: [factor]}
  save: {type: csv_sink, path: out.csv, columns: {z: z}}
""")
    kf.Graph.from_yaml(graph, factor=3).run()
    assert Path("out.csv").read_text() == "z\n18.0\n"
    assert main(["run", graph, "--factor", "-2", "--amplitude", "1"]) == 0
    assert Path("out.csv").read_text() == "z\n4.0\n"
    assert (main(["check", graph]), main(["run", graph])) == (0, 2)
    assert "give --factor" in capsys.readouterr().err
    with pytest.raises(SystemExit):
        main(["run", graph, "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    assert ("--amplitude FLOAT" in shown, "(default: 2)" in shown) == (True, True)


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        ("v\n1\n", "--skip-rows -1", "--skip-rows must be at least 0"),
        ("v\n1\n", "--decimal x", "--decimal must be '.' or ','"),
        ("v\n1\n2\nMM\n", "", "list it under --missing"),
        ("v\na\nb\n", "", "set `delimiter`, --skip-rows, --header or `encoding`"),
        ("v\n1\n2\n-999\n", "", "if it means no value, list it under --missing"),
    ],
)
def test_messages_name_options_as_they_are_typed(table, arguments, message, capsys):
    Path("in.csv").write_text(table)
    main(["run", written(TABLE), *arguments.split()])
    assert message in " ".join("".join(capsys.readouterr()).split())


@pytest.mark.parametrize(
    ("top", "rest", "message"),
    [
        ("", "options: [factr]", "'factr', which is not a setting; did you mean 'factor'"),
        ("", "options: factor", "options must be a list"),
        ("params: {factor: {default: '1'}}", "options: [factor]", "--factor is taken"),
        ("params: {f: {default: '1'}}", 'factor: "${f}", options: [factor]', "a parameter sets"),
    ],
)
def test_mistakes_in_options_are_named(top, rest, message):
    text = f"{top}\nblocks:\n  x: {{type: inlet}}\n  y: {{type: gain, input: x, {rest}}}"
    with pytest.raises(kf.UsageError, match=message):
        kf.Graph.from_yaml(written(text))


def test_a_parameter_with_no_value_is_not_spelt_into_a_text(capsys):
    graph = written(
        "params: {tag: {default: null}}\nblocks:\n"
        "  x: {type: signal, waveform: noise, samples: 10}\n"
        '  save: {type: array_sink, input: x, path: "out-${tag}.npy"}\n'
    )
    assert main(["run", graph]) == 2
    assert "g.yaml:4: block 'save': ${tag} is part of a text" in capsys.readouterr().err
    assert main(["run", graph, "--tag", "a"]) == 0
    assert [path.name for path in Path().glob("*.npy")] == ["out-a.npy"]
