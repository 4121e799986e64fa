"""A filter at work in Python: turns the caller's arrays into calls of its runner."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from time import perf_counter
from typing import Any

import numpy as np

from kafflow.filters.parts.model import as_real
from kafflow.filters.parts.runner import Runner
from kafflow.native import Array, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry, attempt, enter, raise_again
from kafflow.native.compiler import pinned
from kafflow.native.copies import Copies
from kafflow.native.rewind import memory_of

_VALUES_AT_A_TIME, _OWN_VALUES = 1 << 17, 1 << 12
# Python handles Ctrl-C only between chunks, so the chunk size follows the measured duration.
_INITIAL_CHUNK_ROWS, _CHUNK_SECONDS = 64, 0.025
# The words of `Session.control`. The fast paths refuse while BUSY or _WINDOWS_MOVED is set.
BUSY, _WINDOWS_MOVED, _FUNCTION, _STATE, _ROOM = range(5)


class Session:
    """One runner, with the widths and the type that its first data fixed.

    `flat` records that the targets came without an axis of their own, so results have none.
    """

    def __init__(
        self, runner: Runner, inputs: int, targets: int, dtype: np.dtype[Any], flat: bool
    ) -> None:
        self.runner, self.inputs, self.targets = runner, inputs, targets
        self.dtype, self.flat = dtype, flat
        self._entry = Entry(runner.step).link()
        self._step = self._entry.runner()
        # A few rows are copied here, which is quicker than pointing the windows at them.
        room = self._room = max(_OWN_VALUES // (inputs + targets), 1)
        self._cells = aligned_zeros(room * (2 * targets + inputs), dtype)
        parts = np.split(self._cells, [room * targets, 2 * room * targets])
        self._own = [part.reshape(room, -1) for part in parts]
        self._target_placement = runner.targets.placement
        self._control = np.array([0, 0, self._entry.function, self._entry.state, room], np.int64)
        self.control = self._control.data
        self._max_chunk_rows = min(
            max(_VALUES_AT_A_TIME // max(inputs, 16), 1), runner.max_step_rows
        )
        self._chunk_rows = min(_INITIAL_CHUNK_ROWS, self._max_chunk_rows)
        self._point_at_own_rows()

    def run(self, inputs: Array, targets: Array | None, variance: bool) -> tuple[Array, Array]:
        """Predictions and variances for each row. With no targets, nothing is learnt."""
        count = len(inputs)
        if count <= self._room and count <= self._chunk_rows and not variance:
            predictions = self.shaped(self._run_own_rows(inputs, targets))
            return predictions, predictions[:0]
        runner = self.runner
        predictions = np.empty((count, self.targets), self.dtype)
        variances = np.empty((count if variance else 0, self.targets), predictions.real.dtype)
        desired = predictions[:0] if targets is None else targets
        initial_row_count = runner.count_training_rows()
        start = 0
        try:
            self.control[_WINDOWS_MOVED] = True
            while start < count:
                chunk = slice(start, start + self._chunk_rows)
                runner.inputs.samples = self._convert(inputs[chunk])
                runner.targets.samples = self._convert(desired[chunk])
                runner.predictions.samples = as_real(predictions[chunk])
                runner.variances.samples = variances[chunk]
                self._run_chunk(len(runner.inputs.samples))
                start = chunk.stop
        except KeyboardInterrupt as interrupt:
            if targets is not None and not runner.frozen:
                row_count = runner.count_training_rows() - initial_row_count
                interrupt.add_note(f"The filter has processed the first {row_count} rows of X.")
            raise
        finally:
            self._point_at_own_rows()
        return self.shaped(predictions), self.shaped(variances)

    def _run_chunk(self, count: int) -> None:
        start_time = perf_counter()
        self._step(count)
        duration = perf_counter() - start_time
        if duration > 4 * _CHUNK_SECONDS:
            self._chunk_rows = max(int(count * _CHUNK_SECONDS / duration), 1)
        elif duration < _CHUNK_SECONDS and count == self._chunk_rows:
            self._chunk_rows = min(2 * count, self._max_chunk_rows)

    def _run_own_rows(self, inputs: Array, targets: Array | None) -> Array:
        if self.control[_WINDOWS_MOVED]:  # Ctrl-C interrupted the clean-up of an earlier call.
            self._point_at_own_rows()
        own_targets, predictions, own_inputs = self._own
        count = len(inputs)
        own_inputs[:count] = inputs
        if targets is None:
            try:
                self._target_placement[1] = 0
                self._step(count)
            finally:
                self._target_placement[1] = self._room
        else:
            own_targets[:count] = targets
            self._step(count)
        return predictions[:count].copy()

    @contextmanager
    def undone(self) -> Iterator[None]:
        """Afterwards, put the model back as it was."""
        keep, put_back = self._copies
        keep.run()
        try:
            yield
        finally:
            put_back.run()

    @cached_property
    def _copies(self) -> tuple[Copies, Copies]:
        pairs = [(live, live.copy()) for live in memory_of(*self.runner.models)]
        return Copies([(kept, live) for live, kept in pairs]), Copies([*pairs])

    def shaped(self, table: Array) -> Array:
        """A table with a column for each target, in the shape that the targets came in."""
        return table[..., 0] if self.flat else table

    def _convert(self, array: Array) -> Array:
        converted = np.ascontiguousarray(array, self.dtype)
        return as_real(converted if converted.flags.aligned else converted.copy())

    def _point_at_own_rows(self) -> None:
        runner, own = self.runner, list(map(as_real, self._own))
        runner.targets.samples, runner.predictions.samples, runner.inputs.samples = own
        runner.variances.samples = own[0][:0]
        self.control[_WINDOWS_MOVED] = False

    @cached_property
    def fast_update(self) -> Callable[[Any, Any], float] | None:
        """A fast `update` for a real array and one number, if this session takes such samples.

        It holds the GIL throughout, so it needs no lock. It raises TypeError, with no effect, for
        any other arguments and while another call is using the session.
        """
        if self.dtype.kind == "c" or not self.flat or not sys._is_gil_enabled():
            return None
        return self._bind_fast_path(_update, (), (math.nan,))

    @cached_property
    def fast_predict(self) -> Callable[[Any], float]:
        """Like `fast_update`, for a sample with no target."""
        return self._bind_fast_path(_predict, (self._target_placement,), ())

    def _bind_fast_path(
        self, function: Callable[..., float], bound: tuple[Any, ...], trailing: tuple[Any, ...]
    ) -> Callable[..., float]:
        bound = (self._control, self._cells[: 2 * self._room + self.inputs], *bound)
        # Read-only and strided is the kind of array that all others convert to.
        rows = (np.broadcast_to(np.zeros(1, dtype), 2) for dtype in (np.float32, np.float64))
        call = partial(pinned(function, *((*bound, row, *trailing) for row in rows)), *bound)
        # The arguments hold only the runner's address, and another thread may reset the filter.
        vars(call)["runner"] = self.runner
        return call


@inlined
def _store_inputs(control: Array, cells: Array, x: Array) -> None:
    offset = 2 * control[_ROOM]
    if control[BUSY] or control[_WINDOWS_MOVED] or len(x) != len(cells) - offset:
        raise TypeError("the session is in use, or x has the wrong length")
    for k in range(len(x)):
        cells[offset + k] = x[k]


@compiled
def _update(control: Array, cells: Array, x: Array, y: float) -> float:
    _store_inputs(control, cells, x)
    cells[0] = y
    enter(control[_FUNCTION], control[_STATE], 1)
    return float(cells[control[_ROOM]])


@compiled
def _predict(control: Array, cells: Array, target_placement: Array, x: Array) -> float:
    _store_inputs(control, cells, x)
    target_placement[1] = 0
    failure = attempt(control[_FUNCTION], control[_STATE], 1)
    target_placement[1] = control[_ROOM]
    if failure:
        raise_again(failure)
    return float(cells[control[_ROOM]])
