"""kafflow beside the adaptive filters on PyPI."""

import contextlib
import io
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import kafflow as kf
from benchmarks.harness import Row, clustered, python_peer, race, timer

INPUTS, CENTERS = 8, 256


def _one_by_one(update: Callable[..., object], pairs: list[tuple[object, object]]) -> None:
    for first, second in pairs:
        update(first, second)


def rows(quick: bool) -> Iterator[Row]:
    """Whole arrays against kaftools, and single samples against padasip."""
    kaftools, padasip = python_peer("kaftools.filters"), python_peer("padasip")
    rounds, width = 5 if quick else 11, INPUTS**0.5
    series = np.random.default_rng(0).normal(size=3000)

    def theirs() -> None:
        start = {"dict": x[:CENTERS].copy(), "coefs": np.zeros(CENTERS), "freeze_dict": True}
        with contextlib.redirect_stdout(io.StringIO()):
            kaftools.KlmsFilter(series, series).fit(
                kaftools.GaussianKernel(width), 0.01, INPUTS, **start
            )

    for dtype in "float32", "float64":
        x, y = clustered(CENTERS, INPUTS, 50_000, dtype)
        model = kf.QKLMS(kernel=kf.Gaussian(width), budget=CENTERS, dtype=dtype)
        ours = timer(partial(model.run, x, y), len(y))
        times = race(ours, timer(theirs, len(series) - INPUTS), rounds=rounds)
        yield Row(f"QKLMS, {dtype}, 256 centres", *times, "kaftools' KLMS", must=100, aim=250)

        pairs = list(zip(x[:10_000], y, strict=False))
        swapped = [(float(target), row.astype(float)) for row, target in pairs]
        ours = timer(partial(_one_by_one, model.update, pairs), len(pairs))
        peer = timer(
            partial(_one_by_one, padasip.filters.FilterNLMS(INPUTS).adapt, swapped), len(pairs)
        )
        work = f"update(x, y), QKLMS, {dtype}, 256 centres"
        yield Row(work, *race(ours, peer, rounds=rounds), "padasip's 8-tap NLMS", must=2, aim=5)
