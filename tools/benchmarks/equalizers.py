"""The equalizer block, beside GNU Radio's linear LMS equalizer, on QPSK at one sample a symbol."""

import os
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import kafflow as kf
from benchmarks.harness import Row, gnu_radio_seconds, race
from benchmarks.links import square_qam

SYMBOLS, TRAINING = 4_000_000, 2000
KERNEL = {"linear_window": (60, 20), "kernel_window": (4, 4), "feedback": 3, "budget": 128}

GNU_RADIO = """
import os, sys, time
from gnuradio import blocks, digital, gr
top = gr.top_block()
lms = digital.adaptive_algorithm_lms(digital.constellation_qpsk().base(), 1e-4).base()
equalizer = digital.linear_equalizer(int(sys.argv[2]), 1, lms, True)
top.connect(blocks.file_source(8, sys.argv[1]), equalizer, blocks.file_sink(8, os.devnull))
start = time.process_time()
top.run()
print(time.process_time() - start)
"""


def _ours(folder: Path, **settings: object) -> float:
    """A whole run from a file to the null device, as the peer's is, with its training."""
    graph = kf.Graph(
        {
            "capture": kf.blocks.IQSource(folder / "capture.cf32"),
            "equalizer": kf.blocks.Equalizer(
                "capture", training=folder / "training.npy", **settings
            ),
            "sink": kf.blocks.ArraySink("equalizer", path=os.devnull),
        }
    )
    graph.compile()
    start = time.process_time()
    summary = graph.run()
    seconds = time.process_time() - start
    if summary.notes or summary.figures["equalizer"].get("centers", 128) != 128:
        raise RuntimeError(f"the equalizer did not do the work that is timed: {summary}")
    return seconds / SYMBOLS


def rows(quick: bool) -> Iterator[Row]:
    """Every equalizer but the frozen one adapts at each symbol."""
    rng, rounds = np.random.default_rng(0), 2 if quick else 5
    symbols = rng.choice(square_qam(4), SYMBOLS)
    heard = np.convolve(symbols, [1, 0.3j, -0.1])[:SYMBOLS]
    heard += 0.05 * rng.normal(size=2 * SYMBOLS).view(complex)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        heard.astype(np.complex64).tofile(folder / "capture.cf32")
        np.save(folder / "training.npy", symbols[:TRAINING])

        def theirs(taps: int) -> float:
            return gnu_radio_seconds(GNU_RADIO, folder / "capture.cf32", taps) / SYMBOLS

        for taps in (8, 64) if quick else (8, 16, 32, 64):
            window = (taps // 2, taps // 2 - 1)
            ours = partial(_ours, folder, method="linear", linear_window=window, feedback=0)
            times = race(ours, partial(theirs, taps), rounds=rounds)
            yield Row(f"complex LMS equalizer, {taps} taps", *times, "GNU Radio", 5, 15)
        frozen, adapting, peer = race(
            partial(_ours, folder, **KERNEL, after_training="frozen"),
            partial(_ours, folder, **KERNEL),
            partial(theirs, 64),
            rounds=rounds,
        )
    work, against = "kernel equalizer, 81 taps, 128 centres", "GNU Radio, 64 taps"
    yield Row(f"{work}, frozen", frozen, peer, against, 2, 5)
    yield Row(f"{work}, adapting", adapting, peer, against, 0.5, 2)
