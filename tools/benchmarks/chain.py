"""The cost of the graph itself: four gain blocks on 64-sample buffers, beside GNU Radio."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kafflow as kf
from benchmarks.harness import Row, gnu_radio_seconds, race, timer

BUFFER, BUFFERS = 64, 400_000

# It prints its CPU time, over all its threads.
GNU_RADIO = f"""
import os, sys, time
from gnuradio import blocks, gr
top = gr.top_block()
gains = [blocks.multiply_const_ff(1.01) for _ in range(4)]
top.connect(blocks.file_source(4, sys.argv[1]), *gains, blocks.file_sink(4, os.devnull))
start = time.process_time()
top.run({BUFFER})
print(time.process_time() - start)
"""


def _chain(source: object, sink: object) -> kf.Graph:
    gains = {f"gain{i + 1}": kf.blocks.Gain(input=f"gain{i}", factor=1.01) for i in range(4)}
    return kf.Graph({"gain0": source, **gains, "sink": sink}, buffer=BUFFER)


def rows(quick: bool) -> Iterator[Row]:
    """From a file to the null device, as the peer does, and from a Python caller."""
    samples = np.ones((BUFFERS, BUFFER), np.float32)
    called = _chain(kf.blocks.Inlet(dtype="float32"), kf.blocks.Outlet(input="gain4"))
    pieces = list(samples[:10_000])
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "in.npy"), samples.ravel())
        source, sink = kf.blocks.ArraySource(path), kf.blocks.ArraySink("gain4", path=os.devnull)
        from_file, from_python, theirs = race(
            timer(_chain(source, sink).run, BUFFERS),
            timer(lambda: list(map(called.process, pieces)), len(pieces)),
            lambda: gnu_radio_seconds(GNU_RADIO, path) / BUFFERS,
            rounds=3 if quick else 7,
        )
    yield Row("four gains, a 64-sample buffer, run", from_file, theirs, "GNU Radio", 10, 50)
    yield Row("four gains, a 64-sample buffer, process", from_python, theirs, "GNU Radio")
