"""`Auto` beside River's forest."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import kafflow as kf
from benchmarks.harness import Row, python_peer, race, timer

SAMPLES, PEER_SAMPLES = 10_000, 3000


def _problems() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Eight inputs, on which the kernels help a lot, help while they track, and do not help."""
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(SAMPLES, 8)), 0.1 * rng.normal(size=SAMPLES)
    yield "nonlinear", x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + noise
    yield "drifting", x, np.sin(x[:, 0] + np.arange(SAMPLES) / 300) + noise
    yield "linear", x, x.sum(axis=1) + noise


def rows(quick: bool) -> Iterator[Row]:
    """Each side starts new, so that the restarts count."""
    forest = python_peer("river.forest")

    def theirs(samples: list[dict[int, float]], targets: list[float]) -> None:
        model = forest.ARFRegressor(n_models=5, seed=0)
        for sample, target in zip(samples, targets, strict=False):
            model.predict_one(sample)
            model.learn_one(sample, target)

    def ours(x: np.ndarray, y: np.ndarray, light: bool) -> None:
        kf.Auto(light=light).run(x, y)

    for name, x, y in _problems():
        samples = [dict(enumerate(row)) for row in x[:PEER_SAMPLES].tolist()]
        full, light, peer = race(
            *(timer(partial(ours, x, y, light), SAMPLES) for light in (False, True)),
            timer(partial(theirs, samples, y.tolist()), PEER_SAMPLES),
            rounds=2 if quick else 4,
        )
        yield Row(f"Auto, 8 inputs, {name}", full, peer, "River's ARFRegressor", must=15, aim=50)
        yield Row(f"Auto, light, 8 inputs, {name}", light, peer, "River's ARFRegressor")
