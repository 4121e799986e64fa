"""What a monitor costs the graph's process, while it watches and after it has been killed."""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np

import kafflow as kf
from benchmarks.harness import Row
from kafflow.echo.simulation import simulate
from kafflow.graph.control.feed import LEASE_SECONDS

RATE, BUFFER = 48_000, 256
_TURN_SECONDS = 0.1
# All that `kafflow monitor` asks of a graph while its page is open.
WATCHER = """
import sys, time
from kafflow.graph.recording.recorder import compile_recorder
from kafflow.view.monitor.attachment import Attachment
compile_recorder()
attachment = Attachment(sys.argv[1])
attachment.read()
print(flush=True)
while True:
    time.sleep(attachment.read().pause)
"""

Work = Callable[[float], int]


def _flat_out(filter: dict[str, Any]) -> tuple[kf.Graph, Work]:
    blocks = {
        "x": {"type": "signal", "waveform": "noise", "samples": 1 << 50},
        "taps": {"type": "delay_embedding", "input": "x", "length": 4},
        "y": {"type": "distort", "input": "x"},
        "model": {"type": "kaf", "input": "taps", "target": "y", "filter": filter},
        "level": {"type": "meter", "input": "model.error"},
    }
    graph = kf.Graph(blocks)

    def work(seconds: float) -> int:
        before, end = graph.summary().samples, time.monotonic() + seconds
        return graph.run(lambda *_: time.monotonic() > end and graph.stop()).samples - before

    return graph, work


def _echo_in_real_time() -> tuple[kf.Graph, Work]:
    inlet = {"type": "inlet", "rate": RATE, "dtype": "float32"}
    canceller = {"type": "echo_canceller", "far": "far", "mic": "mic"}
    outlet = {"type": "outlet", "input": "canceller"}
    graph = kf.Graph({"far": inlet, "mic": inlet, "canceller": canceller, "out": outlet})
    scene = simulate(RATE, 4, delay_s=0.1, loudspeakers=1, distortion=True, seed=0)
    far, mic = (each.astype(np.float32).reshape(-1, BUFFER) for each in (scene.far, scene.mic))
    pairs = itertools.cycle(zip(far, mic, strict=True))

    def work(seconds: float) -> int:
        buffers, start = round(seconds * RATE / BUFFER), time.monotonic()
        for index, (played, heard) in enumerate(itertools.islice(pairs, buffers)):
            time.sleep(max(start + index * BUFFER / RATE - time.monotonic(), 0))
            graph.process(far=played, mic=heard)
        return buffers * BUFFER

    return graph, work


@contextmanager
def _watching(name: str) -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", WATCHER, name], stdout=subprocess.PIPE) as watcher:
        try:
            if not (watcher.stdout and watcher.stdout.readline()):
                raise RuntimeError("the monitor did not attach")
            yield
        finally:
            watcher.kill()


def _costs(called: Work, alone: Work, seconds: float) -> tuple[float, float]:
    """Each graph's CPU time for a sample. They take short turns, so that noise strikes both alike.

    The other threads work for the first graph all the while, as if every turn were its own.
    """
    spent, samples = np.zeros(2), np.zeros(2)
    start = time.process_time() - time.thread_time()
    for side in [0, 1, 1, 0] * round(seconds / _TURN_SECONDS / 4):
        before = time.thread_time()
        samples[side] += (called, alone)[side](_TURN_SECONDS)
        spent[side] += time.thread_time() - before
    others = time.process_time() - time.thread_time() - start
    return spent[0] / samples[0] + others / samples.sum(), spent[1] / samples[1]


def rows(quick: bool) -> Iterator[Row]:
    """CPU time for each sample, on all threads, against a graph that nobody has called."""
    kernel = {"kernel": {"type": "gaussian", "width": 2.0}, "budget": 100}
    cases = {
        "echo at 48 kHz in real time": _echo_in_real_time,
        "QKLMS flat out": partial(_flat_out, {"type": "qklms", **kernel}),
        "NLMS flat out": partial(_flat_out, {"type": "nlms"}),
    }
    seconds = 8 if quick else 32
    for title, build in cases.items():
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            stack.enter_context(patch.dict(os.environ, KAFFLOW_RUNTIME_DIR=folder))
            (graph, called), (twin, alone) = build(), build()
            stack.enter_context(graph.listen("called"))
            stack.enter_context(twin.listen("alone"))
            # Twins can differ by a few per cent from the start, with where their state lies.
            _costs(called, alone, 3)
            bias = np.array([1, np.divide(*_costs(called, alone, seconds))])
            with _watching("called"):
                _costs(called, alone, 3)
                watched = bias * _costs(called, alone, seconds)
            time.sleep(LEASE_SECONDS)
            left = bias * _costs(called, alone, seconds)
        yield Row(f"{title}, watched", *watched, "unwatched", must=1 / 1.03)
        yield Row(f"{title}, monitor killed", *left, "unwatched", must=1 / 1.01)
