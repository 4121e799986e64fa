"""Runs `kafflow run` between named pipes, so that no sample is stored."""

import json
import os
import queue
import struct
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import psutil

Arrays = Mapping[str, np.ndarray]

# Shares of a cycle. The error is measured in CALM.
SILENCE, CLIPPING, GAP, LOUD, QUIET, CALM = (
    (0.05, 0.15),
    (0.2, 0.25),
    (0.3, 0.31),
    (0.35, 0.4),
    (0.4, 0.45),
    (0.8, 0.99),
)
_AU = struct.Struct(">4s5I")
_AU_FLOAT, _AU_UNKNOWN_LENGTH = 6, 0xFFFFFFFF
_RAW_TYPES = {".au": np.dtype(">f4"), ".cf32": np.dtype("<c8")}
_PATIENCE_S = 1800


class SoakError(Exception):
    """A graph has failed, or its output is wrong."""


class Reading(NamedTuple):
    """What one cycle showed."""

    error_db: float
    memory_mib: float


def decibels(values: np.ndarray) -> float:
    """The mean power."""
    return float(10 * np.log10(np.mean(np.abs(values) ** 2) + 1e-30))


class Scene:
    """A graph's inputs for each cycle of `rows` samples, and how its outputs are scored.

    Inputs and outputs go by the names of their pipes: .au, .cf32 or .csv. A table is a structured
    array. The late error must be under `ceiling_db`, which a graph that did nothing would miss.
    """

    graph: str
    options: str
    outputs: Sequence[str] = ("out.csv",)
    rate: int
    rows: int
    cycles_a_day: int
    unit: str
    measure = "error"
    ceiling_db: float
    most_loss_db = 1.0

    def inputs(self, cycle: int) -> Arrays:
        """The same cycle always has the same samples."""
        return {}

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """How well the graph did in the calm stretch."""
        raise NotImplementedError

    def rows_of(self, output: str) -> int:
        """How many rows a cycle gives."""
        return self.rows

    def commands(self, cycles: int) -> list[str]:
        """What follows `kafflow run`, for each process."""
        return [f"{self.graph} {self.options}"]

    def environment(self) -> AbstractContextManager[Mapping[str, str] | None]:
        """Whatever else must run meanwhile, and the variables that lead to it."""
        return nullcontext()

    def check(self, summary: dict[str, Any]) -> None:
        """Raise a SoakError if a process's summary shows a fault."""

    def span(self, shares: tuple[float, float]) -> slice:
        """A part of a cycle."""
        return slice(*(round(share * self.rows) for share in shares))

    def levels(self, change: float) -> np.ndarray:
        """The gain of each sample: 0 in the silence, and later up and down by a factor."""
        gains = np.ones(self.rows)
        for shares, gain in (SILENCE, 0), (LOUD, change), (QUIET, 1 / change):
            gains[self.span(shares)] = gain
        return gains

    def clipped(self, samples: np.ndarray, limit: float) -> np.ndarray:
        """A copy of real or complex samples, with a stretch that a converter has clipped."""
        result = samples.copy()
        parts = result[self.span(CLIPPING)].view(result.real.dtype)
        np.clip(parts, -limit, limit, out=parts)
        return result

    def with_gap(self, samples: np.ndarray) -> np.ndarray:
        """A copy with a stretch that is missing."""
        result = samples.copy()
        result[self.span(GAP)] = np.nan
        return result


def _write(path: Path, rate: int, cycles: Iterator[np.ndarray]) -> None:
    with suppress(BrokenPipeError), path.open("wb") as pipe:
        if path.suffix == ".au":
            pipe.write(_AU.pack(b".snd", _AU.size, _AU_UNKNOWN_LENGTH, _AU_FLOAT, rate, 1))
        for cycle, rows in enumerate(cycles):
            if path.suffix in _RAW_TYPES:
                pipe.write(rows.astype(_RAW_TYPES[path.suffix]).data)
            else:
                header = "" if cycle else ",".join(rows.dtype.names)
                np.savetxt(pipe, rows, "%s", ",", header=header, comments="")


