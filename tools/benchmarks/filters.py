"""Every other filter beside QKLMS or KRLS-T, on the same inputs and with the same budget."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import kafflow as kf
from benchmarks.harness import Row, clustered, race, timer
from kafflow import catalog
from kafflow.native import Array

INPUTS, WIDTH = 8, 1.0
KERNEL = kf.Gaussian(width=WIDTH)
LMS_TYPE: dict[str, dict[str, Any]] = {
    **{name: {} for name in ("klms", "knlms", "kmc", "qkmc", "norma", "fbklms", "fbqklms")},
    **{name: {} for name in ("rffklms", "kap", "kapa", "kapsm", "swgkapa", "phypass", "kaarma")},
    "fobos_klms": {"regularization": 1e-9},
    "constrained_kapsm": {"points": np.eye(2, INPUTS), "values": [1, 0], "radius": 10},
    "mknlms": {},
    "mixture_klms": {},
    "l2_projection": {},
}
RLS_TYPE = ("krls", "swkrls", "fbkrls", "exkrls", "krmc", "qkrls", "elm", "esn")
WITHOUT_CENTERS = ("memory_cell", "lms", "nlms", "probabilistic_lms", "rls", "kalman")


def build(name: str, centers: int) -> kf.Filter:
    """A filter with this many centres, features or units."""
    part = catalog.find("kafflow.filters", name)
    if "units" in part.model_fields:
        return part(units=centers, input_scale=1 / WIDTH)
    return part(kernel=KERNEL, budget=centers, **LMS_TYPE.get(name, {}))


def _allowance(model: kf.Filter) -> int:
    """The filter's memory, or its number of kernels."""
    return (
        getattr(model, "memory", 0)
        or getattr(model, "depth", 0)
        or len(getattr(model, "scales", [1]))
    )


def stream(kind: str, centers: int, samples: int) -> tuple[Array, Array]:
    """Inputs that are all new, or that return to the centres, which QKLMS takes four at a time."""
    if kind == "revisited":
        return clustered(centers, INPUTS, samples)
    x = np.random.default_rng(0).normal(size=(samples, INPUTS))
    return x, np.sin(x[:, 0])


def _times(models: list[kf.Filter], x: Array, y: Array, rounds: int) -> list[float]:
    """The first piece fills the dictionaries, and each round takes a piece that none has seen."""
    pieces = list(zip(np.split(x, rounds + 1), np.split(y, rounds + 1), strict=True))

    def take(model: kf.Filter, ahead: Iterator[tuple[Array, Array]]) -> None:
        model.run(*next(ahead))

    works = [partial(take, model, iter(pieces)) for model in models]
    for work in works:
        work()
    return race(*(timer(work, len(pieces[0][1])) for work in works), rounds=rounds)


def rows(quick: bool) -> Iterator[Row]:
    """A row for each filter, size and kind of stream. The time may be twice the yardstick's."""
    rounds = 2 if quick else 5
    for centers, kind in product((64, 256) if quick else (64, 256, 1024), ("new", "revisited")):
        for yardstick, names, samples in (
            ("qklms", LMS_TYPE, 4_000_000 // centers),
            ("krlst", RLS_TYPE, max(20_000_000 // centers**2, centers + 100)),
        ):
            models = [build(name, centers) for name in (yardstick, *names)]
            theirs, *times = _times(models, *stream(kind, centers, (rounds + 1) * samples), rounds)
            for model, ours in zip(models[1:], times, strict=True):
                work = f"{type(model).__name__}, {centers} centres, {kind} inputs"
                yield Row(work, ours, theirs, type(models[0]).__name__, 0.5 / _allowance(model))
    models = [catalog.find("kafflow.filters", name)() for name in WITHOUT_CENTERS]
    times = _times(models, *stream("new", 0, (rounds + 1) * 50_000), rounds)
    yield from (
        Row(f"{type(m).__name__}, {INPUTS} inputs", t) for m, t in zip(models, times, strict=True)
    )
