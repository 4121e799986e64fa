"""What it costs that a graph can be steered, while nobody steers it."""

import os
import tempfile
from collections.abc import Iterator
from unittest.mock import patch

import numpy as np

import kafflow as kf
from benchmarks.harness import Row, race, timer

_ALONE = "the same with no socket"


def rows(quick: bool) -> Iterator[Row]:
    """The socket's opening and closing, a run from end to end, and a call of `process`."""
    rounds, samples, calls = (3, 10**7, 10**4) if quick else (9, 10**8, 10**5)
    source = kf.blocks.Signal("constant", samples=samples)
    whole = kf.Graph({"x": source, "level": kf.blocks.Meter("x")})
    called = kf.Graph({"x": kf.blocks.Inlet(), "y": kf.blocks.Outlet("x")})
    buffer = np.ones(256)

    def open_and_close() -> None:
        with whole.listen():
            pass

    def run_listening() -> None:
        with whole.listen():
            whole.run()

    def call() -> None:
        for _ in range(calls):
            called.process(buffer)

    def call_listening() -> None:
        with called.listen():
            call()

    with tempfile.TemporaryDirectory() as own, patch.dict(os.environ, KAFFLOW_RUNTIME_DIR=own):
        yield Row("opening and closing the control socket", *race(timer(open_and_close), rounds=9))
        times = race(timer(run_listening, samples), timer(whole.run, samples), rounds=rounds)
        yield Row("a sample of a graph that listens", *times, _ALONE, must=0.97)
        times = race(timer(call_listening, calls), timer(call, calls), rounds=rounds)
        yield Row("a call of process within listen", *times, _ALONE)
