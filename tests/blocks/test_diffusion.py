import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kafflow as kf
from tests.conftest import ROOT
from tests.helpers import decibels, system

PAIR = {0: [1], 1: [0]}


def errors(network, logs, lag=1, unlike=None, **settings):
    """Each node's errors. `unlike` are settings that only the first has."""
    blocks = {}
    for node, (x, y) in zip(network, logs, strict=True):
        np.save(f"x{node}.npy", x)
        np.save(f"y{node}.npy", y)
        model = {"type": "diffusion_klms", "input": f"x{node}", "target": f"y{node}", "width": 1}
        blocks |= {
            f"x{node}": {"type": "array_source", "path": f"x{node}.npy"},
            f"y{node}": {"type": "array_source", "path": f"y{node}.npy"},
            f"model{node}": model | settings | {"neighbors": [f"from{k}" for k in network[node]]},
            f"from{node}": {"type": "delay", "input": f"model{node}.share", "samples": lag},
            f"e{node}": {
                "type": "array_sink",
                "input": f"model{node}.error",
                "path": f"e{node}.npy",
            },
        }
    blocks["model0"] |= unlike or {}
    kf.Graph(blocks).run()
    return [np.load(f"e{node}.npy").ravel() for node in network]


def test_with_a_period_of_one_it_is_combine_then_adapt(folder, rng):
    network, logs = {0: [1], 1: [0, 2], 2: [1]}, [system(rng, 200) for _ in range(3)]
    found = errors(network, logs, period_rows=1, features=64)
    frequencies = np.random.RandomState(0).normal(size=(32, 2))
    mixing = np.array([[2, 2, 0], [1, 2, 1], [0, 2, 2]]) / 4
    weights = np.zeros((3, 64))
    for t in range(200):
        weights = mixing @ weights
        for k, (x, y) in enumerate(logs):
            features = np.r_[np.cos(frequencies @ x[t]), np.sin(frequencies @ x[t])] / np.sqrt(32)
            error = y[t] - weights[k] @ features
            weights[k] += 0.5 * error * features
            assert found[k][t] == pytest.approx(error, abs=1e-12)


def test_alone_it_comes_near_klms(folder, rng):
    x, y = system(rng, 300)
    exact = y - kf.KLMS(kernel=kf.Gaussian(width=1.0), step_size=0.5, budget=300).run(x, y)
    (found,) = errors({0: []}, [(x, y)], features=8192)
    assert decibels(found - exact) < decibels(exact) - 20


@pytest.mark.parametrize(
    "network",
    [PAIR, {0: [1, 3], 1: [0, 2], 2: [1, 3], 3: [0, 2]}, {0: [1, 2, 3], 1: [0], 2: [0], 3: [0]}],
)
def test_the_largest_step_and_the_longest_delay_are_stable(folder, rng, network):
    found = errors(network, [system(rng, 5000) for _ in network], lag=32, step_size=1)
    assert max(decibels(each[-1000:]) for each in found) < -25


def test_a_node_with_no_targets_learns_from_one_with_gaps_that_ends_early(folder, rng):
    (x, y), (own, wanted) = system(rng, 3000), system(rng, 4000)
    x[5], y[9], wanted[:-20] = np.nan, np.inf, np.nan
    taught, teaching = errors(PAIR, [(own, wanted), (x, y)], lag=32)
    assert (len(taught), len(teaching)) == (4000, 3000)
    assert decibels(taught[-20:]) < -20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"unlike": {"width": 2}}, "a neighbour differs"),
        ({"unlike": {"features": 64}}, "is not the share of a block with its features"),
        ({"lag": 33}, "a delay of 1 to period_rows"),
    ],
)
def test_neighbours_that_do_not_match_are_refused(folder, rng, settings, message):
    with pytest.raises(kf.UsageError, match=message):
        errors(PAIR, [system(rng), system(rng)], **settings)


def test_the_example_gains_over_links():
    output = subprocess.check_output([sys.executable, Path(ROOT, "examples/diffusion.py")])
    *alone, together = np.array([line.split()[-3:] for line in output.splitlines()[1:]], float)
    _, on_new_ground, in_the_end = np.min(alone, axis=0) - together
    assert on_new_ground > 10
    assert in_the_end > 2.5
