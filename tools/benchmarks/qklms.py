"""QKLMS beside tuned C++, and beside the processor's limit."""

import ctypes
from collections.abc import Iterator
from functools import partial
from itertools import product
from statistics import geometric_mean

import numpy as np

import kafflow as kf
from benchmarks.harness import DATA, Row, clustered, cpp_peer, pointer, race, timer
from kafflow.native import Array, compiled
from kafflow.native.folds import total
from kafflow.native.vectors import NARROW, fma, lanes, zeros

STEP, RADIUS = 0.1, 0.1
# Multiply-adds for each centre, besides one for each input: the scale, exp2 and the weight.
EXP_WORK = {"float32": 7, "float64": 12}


@compiled
def _multiply_add(seed: Array, rounds: int) -> int:
    """Ten independent chains, which is enough to keep every multiplier busy."""
    k = zeros(seed, NARROW) + seed[0]
    a, b, c, d, e, f, g, h, i, j = k, k + 1, k + 2, k + 3, k + 4, k + 5, k + 6, k + 7, k + 8, k + 9
    for _ in range(rounds):
        a, b, c, d, e = fma(a, k, k), fma(b, k, k), fma(c, k, k), fma(d, k, k), fma(e, k, k)
        f, g, h, i, j = fma(f, k, k), fma(g, k, k), fma(h, k, k), fma(i, k, k), fma(j, k, k)
    seed[1] = total(a + b + c + d + e + f + g + h + i + j)
    return 10 * rounds * lanes(k)


def _seconds_per_multiply_add(dtype: str) -> float:
    work = partial(_multiply_add, np.full(2, 0.5, dtype), 10**6)
    return race(timer(work, work()), rounds=5)[0]


def _qklms(inputs: int, centers: int, dtype: str, **settings: str) -> kf.Filter:
    kernel = kf.Gaussian(width=inputs**0.5)
    return kf.QKLMS(
        kernel=kernel, step_size=STEP, quantization=RADIUS, budget=centers, dtype=dtype, **settings
    )


def rows(quick: bool) -> Iterator[Row]:
    """Every size, their geometric mean, and the cost of evicting."""
    source = DATA.parent / "sketches" / "baseline_qklms.cpp"
    flags = "-mprefer-vector-width=512 -ffast-math"
    library = cpp_peer(source, f"g++, and that file at {source}", flags)

    def compare(model: kf.Filter, x: Array, y: Array) -> tuple[list[float], Array]:
        theirs = np.empty_like(y)
        numbers = map(ctypes.c_double, (model.kernel.width, STEP, RADIUS))
        arguments = (*map(pointer, (x, y, theirs)), *x.shape, model.budget, *numbers)
        baseline = partial(getattr(library, f"qklms_{x.dtype}"), *arguments)
        ours = timer(lambda: (model.reset(), model.run(x, y)), len(y))
        return race(ours, timer(baseline, len(y)), rounds=3 if quick else 5), theirs

    widths = (7, 32) if quick else (7, 8, 16, 32)
    sizes = (64, 257, 1024) if quick else (64, 100, 256, 257, 777, 1024)
    measured, limits = [], []
    for dtype, inputs, centers in product(EXP_WORK, widths, sizes):
        x, y = clustered(centers, inputs, 20_000 + 20_000_000 // centers, dtype)
        times, theirs = compare(_qklms(inputs, centers, dtype), x, y)
        np.testing.assert_allclose(_qklms(inputs, centers, dtype).run(x, y), theirs, atol=2e-3)
        measured.append(times)
        limits.append(centers * (inputs + EXP_WORK[dtype]) * _seconds_per_multiply_add(dtype))
        yield Row(f"QKLMS, {dtype}, {inputs} inputs, {centers} centres", *times, "C++", must=2)
    ours, theirs = map(geometric_mean, zip(*measured, strict=True))
    yield Row("QKLMS, geometric mean", ours, theirs, "C++", must=2.5, aim=3.5)
    yield Row("QKLMS, geometric mean", ours, geometric_mean(limits), "the FMA limit", aim=0.7)

    for dtype, eviction in product(EXP_WORK, ("oldest", "least_useful")):
        x = np.random.default_rng(0).normal(size=(50_000, 8)).astype(dtype)
        times, _ = compare(_qklms(8, 256, dtype, eviction=eviction), x, np.sin(x[:, 0]))
        work = f"QKLMS, {dtype}, 8 x 256, all new, {eviction}"
        yield Row(work, *times, "C++, which never evicts")