def _cycles_in(pipe: BinaryIO, suffix: str, rows: int) -> Iterator[np.ndarray]:
    if suffix in _RAW_TYPES:
        pipe.read(_AU.size if suffix == ".au" else 0)
        while data := pipe.read(rows * _RAW_TYPES[suffix].itemsize):
            yield np.frombuffer(data, _RAW_TYPES[suffix])
    else:
        names = pipe.readline().decode().strip()
        while lines := list(islice(pipe, rows)):
            yield np.genfromtxt(lines, delimiter=",", names=names)


def _read(path: Path, rows: int, into: queue.Queue[np.ndarray]) -> None:
    with path.open("rb") as pipe:
        for cycle in _cycles_in(pipe, path.suffix, rows):
            into.put(cycle)


def _attach(name: str, serve: Callable[..., None], *arguments: object) -> None:
    os.mkfifo(name)
    threading.Thread(target=serve, args=(Path(name), *arguments), daemon=True).start()


class _Run:
    def __init__(self, command: str, environment: Mapping[str, str] | None, number: int) -> None:
        self._summary, self._log = Path(f"{number}.json"), Path(f"{number}.log")
        arguments = [sys.executable, "-m", "kafflow", "run", *command.split(), "--json"]
        with self._summary.open("w") as summary, self._log.open("w") as log:
            self.process = psutil.Popen(arguments, stdout=summary, stderr=log, env=environment)
        self._memory = 0

    def memory_mib(self) -> float:
        """What it holds, or held when it was last seen running."""
        with suppress(psutil.Error):
            self._memory = max(self.process.memory_info().rss, self._memory)
        return self._memory / 2**20

    def check(self) -> None:
        if self.process.poll():
            raise SoakError(f"status {self.process.returncode}: {self._log.read_text()[-500:]}")

    def summary(self) -> dict[str, Any]:
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            self.process.wait(_PATIENCE_S)
        self.check()
        if not self._summary.stat().st_size:
            raise SoakError("it does not end")
        return json.loads(self._summary.read_text())

    def end(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()


def _next(cycles: queue.Queue[np.ndarray], runs: Sequence[_Run]) -> np.ndarray:
    for _ in range(_PATIENCE_S):
        have_ended = all(run.process.poll() is not None for run in runs)
        with suppress(queue.Empty):
            return cycles.get(timeout=10 if have_ended else 1)
        for run in runs:
            run.check()
        if have_ended:
            break
    raise SoakError("its output stops short")


def soak(scene: Scene, cycles: int) -> Iterator[Reading]:
    """A reading for each cycle. The pipes are made in the working directory."""
    inputs = lru_cache(4)(scene.inputs)
    for name in inputs(0):
        each_cycle = map(partial(lambda name, cycle: inputs(cycle)[name], name), range(cycles))
        _attach(name, _write, scene.rate, each_cycle)
    outputs = {name: queue.Queue[np.ndarray](1) for name in scene.outputs}
    for name, into in outputs.items():
        _attach(name, _read, scene.rows_of(name), into)
    with ExitStack() as stack:
        environment, runs = stack.enter_context(scene.environment()), []
        for number, command in enumerate(scene.commands(cycles)):
            runs.append(_Run(command, environment, number))
            stack.callback(runs[-1].end)
        for cycle in range(cycles):
            made = {name: _next(into, runs) for name, into in outputs.items()}
            if any(len(rows) < CALM[1] * scene.rows_of(name) for name, rows in made.items()):
                raise SoakError(f"its output stops short in cycle {cycle}")
            memory = sum(run.memory_mib() for run in runs)
            yield Reading(scene.error_db(cycle, inputs(cycle), made), memory)
        for run in runs:
            scene.check(run.summary())
