"""The toolbox's fixed series, and a stand-in for a comparison with random networks."""

from functools import partial
from typing import Any

import numpy as np

import kafflow as kf
from kafflow.native import Array
from papers.results import Check, Result, Setting, decibels, one_step_ahead, taps

FOUR_DECIMALS = 1e-4
# For each series: its taps and width, and each filter's settings with the toolbox's decibels.
CASES = {
    "lorenz": (6, 32, [("KRLS", {"threshold": 1e-4}, -40.23)]),
    "mg30": (
        11,
        0.6,
        [
            ("KRLS", {"threshold": 0.005, "budget": 400}, -45.6069),
            ("KRLST", {"budget": 200, "forgetting": 1, "noise": 1e-5}, -41.5506),
            (
                "FBKRLS",
                {"budget": 200, "regularization": 1e-6, "eviction": "least_error"},
                -41.3682,
            ),
            ("SWKRLS", {"budget": 200, "regularization": 1e-6}, -35.4323),
            (
                "NORMA",
                {"eviction": "oldest", "budget": 500, "step_size": 0.5, "regularization": 0.01},
                -20.2709,
            ),
        ],
    ),
    "santafe": (
        10,
        50,
        [
            ("KRLST", {"budget": 100, "forgetting": 1, "noise": 1e-5}, 15.7303),
            ("KRLS", {"threshold": 0.9}, 20.7645),
            ("RLS", {"forgetting": 0.999, "regularization": 1e-4}, 26.9437),
            ("NLMS", {"step_size": 0.1, "regularization": 1e-6}, 27.2980),
        ],
    ),
    "mimotestbed8K": (
        4,
        3.1,
        [
            ("KRLST", {"budget": 100, "forgetting": 0.995, "noise": 0.015}, -10.3698),
            ("SWKRLS", {"budget": 70, "regularization": 0.015}, -9.1277),
            (
                "NORMA",
                {"eviction": "oldest", "budget": 500, "step_size": 0.4, "regularization": 1e-4},
                -8.5810,
            ),
        ],
    ),
}


def _pairs(table: Array, length: int) -> tuple[Array, Array]:
    if table.shape[1] == 1:
        return one_step_ahead(table[:, 0], length)
    return taps(table[:, 0], length), table[:, 1]


def _shrinking_first(
    x: Array, y: Array, step_size: float, regularization: float, **others: Any
) -> Array:
    """The toolbox's NORMA takes its error after f has shrunk. The shrunken f is a true NORMA's."""
    kept = 1 - step_size * regularization
    model = kf.NORMA(step_size=step_size * kept, regularization=regularization / kept, **others)
    return model.run(x, y) / kept


def fixed_series(setting: Setting) -> Result:
    """The error of each prediction from sample 1,001 on."""
    result = Result("The toolbox's series, in dB")
    for series, (length, width, cases) in CASES.items():
        x, y = _pairs(setting.table(f"{series}.dat"), length)
        for name, settings, reference in cases:
            kind = getattr(kf, name)
            kernel = {"kernel": kf.Gaussian(width=width)} if "kernel" in kind.model_fields else {}
            errors = y - kind(**kernel, **settings).run(x, y)
            score = decibels(errors[1000:])
            check = Check.near(f"{series}, {name}", score, reference, FOUR_DECIMALS)
            if series == "lorenz":
                # Rounding decides whether there are 31 centres or 32.
                check = check._replace(low=-41.0, high=-39.7)
            elif name == "NORMA":
                theirs = decibels((y - _shrinking_first(x, y, **kernel, **settings))[1000:])
                result.checks.append(Check(check.name, score, reference=reference))
                check = check._replace(name=f"{check.name} with the toolbox's step", value=theirs)
            result.checks.append(check)
            result.draw_blocks(series, name, errors**2, 100)
    return result


def principe2015(setting: Setting) -> Result:
    """The article gives neither task nor settings, so this is Mackey-Glass, one step ahead."""
    result = Result("A stand-in for ELM, ESN and QKLMS (Príncipe and Chen 2015, figure 7)")
    x, y = (each[106:2606] for each in one_step_ahead(setting.table("mg30.dat")[:, 0], 7))

    def test_error(label: str, models: list[kf.Filter], inputs: Array) -> float:
        squares = []
        for model in models:
            learning = model.run(inputs[:2000], y[:2000])
            model.freeze()
            squares.append(np.square(y - np.r_[learning, model.run(inputs[2000:], y[2000:])]))
        mean = np.mean(squares, axis=0)
        result.draw_blocks("Learning, and frozen from 2,000 on", label, mean, 50)
        return float(mean[2000:].mean())

    network, seeds = {"units": 100, "input_scale": 1, "regularization": 1e-3}, range(20)
    reservoir = partial(kf.ESN, density=0.1, spectral_radius=0.9, washout=100, **network)
    qklms = kf.QKLMS(kernel=kf.Gaussian(width=0.6), step_size=0.5, quantization=0.2)
    elm = test_error("ELM", [kf.ELM(seed=seed, **network) for seed in seeds], x)
    esn = test_error("ESN", [reservoir(seed=seed) for seed in seeds], x[:, 0])
    result.checks = [
        Check("ELM, mean test MSE", elm, 1.7e-4, 3.8e-4, 2.9e-4),
        Check("ESN, mean test MSE", esn, reference=1.1e-3),
        Check.near("QKLMS, test MSE", test_error("QKLMS", [qklms], x), 2.193e-3, 1e-6),
        Check.near("QKLMS, centres", qklms.size, 246, 0),
    ]
    return result
