"""Each block by itself: in a run between files, and on a caller's small buffers."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import kafflow as kf
from benchmarks import material, messages
from benchmarks.growth import Growth, Usage, of_call
from benchmarks.harness import Row, timer
from kafflow import catalog
from kafflow.graph.block import Role
from kafflow.native import Array

PIECE, PIECES, USUAL = 64, 300, 20_000
KNOWN = {"training": "training.npy"}
# Each input names a signal of `material`.
PROCESSORS: dict[str, dict[str, Any]] = {
    "aclr": {"input": "driven", "bandwidth": 0.2},
    "add": {"inputs": ["far", "mic"]},
    "biquad": {"input": "far", "kind": "peak", "frequency_hz": 500, "gain_db": 6},
    "bit_errors": {"input": "sent", "reference": "sent.npy", **KNOWN},
    "channel": {"input": "driven", "saturation": 1, "taps": [1, 0.3], "noise_db": -20},
    "delay": {"input": "far", "samples": 100},
    "delay_embedding": {"input": "u", "length": 8},
    "detect": {"input": "y"},
    "diffusion_klms": {"input": "u", "target": "y", "neighbors": ["shared"], "width": 1},
    "distort": {"input": "far"},
    "echo_canceller": {"far": "far", "mic": "mic"},
    "echo_suppressor": {"input": "far", "mic": "mic"},
    "equalizer": {"input": "heard", **KNOWN},
    "fill_gaps": {"input": "y", "neighbors": "u"},
    "fir": {"input": "far", "taps": np.hanning(64).tolist()},
    "forecast": {"input": "y"},
    "gain": {"input": "far", "factor": 0.5},
    "gain_control": {"input": "driven"},
    "identify": {"input": "u", "target": "y", "lags": 4},
    "kaf": {"input": "u", "target": "y"},
    "kernel_kalman": {"input": "y", "training": "short.npy"},
    "matched_filter": {"input": "driven", "samples_per_symbol": 2},
    "meter": {"input": "far"},
    "pulse_shaper": {"input": "sent", "samples_per_symbol": 2},
    "python": {"input": "far", "function": np.square},
    "radio_model": {"input": "driven", "target": "amplified"},
    "resample": {"input": "far", "rate": 44100},
    "select": {"input": "far", "channels": [0, 0]},
    "signal_error": {"input": "heard", "reference": "sent"},
    "slicer": {"input": "heard", "modulation": "qam16"},
    "stack": {"inputs": ["far", "mic"]},
    "subtract": {"inputs": ["far", "mic"]},
    "synchronizer": {"input": "driven", "samples_per_symbol": 2, **KNOWN},
}
# What a sink writes, its source then reads.
FILES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "array": ({"input": "far", "path": "file.npy"}, {}),
    "audio_file": ({"input": "far", "path": "file.wav"}, {}),
    "capture": ({"input": "driven", "path": "file.npy"}, {}),
    "csv": ({"columns": {"y": "y"}, "path": "file.csv"}, {"columns": ["y"]}),
    "iq": ({"input": "driven", "path": "file.cf32"}, {}),
    "sigmf": ({"input": "driven", "path": "file.sigmf-data"}, {}),
    "table": ({"columns": {"y": "y"}, "path": "file.csv"}, {"columns": {"values": ["y"]}}),
}
GENERATORS = {
    "echo_scene": lambda count: {"rate": material.RATE, "duration_s": count / material.RATE},
    "signal": lambda count: {"waveform": "noise", "samples": count},
    "symbol_source": lambda count: {"modulation": "qam16", "symbols": count},
}
# The group `networks` times the links. A device's only cost is that of copying its buffer.
ELSEWHERE = {
    *("inlet", "outlet", "zmq_sink", "zmq_source", "surprise_sink", "surprise_source"),
    *("audio_duplex", "audio_input", "audio_output", "virtual_microphone"),
    *("expect", "subgraph"),  # These take no part in a run.
    *messages.BLOCKS,
}


def _graph(name: str, settings: Mapping[str, Any], signals: Mapping[str, Array] | None) -> kf.Graph:
    """The block between files; or if `signals` are given, between inlets and an outlet."""
    kind, blocks = catalog.find("kafflow.blocks", name), {}
    for _, source in kind.settings_in_role(Role.PORT, settings):
        if source == "shared":
            blocks[source] = kf.blocks.Delay("block.share", samples=32)
        elif signals:
            blocks[source] = kf.blocks.Inlet(dtype=signals[source].dtype.name, rate=material.RATE)
        else:
            blocks[source] = kf.blocks.ArraySource(f"{source}.npy", rate=material.RATE)
    blocks["block"] = {"type": name, **settings}
    if not name.endswith("_sink"):
        blocks["out"] = (
            kf.blocks.Outlet("block") if signals else kf.blocks.ArraySink("block", path=os.devnull)
        )
    graph = kf.Graph(blocks)
    graph.compile()
    return graph


def _run(name: str, settings: Mapping[str, Any]) -> Usage:
    return of_call(_graph(name, settings, None).run)


def _process(name: str, signals: Mapping[str, Array]) -> float:
    settings = PROCESSORS[name]
    ports = catalog.find("kafflow.blocks", name).settings_in_role(Role.PORT, settings)
    names, graph = {source for _, source in ports} & set(signals), _graph(name, settings, signals)
    pieces = [
        {source: signals[source][at : at + PIECE] for source in names}
        for at in range(0, 2 * PIECES * PIECE, PIECE)
    ]

    def push(pieces: list[dict[str, Array]]) -> None:
        for piece in pieces:
            graph.process(**piece)

    push(pieces[:PIECES])
    return timer(partial(push, pieces[PIECES:]), PIECES * PIECE)()


def _prepare(count: int) -> dict[str, Array]:
    signals = material.series(count) | material.audio(count) | material.radio(count)
    known = {"training": signals["sent"][: material.TRAINING], "short": signals["y"][:300]}
    for name, samples in (signals | known).items():
        np.save(name, samples)
    return signals


def _runs(count: int) -> Iterator[tuple[str, Usage]]:
    for name, settings in PROCESSORS.items():
        yield name, _run(name, settings)
    for kind, (sink, source) in FILES.items():
        yield f"{kind}_sink", _run(f"{kind}_sink", sink)
        yield f"{kind}_source", _run(f"{kind}_source", {"path": sink["path"], **source})
    for name, sized in GENERATORS.items():
        yield name, _run(name, sized(count))


def rows(quick: bool) -> Iterator[Row]:
    """The time for a row, with that of reading and writing it."""
    usual = USUAL // 4 if quick else USUAL
    with tempfile.TemporaryDirectory() as folder, chdir(Path(folder)):
        _prepare(usual)
        small = dict(_runs(usual))
        if missing := set(catalog.names("kafflow.blocks")) - ELSEWHERE - set(small):
            raise LookupError(f"no benchmark has the blocks {sorted(missing)}")
        signals = _prepare(10 * usual)
        for name, large in _runs(10 * usual):
            each = large.seconds / (10 * usual)
            yield Row(f"{name}, run", each, growth=Growth(small[name], large))
            if name in PROCESSORS:
                yield Row(f"{name}, process, {PIECE} rows", _process(name, signals), each, "run")
