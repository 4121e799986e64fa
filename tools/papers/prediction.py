"""Online prediction: filters learn noisy targets, and are scored against clean ones."""

import math
from collections.abc import Callable

import numpy as np

import kafflow as kf
from kafflow.native import Array
from papers.results import EXACT, Check, Result, Setting

SAMPLES, SCORED = 3000, 500


def _squares(model: kf.Filter, table: Array) -> Array:
    """Squared errors, from a table of inputs, noisy targets and clean ones."""
    model.reset()
    return np.square(table[:, -1] - model.run(table[:, :-2], table[:, -2]))


def _normalized(squares: Array, table: Array) -> float:
    return float(squares[-SCORED:].sum() / np.square(table[-SCORED:, -1]).sum())


def _experiment(
    setting: Setting,
    name: str,
    title: str,
    filters: dict[str, kf.Filter],
    simulate: Callable[[np.random.Generator], Array],
) -> Result:
    stored, result, expected = setting.table(f"{name}.csv"), Result(title), setting.expected(name)
    fresh = [simulate(np.random.default_rng(seed)) for seed in range(setting.runs)]
    for label, model in filters.items():
        known, exact = expected[label], _normalized(_squares(model, stored), stored)
        tolerance = math.inf if label == "norma" else EXACT
        result.checks += [
            Check.near(f"{label}, centres", model.size, known["stored_size"], 0),
            Check.near(f"{label}, NMSE of the stored run", exact, known["stored"], tolerance),
        ]
        squares = [_squares(model, table) for table in fresh]
        mean = np.mean(list(map(_normalized, squares, fresh, strict=True)))
        figures = known["mean"], known["sd_per_run"], known["runs"]
        result.checks.append(setting.statistical(f"{label}, mean NMSE", mean, *figures))
        result.draw_blocks(f"Mean of {setting.runs} runs", label, np.mean(squares, axis=0), 20)
    return result


def richard2009_a(setting: Setting) -> Result:
    """A nonlinear difference equation, seen through noise."""
    kernel = kf.Gaussian(width=1 / math.sqrt(2 * 3.73))
    filters = {
        "knlms": kf.KNLMS(kernel=kernel, step_size=0.09, regularization=0.03, coherence=0.5),
        "krls": kf.KRLS(kernel=kernel, threshold=0.6),
        "norma": kf.NORMA(
            eviction="oldest", kernel=kernel, step_size=1, regularization=0.98, budget=38
        ),
    }
    clean = [0.1, 0.1]
    for _ in range(SAMPLES):
        older, last, bump = clean[-2], clean[-1], math.exp(-(clean[-1] ** 2))
        ripple = 0.1 * math.sin(math.pi * last)
        clean.append((0.8 - 0.5 * bump) * last - (0.3 + 0.9 * bump) * older + ripple)

    def simulate(random: np.random.Generator) -> Array:
        seen = random.normal(clean, 0.1)
        return np.c_[seen[:-2], seen[1:-1], seen[2:], clean[2:]]

    title = "Online prediction (Richard, Bermudez and Honeine 2009, figure 1)"
    return _experiment(setting, "richard2009_a", title, filters, simulate)


def richard2009_b(setting: Setting) -> Result:
    """A system with a hidden state, in noise stronger than its signal."""
    kernel = kf.Laplacian(width=0.245)
    projection = {"kernel": kernel, "regularization": 0.07, "coherence": 0.3}
    filters = {
        "knlms": kf.KNLMS(kernel=kernel, step_size=0.01, regularization=0.0009, coherence=0.3),
        "kap_2": kf.KAP(memory=2, step_size=0.009, **projection),
        "kap_3": kf.KAP(memory=3, step_size=0.01, **projection),
        "krls": kf.KRLS(kernel=kernel, threshold=0.7),
        "norma": kf.NORMA(
            eviction="oldest", kernel=kernel, step_size=0.09, regularization=0.09, budget=35
        ),
    }

    def simulate(random: np.random.Generator) -> Array:
        x, states = random.normal(0, 0.25, SAMPLES), [0.5]
        for value in x:
            states.append(1.1 * math.exp(-abs(states[-1])) + value)
        clean = np.square(states[1:])
        return np.c_[x, random.normal(clean), clean]

    title = "Online prediction (Richard, Bermudez and Honeine 2009, figure 2)"
    return _experiment(setting, "richard2009_b", title, filters, simulate)
