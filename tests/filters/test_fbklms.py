"""FBKLMS beside the rule of the Kernel Adaptive Filtering Toolbox, written in NumPy."""

from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from tests.filters.problems import PROBLEMS, embed_series
from tests.filters.textbook import run_toolbox_fbklms
from tests.helpers import decibels
from tools import replay_traces

ROW_COUNT = 600
TRACE_PARAMETERS = {"eta": 0.5, "nu": 0.05, "M": 40, "kerneltype": "gauss", "kernelpar": 0.6}


def measure_gap_db(model, x, y, parameters):
    """Return how far the model's error is above the toolbox's, over the second half."""
    expected = np.array(list(run_toolbox_fbklms(x, y, parameters)))[:, 0]
    second_half = slice(len(y) // 2, None)
    return decibels((y - model.run(x, y))[second_half]) - decibels((y - expected)[second_half])


def test_the_reference_reproduces_the_toolbox_trace(data):
    series = replay_traces.read_table(data / "traces/input.csv")
    actual = list(run_toolbox_fbklms(series[:, :-1], series[:, -1], TRACE_PARAMETERS))
    expected = replay_traces.read_table(data / "traces/fbklms.csv")
    assert np.array(actual) == pytest.approx(expected[:, :2], abs=1e-10)


@pytest.mark.parametrize("name", ["mg30", "lorenz", "santafe"])
def test_a_replay_is_not_behind_the_toolbox(name, data):
    series = np.loadtxt(data / f"papers/{name}.dat")
    case = {"algorithm": "fbklms", "parameters": TRACE_PARAMETERS}
    gaps_db = []
    for start in range(100, 4000, 700):
        x, y = embed_series(0.3 / series.std() * series[start : start + ROW_COUNT + 7], 7)
        model = replay_traces.build(case, Path(), *x.shape)
        gaps_db.append(measure_gap_db(model, x, y, TRACE_PARAMETERS))
    # Evictions make single runs chaotic, so either rule can win one by a few decibels.
    assert np.mean(gaps_db) < 0
    assert np.median(gaps_db) < -1


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("budget", [40, 256])
def test_the_defaults_are_not_behind_the_toolbox(problem, budget, rng):
    x, y, width = PROBLEMS[problem](rng, 2 * ROW_COUNT)
    parameters = TRACE_PARAMETERS | {"nu": 0.1, "M": budget, "kernelpar": width}
    assert measure_gap_db(kf.FBKLMS(kernel=kf.Gaussian(width), budget=budget), x, y, parameters) < 1


def test_coherence_and_threshold_exclude_each_other():
    with pytest.raises(kf.UsageError, match="either coherence or threshold"):
        kf.FBKLMS(coherence=0.5, threshold=0.1)
