import math
import re
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from kafflow.cli.main import main
from kafflow.design.search import Trial, search
from kafflow.graph.reading.template import Template
from kafflow.tuner.bench import Bench
from kafflow.tuner.rewriting import with_filter
from kafflow.tuner.tuning import Tuner
from tests.helpers import decibels, taps

GRAPH = """\
# A comment to keep.
params:
  input: {type: path}
  out: {type: path}
  width: {type: float, default: 0.02}
blocks:
  log: {type: csv_source, path: "${input}", columns: [u, y]}
  taps: {type: delay_embedding, input: log.u, length: 2}
  model:
    type: kaf
    input: taps
    target: log.y
    save: model.kf
    filter: {type: klms, kernel: {type: gaussian, width: "${width}"}, step_size: 0.05}
  save: {type: csv_sink, path: "${out}", columns: {error: model.error}}
"""
TUNE = ["tune", "graph.yaml", "--input", "log.csv"]


def write_log(u, y):
    np.savetxt("log.csv", np.c_[u, y], "%.17g", ",", header="u,y", comments="")


@pytest.fixture
def log(folder, rng):
    u = rng.normal(size=1000)
    y = np.tanh(taps(u, 2) @ [1, -0.5]) + 0.01 * rng.normal(size=1000)
    write_log(u, y)
    Path("graph.yaml").write_text(GRAPH)
    return u, y


def figures(printed, mark):
    return [float(each) for each in re.search(rf"(?m)^{mark} +(.*?) +{{", printed)[1].split()]


def test_the_tuned_graph_runs_and_has_the_error_that_was_printed(log, capsys):
    assert main([*TUNE, "--trials", "64"]) == 0
    printed = capsys.readouterr().out
    assert {path.name for path in Path().iterdir()} == {"graph.yaml", "graph-tuned.yaml", "log.csv"}
    text = Path("graph-tuned.yaml").read_text()
    assert text.startswith("# A comment to keep.")
    assert "${width}" not in text
    assert "default: 0.02" not in text
    assert main(["run", "graph-tuned.yaml", "--input", "log.csv", "--out", "out.csv"]) == 0
    errors, (_, *chosen) = np.loadtxt("out.csv", skiprows=1), figures(printed, "chosen")
    assert chosen == pytest.approx([decibels(errors[150:750]), decibels(errors[750:])], abs=0.01)
    assert chosen[1] < figures(printed, "before")[2] - 10


def test_the_held_out_rows_have_no_say(log, monkeypatch):
    def tune():
        bench = Bench.of(Template("graph.yaml"), {"input": "log.csv"}, None)
        return Tuner(trials=24, workers=2).tune(bench, lambda *_: None).chosen

    # Without a clock, the search is repeatable.
    monkeypatch.setattr("time.thread_time", lambda: 0.0)
    first, (u, y) = tune(), log
    u[750:], y[750:] = 100 * u[750:], 1e6
    write_log(u, y)
    second = tune()
    assert second.trial.filter.describe() == first.trial.filter.describe()
    assert second.trial.error_db == first.trial.error_db
    assert second.held_out_db > 100


def test_a_shipped_graph_with_auto_gets_rivals(log, capsys):
    options = ["--input", "log.csv", "--inputs", "u", "--target", "y", "--lags", "2"]
    assert main(["tune", "identify", *options, "--trials", "12", "--filters", "klms"]) == 0
    assert figures(capsys.readouterr().out, "chosen")[2] < -25
    assert main(["run", "identify-tuned.yaml", *options, "--out", "out.csv"]) == 0


def test_keys_and_times_reach_the_block_as_in_a_run(log):
    rows = (f"{t // 2},{'ab'[t % 2]},{u},{y}" for t, (u, y) in enumerate(zip(*log, strict=True)))
    Path("keyed.csv").write_text("\n".join(["t,node,u,y", *rows]))
    values = {"input": "keyed.csv", "inputs": "u", "target": "y", "key": "node", "time": "t"}
    bench = Bench.of(Template("identify"), values, None)
    kf.Graph.from_yaml("identify", out="out.csv", **values).run()
    expected = np.genfromtxt("out.csv", delimiter=",", names=True)["error"]
    assert bench.run(bench.filter)[0][:, 0] == pytest.approx(expected, abs=1e-5, nan_ok=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("input: log.u", "input: past", "feeds its own input"),
        ("save: model.kf", "frozen: true", "frozen"),
        ("blocks:", "blocks:\n  two: {type: kaf, input: taps, target: log.y}", "give --block"),
    ],
)
def test_a_block_that_cannot_be_tuned_alone_is_refused(old, new, message, log, capsys):
    loop = "  past: {type: delay, input: model}\n"
    Path("graph.yaml").write_text(GRAPH.replace(old, new) + loop)
    assert main(TUNE) == 2
    assert message in capsys.readouterr().err


