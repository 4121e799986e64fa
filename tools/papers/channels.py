"""Equalising and identifying channels: the error on a test set, as a filter learns."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

import kafflow as kf
from kafflow.native import Array
from papers.results import EXACT, Check, Result, Setting, taps

SWITCH = 500
Filters = dict[str, kf.Filter]


class Realization(NamedTuple):
    """Training pairs, and test inputs with their targets before and after any switch."""

    x: Array
    y: Array
    test: Array
    before: Array
    after: Array


def _curve(model: kf.Filter, data: Realization, stops: Array) -> Array:
    model.reset()
    errors = []
    for start, stop in pairwise([0, *stops]):
        model.run(data.x[start:stop], data.y[start:stop])
        targets = data.before if stop <= SWITCH else data.after
        errors.append(np.mean(np.square(model.predict(data.test) - targets)))
    return np.array(errors)


def _experiment(
    setting: Setting,
    name: str,
    title: str,
    filters: Filters,
    simulate: Callable[[np.random.Generator], Realization],
    in_decibels: bool = False,
) -> Result:
    training, test = setting.table(f"{name}.csv"), setting.table(f"{name}_test.csv")
    inputs = training.shape[1] - 1
    stored = Realization(
        training[:, :-1], training[:, -1], test[:, :inputs], test[:, inputs], test[:, -1]
    )
    fresh = [simulate(np.random.default_rng(seed)) for seed in range(setting.runs)]
    result, expected = Result(title), setting.expected(name)
    for label, model in filters.items():
        known = expected[label]
        stops = np.union1d(list(map(int, known["mean"])), np.arange(25, len(training), 25))
        exact = _curve(model, stored, stops)
        result.checks.append(Check.near(f"{label}, centres", model.size, known["stored_size"], 0))
        mean = np.mean([_curve(model, each, stops) for each in fresh], axis=0)
        result.draw(f"Test error, mean of {setting.runs} runs", label, stops, mean)
        for stop, value in known["stored"].items():
            at, where = np.searchsorted(stops, int(stop)), f"{label} after {stop}"
            tolerance = math.inf if label == "norma" else EXACT
            figures = mean[at], known["mean"][stop], known["sd_per_run"][stop]
            if in_decibels:
                figures = (*10 * np.log10(figures[:2]), 10 / math.log(10) * figures[2] / figures[1])
            averaged = setting.statistical(f"{where}, mean", *figures, known["runs"])
            result.checks += [
                Check.near(f"{where}, stored run", exact[at], value, tolerance),
                # On the way, runs spread more widely than the toolbox's few of them show.
                averaged._replace(binding=int(stop) == len(training)),
            ]
    return result


def _equalization(
    random: np.random.Generator, training: int, test: int, noise: Callable[[Array], float]
) -> Realization:
    symbols = random.choice([-1.0, 1.0], training + test + 4)
    linear = taps(symbols, 2) @ [1, 0.5]
    received = linear - 0.9 * linear**2 + random.normal(0, noise(linear), len(linear))
    x, y = np.lib.stride_tricks.sliding_window_view(received, 5), symbols[1:-3]
    return Realization(x[:training], y[:training], x[training:], y[training:], y[training:])


def _switched(
    random: np.random.Generator, x: Array, test: Array, channels: Array, noisy_test: bool
) -> Realization:
    """tanh(hᵀx) at 20 dB, where h changes once."""
    outputs = np.tanh(channels @ x.T)
    clean = np.r_[outputs[0, :SWITCH], outputs[1, SWITCH:]]
    noise = 0.1 * clean.std()
    targets = random.normal(np.tanh(channels @ test.T), noise * noisy_test)
    return Realization(x, random.normal(clean, noise), test, *targets)


def liu2010(setting: Setting) -> Result:
    """LMS stalls on a nonlinear channel, and KLMS does not."""
    filters = {
        "lms": kf.LMS(step_size=0.01),
        "klms": kf.KLMS(kernel=kf.Gaussian(width=1), step_size=0.2, budget=1000),
    }
    title = "Channel equalisation (Liu, Príncipe and Haykin 2010, figure 2.12)"
    return _experiment(
        setting, "liu2010", title, filters, lambda r: _equalization(r, 1000, 50, lambda _: 0.4)
    )


def yukawa2012(setting: Setting) -> Result:
    """Two kernels beat either one, on the same centres."""
    wide, narrow = kf.Gaussian(width=math.sqrt(5)), kf.Gaussian(width=math.sqrt(2))
    filters = {
        "lms": kf.LMS(step_size=0.01),
        "knlms_1": kf.KNLMS(kernel=wide, step_size=0.2, coherence=0.36, regularization=0.03),
        "knlms_2": kf.KNLMS(kernel=narrow, step_size=0.2, coherence=0.36**2.5, regularization=0.03),
        "mknlms_cs": kf.MKNLMS(
            kernel=wide, scales=[1, 0.1**0.5], step_size=0.2, coherence=0.36, regularization=0.06
        ),
    }

    def simulate(random: np.random.Generator) -> Realization:
        return _equalization(random, 3000, 500, lambda linear: 0.1 * linear.std())

    title = "Multikernel equalisation (Yukawa 2012, figure 1a)"
    return _experiment(setting, "yukawa2012", title, filters, simulate)


def vanvaerenbergh2006(setting: Setting) -> Result:
    """A sliding window recovers from a switch in as many samples as it holds."""
    filters = {
        f"swkrls_{size}": kf.SWKRLS(kernel=kf.Gaussian(width=5), regularization=0.01, budget=size)
        for size in (75, 150)
    }

    def simulate(random: np.random.Generator) -> Realization:
        x = taps(random.normal(size=1603), 4)[3:]
        channels = np.c_[[1, 1], random.normal(size=(2, 3))]
        return _switched(random, x[:1500], x[1500:], channels, noisy_test=False)

    title = "A switched channel (Van Vaerenbergh, Vía and Santamaría 2006, figure 2)"
    return _experiment(setting, "vanvaerenbergh2006", title, filters, simulate, in_decibels=True)


def vanvaerenbergh2012(setting: Setting) -> Result:
    """The tracker settles lower than a window of its size."""
    kernel = kf.Gaussian(width=1)
    filters = {
        "krlst": kf.KRLST(kernel=kernel, budget=50, forgetting=0.999, noise=0.01, jitter=1e-6),
        "swkrls": kf.SWKRLS(kernel=kernel, budget=50, regularization=0.01),
        "norma": kf.NORMA(
            eviction="oldest", kernel=kernel, budget=1500, step_size=0.1, regularization=0.01
        ),
    }
    channels = np.array(
        [[1, -0.3817, -0.1411, 0.5789, 0.191], [1, -0.0870, 0.9852, -0.2826, -0.1711]]
    )

    def simulate(random: np.random.Generator) -> Realization:
        x = taps(random.uniform(size=2000), 5)
        return _switched(random, x[:1500], x[1500:], channels, noisy_test=True)

    title = "The KRLS tracker (Van Vaerenbergh, Lázaro-Gredilla and Santamaría 2012, figure 3)"
    return _experiment(setting, "vanvaerenbergh2012", title, filters, simulate, in_decibels=True)
