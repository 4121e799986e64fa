"""Timing, rows, and the building of peers."""

import ctypes
import importlib
import os
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.growth import Growth

HERE = Path(__file__).resolve().parent
DATA = Path(os.environ.get("KAFFLOW_DATA", HERE.parents[2] / "shared" / "data"))

Timer = Callable[[], float]


class PeerMissingError(Exception):
    """A peer is not installed. The message says how to get it."""


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    scale, unit = next(
        each
        for each in [(1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")]
        if seconds * each[0] >= 1 or each[1] == "ns"
    )
    return f"{seconds * scale:.3g} {unit}"


@dataclass
class Row:
    """One comparison. The ratio is the peer's time over kafflow's, so more is better."""

    work: str
    ours: float
    theirs: float | None = None
    against: str = ""
    must: float | None = None
    aim: float | None = None
    growth: Growth | None = None

    @property
    def missed(self) -> bool:
        """Whether the ratio is below its must, or the cost grows faster than the input."""
        too_slow = self.must is not None and (self.theirs or 0) / self.ours < self.must
        return too_slow or bool(self.growth and self.growth.missed)

    def __str__(self) -> str:
        ratio = f"{self.theirs / self.ours:.2f}x" if self.theirs else ""
        must, aim = (f"{value:.3g}" if value else "" for value in (self.must, self.aim))
        times = f"{_duration(self.ours):>9} {_duration(self.theirs):>9}"
        verdict = "  MISSED" if self.missed else ""
        remarks = "; ".join(str(each) for each in (self.against, self.growth) if each)
        return f"{self.work:<50} {times} {ratio:>7} {must:>5} {aim:>5}  {remarks}{verdict}"


def timer(work: Callable[[], object], count: int = 1) -> Timer:
    """A function that does the work, and returns the CPU seconds for each of its `count` items."""

    def measure() -> float:
        start = time.process_time()
        work()
        return (time.process_time() - start) / count

    return measure


def process_timer(command: Sequence[object], **options: Any) -> Timer:
    """The same for a whole program."""

    def spent() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def measure() -> float:
        start = spent()
        subprocess.run(list(map(str, command)), check=True, capture_output=True, **options)
        return spent() - start

    return measure


def race(*timers: Timer, rounds: int) -> list[float]:
    """Each timer's least time. They take turns, so that noise strikes all alike."""
    return np.min([[measure() for measure in timers] for _ in range(rounds)], axis=0).tolist()


def python_peer(name: str) -> ModuleType:
    """Import a peer from PyPI."""
    try:
        return importlib.import_module(name)
    except ImportError:
        raise PeerMissingError(f'{name} is needed: pip install ".[benchmark]"') from None


def gnu_radio_seconds(script: str, *arguments: object) -> float:
    """The CPU time that a script prints. Debian's GNU Radio belongs to the system's Python."""
    command = ["/usr/bin/python3", "-c", script, *map(str, arguments)]
    try:
        output = subprocess.check_output(command, stderr=subprocess.DEVNULL)
    except OSError, subprocess.CalledProcessError:
        raise PeerMissingError("Debian's gnuradio is needed") from None
    return float(output.split()[-1])


def cpp_peer(source: Path, needs: str, flags: str = "", libraries: str = "") -> ctypes.CDLL:
    """Build and load a peer. It is linked apart, so -ffast-math leaves the FPU's mode alone."""
    march = os.environ.get("NUMBA_CPU_NAME", "native")
    with tempfile.TemporaryDirectory() as folder:
        steps = (
            [
                "g++",
                "-O3",
                f"-march={march}",
                *flags.split(),
                "-fPIC",
                "-c",
                source,
                "-o",
                "peer.o",
            ],
            ["g++", "-shared", "peer.o", "-lm", *libraries.split(), "-o", "peer.so"],
        )
        try:
            for step in steps:
                subprocess.run(step, cwd=folder, check=True, capture_output=True)
        except OSError, subprocess.CalledProcessError:
            raise PeerMissingError(f"{source.name} did not build; it needs {needs}") from None
        return ctypes.CDLL(f"{folder}/peer.so")


def pointer(array: np.ndarray) -> ctypes.c_void_p:
    """An array as a C argument."""
    return ctypes.c_void_p(array.ctypes.data)


def clustered(centers: int, inputs: int, samples: int, dtype: str = "float64") -> tuple[Any, Any]:
    """Inputs that fill a dictionary, and then fall in random order very near its centres.

    Filters differ in what they do when full. On these inputs none has to choose, so all do the
    same arithmetic, and their predictions can be compared.
    """
    rng = np.random.default_rng(centers + inputs)
    points = rng.normal(size=(centers, inputs))
    x = points[np.r_[np.arange(centers), rng.integers(centers, size=samples - centers)]]
    x = x + 1e-4 * rng.normal(size=x.shape)
    return x.astype(dtype), np.sin(x[:, 0]).astype(dtype)