def test_a_parameter_of_the_filter_alone_need_not_be_given(log):
    bench = Bench.of(Template("track"), {"input": "log.csv"}, None)
    assert bench.filter.kernel.width is None


@pytest.mark.parametrize("most_cost", [math.inf, 40])
def test_the_search_finds_the_bottom_of_a_bowl_within_its_budget(most_cost):
    def evaluate(models):
        for m in models:
            error = math.log(m.kernel.width / 8) ** 2 + math.log(m.step_size / 0.1) ** 2
            yield Trial(m, error + 10 / m.budget, m.budget)

    trials = search([kf.KLMS(kernel=kf.Gaussian(width=1))], evaluate, 200, most_cost)
    best = min((each for each in trials if each.cost <= most_cost), key=lambda each: each.error_db)
    assert len(trials) == 200
    assert (best.filter.kernel.width, best.filter.step_size) == pytest.approx((8, 0.1), rel=0.3)


def test_a_budget_that_nothing_meets_writes_nothing(log, capsys):
    assert main([*TUNE, "--trials", "4", "--max-us", "1e-6"]) == 1
    assert "nothing was written" in capsys.readouterr().err
    assert not Path("graph-tuned.yaml").exists()


def test_a_custom_kernel_is_written_as_python_again():
    text = with_filter(GRAPH, "model", kf.KLMS(kernel=kf.Custom(taps)))
    assert 'function: !python "tests.helpers:taps"' in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*TUNE, "--tuned", "graph.yaml"], "graph.yaml exists"),
        ([*TUNE, "--tuned", "none/new.yaml"], "does not exist"),
        ([*TUNE, "--block", "taps"], "no block 'taps' with a filter"),
        ([*TUNE, "--filters", "klmss"], "did you mean 'klms'"),
        ([*TUNE, "--trials", "0"], "--trials must be"),
        ([*TUNE, "--max-us", "nan"], "--max-us must be"),
        ([*TUNE, "--width", "-1"], "width must be above 0"),
        (["tune", "graph.yaml"], "--input"),
        (["tune", "graph.yaml", "--input", "none.csv"], "does not exist"),
        (["tune", "forecast"], "nothing to tune"),
    ],
)
def test_a_mistake_is_named(arguments, message, log, capsys):
    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert Path("graph.yaml").read_text() == GRAPH


@pytest.mark.parametrize(
    ("start", "place"),
    [
        (kf.KLMS(kernel=kf.Anisotropic([1, 2])), ("kernel", "widths")),
        (kf.L2Projection(coherence=[0.8, 0.7]), ("coherence",)),
        (kf.Kalman(drift=np.eye(2).tolist()), ("noise",)),
    ],
)
def test_a_list_of_numbers_is_searched_and_a_matrix_is_left(start, place):
    trials = search([start], lambda models: [Trial(each, 0, 1) for each in models], 30)
    assert len({dict(trial.filter.walk())[place] for trial in trials}) > 3


def test_a_repeated_row_does_not_move_a_recurrent_filter_on(log):
    def errors(rows):
        lines = (f"{t},{log[0][t]},{log[1][t]}" for t in rows)
        Path("timed.csv").write_text("\n".join(["t,u,y", *lines]))
        values = {"input": "timed.csv", "inputs": "u", "target": "y", "time": "t"}
        return Bench.of(Template("identify"), values, None).run(kf.ESN(input_scale=1))[0][:, 0]

    repeated = np.delete(errors([*range(100), *range(99, 200)]), 100)
    assert np.array_equal(repeated, errors(range(200)), equal_nan=True)
