"""No command discards a value of an option that is given twice."""

from pathlib import Path

import pytest

from kafflow.cli.main import main
from kafflow.cli.options import named_filters

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("run detect --column a --column b", "--column: expected one value, got 'a' and 'b'"),
        ("check detect --input=a --input b", "--input: expected one value, got 'a' and 'b'"),
        ("run echo --no-kernel --kernel", "--kernel: expected one value, got --no-kernel and"),
        ("run forecast --header --no-header", "--header: expected one value, got --header and"),
        ("run --buffer 8 detect --buffer 16", "--buffer: expected one value, got '8' and '16'"),
        ("run detect --state a --state b", "--state: expected one value"),
        ("run track --lags -1 --lags -2", "--lags: expected one value, got '-1' and '-2'"),
        ("tune track --trials 96 --trials 5", "--trials: expected one value"),
        ("fleet detect --workers 1 --workers 2", "--workers: expected one value"),
        ("fleet detect --input a --column 1 --out b/ --out c/", "--out takes one value"),
        ("demo --report a.html --report b.html", "--report: expected one value"),
        ("set --graph a x.factor=1 --graph b", "--graph: expected one value"),
        ("compile --filters nlmz --filters nlms", "--filters has 'nlmz'"),
        ("tune track --filters nlmz --filters nlms", "--filters has 'nlmz'"),
    ],
)
def test_conflicting_values_are_rejected(arguments, expected, capsys):
    assert main(arguments.split()) == 2
    assert capsys.readouterr().err.startswith(expected)
    assert list(Path().iterdir()) == []


def test_an_equal_value_may_be_repeated():
    assert main(["check", "echo", "--no-kernel", "--no-kernel", "--out=a.wav", "--out=a.wav"]) == 0


def test_filter_lists_accumulate():
    names = [model.type_name() for model in named_filters(["nlms,klms", "rls", "nlms"])]
    assert names == ["nlms", "klms", "rls"]


def test_fleet_runs_every_repeated_input():
    Path("copy.yaml").write_text("""
params: {input: {type: path}, out: {type: path}}
blocks:
  source: {type: iq_source, path: "${input}"}
  sink: {type: iq_sink, input: source, path: "${out}"}
""")
    for name in "abc":
        Path(f"{name}.ri8").write_text(name * 4)
    arguments = "--input a.ri8 b.ri8 --input c.ri8 --out out/{name}.ri8 --workers 1"
    assert main(["fleet", "copy.yaml", *arguments.split()]) == 0
    assert [path.read_text() for path in sorted(Path("out").iterdir())] == ["aaaa", "bbbb", "cccc"]
