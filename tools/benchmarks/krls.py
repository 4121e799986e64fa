"""KRLS and KRLS-T beside dlib."""

import ctypes
from collections.abc import Iterator
from functools import partial

import numpy as np

import kafflow as kf
from benchmarks.harness import HERE, Row, clustered, cpp_peer, pointer, race, timer
from kafflow.native import Array

INPUTS, WIDTH, THRESHOLD = 8, 1.5, 1e-4


class _Dlib:
    def __init__(self, library: ctypes.CDLL, budget: int) -> None:
        library.create.restype = ctypes.c_void_p
        arguments = ctypes.c_double(WIDTH), ctypes.c_double(THRESHOLD), ctypes.c_long(budget)
        self._run = partial(library.run, ctypes.c_void_p(library.create(*arguments)))

    def run(self, x: Array, y: Array) -> Array:
        predictions = np.empty_like(y)
        self._run(pointer(x), pointer(y), pointer(predictions), ctypes.c_long(len(y)))
        return predictions


def rows(quick: bool) -> Iterator[Row]:
    """A full dictionary that stays as it is, and one that changes at every sample."""
    flags = "-DNDEBUG -DDLIB_USE_BLAS -DDLIB_USE_LAPACK"
    needs = "g++, libdlib-dev and libopenblas-dev"
    library = cpp_peer(HERE / "dlib_krls.cpp", needs, flags, "-ldlib -lopenblas")
    kernel, rounds = kf.Gaussian(width=WIDTH), 3 if quick else 7
    for centers, must in (64, 4), (256, 8), (1024, 8):
        samples = 40_000_000 // centers**2 + 100
        x, y = clustered(centers, INPUTS, centers + samples)
        sides = kf.KRLS(kernel=kernel, threshold=THRESHOLD, budget=centers), _Dlib(library, centers)
        # dlib adds a constant to its kernel, so the two agree only once the dictionary is full.
        np.testing.assert_allclose(*(side.run(x, y)[centers:] for side in sides), atol=1e-3)
        timers = (timer(partial(side.run, x[centers:], y[centers:]), samples) for side in sides)
        yield Row(f"KRLS, full, {centers} centres", *race(*timers, rounds=rounds), "dlib", must, 15)

    # With fast forgetting and a target of pure noise, the newcomer always wins a place.
    rng, samples = np.random.default_rng(0), 200
    sides = kf.KRLST(kernel=kernel, forgetting=0.9, budget=256), _Dlib(library, 256)

    def fresh(side: kf.Filter | _Dlib, count: int = samples) -> float:
        x, y = rng.normal(size=(count, INPUTS)), rng.choice([-1.0, 1.0], count)
        seconds = timer(partial(side.run, x, y), count)()
        if isinstance(side, kf.Filter):
            np.testing.assert_array_equal(side.centers[-1], x[-1])
        return seconds

    for side in sides:
        fresh(side, 300)
    times = race(*(partial(fresh, side) for side in sides), rounds=rounds)
    yield Row("KRLS-T, replacing at every sample, 256 centres", *times, "dlib", must=30, aim=100)
