"""The promises that every block keeps, as checks that any package can run on its own.

>>> from kafflow.testing import Case, check_block
>>> check_block(Case({"type": "delay", "input": "a", "samples": 3}))

With pytest, make a test of each of `CHECKS`. A check writes only where the block itself does, and
in a temporary folder.
"""

import tempfile
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from kafflow import catalog
from kafflow.errors import UsageError
from kafflow.graph.block import Block, Role
from kafflow.graph.graph import Graph
from kafflow.native import Array

RATE, LENGTH = 8000, 900

_BUFFERS = (1, 2, 7, 64, LENGTH - 1, 5000)
_STOPS = (0, 1, 333)
_PUSHES = 20


class BrokenPromiseError(AssertionError):
    """A block does not do what graphs rely on."""


def noise() -> Array:
    """The usual rows: two channels for each inlet, and a missing value in each inlet."""
    rows = np.random.default_rng(0).normal(size=(LENGTH, 4)) / 2
    rows[[100, 500], [0, 3]] = np.nan
    return rows


@dataclass(frozen=True)
class Case:
    """A block to check, as the `settings` that a graph file would hold.

    It may read the inlets `a` and `b`, which each give half the columns of `rows` at 8,000 Hz, and
    any blocks that are put `ahead` of it. Of its `outputs`, only the first is compared unless they
    are named. `held_back` is how many rows it may keep until more input comes.
    """

    settings: Mapping[str, Any]
    ahead: Mapping[str, Any] = field(default_factory=dict)
    outputs: Sequence[str] = ()
    held_back: int = 0
    rows: Array = field(default_factory=noise)

    def named(self, role: Role) -> list[Any]:
        """The streams that the block reads, or its files."""
        kind = catalog.require(Block.package, self.settings.get("type"))
        return [value for _, value in kind.settings_in_role(role, self.settings)]

    @property
    def is_sink(self) -> bool:
        """Whether its result is a file."""
        return bool(catalog.require(Block.package, self.settings.get("type")).outputs == ())


class _Trial:
    """One graph around the block, and all that has come out of it."""

    def __init__(self, case: Case, buffer: int | None = None) -> None:
        self._case, self._half = case, case.rows.shape[1] // 2
        inlet = {"type": "inlet", "width": self._half, "dtype": case.rows.dtype.name, "rate": RATE}
        blocks = {"a": inlet, "b": inlet, "block": case.settings, **case.ahead}
        streams = [f"block.{port}" for port in case.outputs] or ["block"]
        self.made: dict[str, bytes] = {}
        for index, stream in enumerate([] if case.is_sink else streams):
            if not case.named(Role.PORT):
                # The inlet sets the pace, so that a source can be stopped anywhere.
                blocks[f"paced {index}"] = {"type": "stack", "inputs": ["a", stream]}
                stream = f"paced {index}"
            blocks[f"out {index}"] = {"type": "outlet", "input": stream}
        self.graph = Graph(blocks, buffer=buffer)
        self.rows_made = 0

    def process(self, rows: Array) -> Any:
        return self.graph.process(a=rows[:, : self._half], b=rows[:, self._half :])

    def push(self, *pieces: Array) -> _Trial:
        for rows in pieces:
            self._keep(self.process(rows))
        return self

    def _keep(self, result: Any) -> None:
        arrays = result if isinstance(result, dict) else {"out": result}
        for name, rows in arrays.items():
            self.made[name] = self.made.get(name, b"") + rows.tobytes()
        self.rows_made += max(map(len, arrays.values()), default=0)

    def outcome(self) -> dict[str, Any]:
        """End the inputs. Returns every bit that came out, and the block's figures."""
        self._keep(self.graph.finish())
        files = self._case.named(Role.WRITES) if self._case.is_sink else []
        bits = [*self.made.values(), *(Path(file).read_bytes() for file in files)]
        _require(bool(bits) and all(bits), "it made nothing, so there is nothing to check")
        figures = self.graph.summary().figures.get("block", {})
        # As text, so that NaN equals NaN.
        texts = {name: str(value) for name, value in figures.items() if name != "rows"}
        return {"output": bits, **{f"figure {name}": text for name, text in texts.items()}}


