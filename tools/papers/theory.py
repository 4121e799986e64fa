"""The closed-form learning curve of Gaussian KLMS, beside a simulation."""

import numpy as np

from kafflow.design import KLMSTheory
from kafflow.native import Array
from papers.results import Check, Result, Setting, block_means

COVARIANCE = np.array([[0.25, 0.125], [0.125, 0.25]])
CENTERS = np.array([[0, 0], [0.6, 0.6], [-0.6, -0.6], [0.5, -0.3], [-0.5, 0.3]])
WIDTH, STEP_SIZE, STEPS, RUNS, BLOCK = 0.5, 0.1, 1000, 5000, 10


def _inputs(random: np.random.Generator, *shape: int) -> Array:
    return random.normal(size=(*shape, 2)) @ np.linalg.cholesky(COVARIANCE).T


def _pairs(random: np.random.Generator, count: int) -> tuple[Array, Array]:
    x = _inputs(random, count)
    return x, random.normal(np.cos(2 * x[:, 0]) + x[:, 1] / 2, 0.1)


def _simulated(random: np.random.Generator, fixed: bool) -> Array:
    """All runs side by side, in NumPy: no filter of kafflow's redraws its centres."""
    weights, curve = np.zeros((RUNS, len(CENTERS))), np.empty(STEPS)
    for step in range(STEPS):
        x, y = _pairs(random, RUNS)
        gaps = x[:, np.newaxis] - (CENTERS if fixed else _inputs(random, *weights.shape))
        values = np.exp(np.einsum("rci,rci->rc", gaps, gaps) / (-2 * WIDTH**2))
        errors = y - np.einsum("rc,rc->r", weights, values)
        weights += STEP_SIZE * errors[:, np.newaxis] * values
        curve[step] = np.mean(errors**2)
    return curve


def parreira2012(setting: Setting) -> Result:
    """The model must lie within 0.4 dB of the simulation, in every block of ten steps."""
    result = Result("Gaussian KLMS in closed form (Parreira et al. 2012; Chen et al. 2014)")
    random = np.random.default_rng(0)
    x, y = _pairs(random, 1_000_000)
    for name, centers, bounds in (
        ("random centres", len(CENTERS), (2.579758, 1.242836)),
        ("fixed centres", CENTERS, (2.673404, 1.605045)),
    ):
        theory = KLMSTheory(x, y, width=WIDTH, centers=centers, covariance=COVARIANCE)
        model = theory.learning_curve(STEP_SIZE, STEPS)
        simulated = _simulated(random, fixed=centers is CENTERS)
        gaps = 10 * np.log10(block_means(model, BLOCK) / block_means(simulated, BLOCK))
        result.checks += [
            Check.near(f"{name}, bound on the mean", theory.mean_bound, bounds[0], 1e-6),
            Check.near(f"{name}, on the mean square", theory.mean_square_bound, bounds[1], 1e-6),
            Check(f"{name}, steady state", theory.steady_state(STEP_SIZE)),
            Check(f"{name}, last 200 steps of {RUNS:,} runs", simulated[-200:].mean()),
            Check(f"{name}, worst gap in dB", abs(gaps).max(), high=0.4),
        ]
        result.draw_blocks(name, "simulation", simulated, BLOCK)
        result.draw_blocks(name, "model", model, BLOCK)
    return result
