"""Probabilistic initialisation, on the Lorenz system and on wind."""

from itertools import product

import numpy as np

import kafflow as kf
from kafflow.design import SlidingFit, SparseFit, SparsePrior
from kafflow.native import Array
from papers.results import Check, Result, Setting, decibels, one_step_ahead

TAPS, TRAINING, SCORED = 5, 500, 2000
TIGHT, LOOSE = 0.03, 100


def _lorenz() -> Array:
    """The first coordinate, by Euler's method, after the transient."""
    x, y, z, series = 1.0, 1.0, 1.0, []
    for _ in range(4000):
        rates = 10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z
        x, y, z = (value + 0.01 * rate for value, rate in zip((x, y, z), rates, strict=True))
        series.append(x)
    return np.array(series[1000:])


def _coherence(fit: SparseFit) -> float:
    return float(fit.kernel.gram(fit.centers)[np.triu_indices(len(fit.centers), 1)].mean())


def _compare(result: Result, name: str, series: Array, most_db: float = np.inf) -> None:
    """Each method has the same pairs to train on, and is scored on those after them."""
    x, y = one_step_ahead((series - series.mean()) / series.std(), TAPS)
    x, y = (each[TAPS - 1 :][: TRAINING + SCORED] for each in (x, y))
    early, late = (x[:TRAINING], y[:TRAINING]), (x[TRAINING:], y[TRAINING:])

    def report(label: str, predictions: Array, most: float = np.inf, drawn: bool = True) -> None:
        errors = late[1] - predictions[-SCORED:]
        result.checks.append(Check(f"{name}, {label}, dB", decibels(errors), high=most))
        if drawn:
            result.draw_blocks(name, label, errors**2, 50)

    cold = [
        kf.KNLMS(kernel=kf.Gaussian(width=width), coherence=coherence).run(x, y)[TRAINING:]
        for width, coherence in product((0.5, 1, 2, 4), (0.5, 0.8, 0.9, 0.95))
    ]
    report("KNLMS from nothing, best of 16", min(cold, key=lambda each: decibels(each - late[1])))
    report("linear least squares", late[0] @ np.linalg.lstsq(*early)[0])
    coherences = {}
    for scale in LOOSE, 0.3, TIGHT:
        fit, drawn = SparsePrior(gram_scale=scale).fit(*early), scale == TIGHT
        # With so low a coherence, the trained centres stay the only ones.
        adapted = fit.start(kf.KNLMS(step_size=0.1, coherence=1e-9)).run(*late)
        report(f"gram_scale {scale}, frozen", fit.predict(late[0]), most_db, drawn)
        report(f"gram_scale {scale}, then KNLMS", adapted, most_db, drawn)
        coherences[scale] = _coherence(fit)
    draws = SparsePrior(gram_scale=TIGHT).sample(*early, draws=40)
    report("mean of 40 draws", np.mean([each.predict(late[0]) for each in draws], axis=0), most_db)
    sliding = SlidingFit(SparsePrior(gram_scale=TIGHT, iterations=300), TRAINING, every=100)
    report("sliding fit", sliding.run(x, y), most_db)
    result.checks += [
        Check(f"{name}, coherence at gram_scale {LOOSE}", coherences[LOOSE]),
        Check(
            f"{name}, coherence at gram_scale {TIGHT}", coherences[TIGHT], high=coherences[LOOSE]
        ),
    ]


def castro2017(setting: Setting) -> Result:
    """Ten trained centres must reach -40 dB, and a tight prior must make them less alike."""
    result = Result("A stand-in for probabilistic initialisation (Castro, Silva and Tobar 2017)")
    _compare(result, "Lorenz", _lorenz(), most_db=-40)
    return result


def wind(setting: Setting) -> Result:
    """The same on an anemometer's northward speed. Nothing is published for these series."""
    result = Result("Probabilistic initialisation on an anemometer")
    for name in "sonic_low", "sonic_high":
        path = setting.data / "series" / f"{name}.csv"
        _compare(result, name, np.loadtxt(path, delimiter=",", skiprows=1)[:, 0])
    return result