def _require(kept: bool, message: str) -> None:
    if not kept:
        raise BrokenPromiseError(message)


def _plain(case: Case) -> dict[str, Any]:
    return _Trial(case).push(case.rows).outcome()


def _compare(trial: _Trial, expected: Mapping[str, Any], when: str) -> None:
    found = trial.outcome()
    for name in {**expected, **found}:
        _require(found.get(name) == expected.get(name), f"its {name} differs {when}")


def check_buffers(case: Case) -> None:
    """The output does not depend on the buffer size, or on how the input is cut, bit for bit."""
    expected, random = _plain(case), np.random.default_rng(0)
    for buffer in _BUFFERS:
        cuts = sorted(random.integers(0, len(case.rows) + 1, random.integers(5)).tolist())
        trial = _Trial(case, buffer).push(*np.split(case.rows, cuts))
        _compare(trial, expected, f"with a buffer of {buffer} and the input cut at {cuts}")


def check_causality(case: Case) -> None:
    """What is out after half the input has gone in is final, and nearly all that is due."""
    if case.is_sink:
        return
    early, whole = _Trial(case).push(case.rows[: len(case.rows) // 2]), _Trial(case).push(case.rows)
    whole.outcome()
    final = all(whole.made[name].startswith(bits) for name, bits in early.made.items())
    _require(final, "its output depends on input that has not yet come")
    held = whole.rows_made // 2 - early.rows_made
    _require(held <= case.held_back, f"it holds back {held} rows, and may hold {case.held_back}")


def check_saving(case: Case) -> None:
    """Saving, and restoring in a new graph, equals never stopping."""
    expected = _plain(case)
    for stop in _STOPS:
        first, second = _Trial(case, 50).push(case.rows[:stop]), _Trial(case, 13)
        second.made = dict(first.made)
        with tempfile.TemporaryDirectory() as folder:
            first.graph.save(Path(folder, "state"))
            first.push(-case.rows[stop:]).outcome()
            second.graph.restore(Path(folder, "state"))
        when = f"when it is restored at row {stop}; is all that carries over marked Remembered?"
        _compare(second.push(case.rows[stop:]), expected, when)


def check_reset(case: Case) -> None:
    """After a reset it is as new."""
    expected, trial = _plain(case), _Trial(case)
    trial.process(-case.rows[: len(case.rows) // 2])
    trial.graph.reset()
    _compare(trial.push(case.rows), expected, "after a reset")


def check_memory(case: Case) -> None:
    """Its memory does not grow. Compiled code cannot allocate, so Python's accounts see it all."""
    trial, held = _Trial(case), []
    trial.process(case.rows)
    tracemalloc.start()
    try:
        for _ in range(3):
            for _ in range(_PUSHES):
                trial.process(case.rows)
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    growth = (held[2] - held[1]) / (_PUSHES * len(case.rows))
    _require(growth < 1, f"its memory grows by {growth:.1f} bytes a row")


def check_recording(case: Case) -> None:
    """Its pictures can be recorded, and that changes no result."""
    expected, trial = _plain(case), _Trial(case)
    recorder = trial.graph.record()
    _compare(trial.push(case.rows), expected, "while it is recorded")
    recorder.snapshot()


def check_settings(case: Case) -> None:
    """A setting that it does not have is refused."""
    try:
        Graph({"block": {**case.settings, "no_such_setting": 1}})
    except UsageError as error:
        if "no_such_setting is not a setting" in str(error):
            return
    raise BrokenPromiseError("it takes a setting that it does not have")


CHECKS: tuple[Callable[[Case], None], ...] = (
    check_buffers,
    check_causality,
    check_saving,
    check_reset,
    check_memory,
    check_recording,
    check_settings,
)


def check_block(case: Case) -> None:
    """Run every check, and raise `BrokenPromiseError` at the first that fails."""
    for check in CHECKS:
        check(case)
