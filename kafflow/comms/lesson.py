"""The training symbols beside their samples, as the tables that an equalizer's parts see."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kafflow.comms.clusters import warped_points
from kafflow.comms.equalizer import Reach, Sight
from kafflow.comms.taps import real_columns
from kafflow.native import Array


def windows(values: Array, reach: Reach, stride: int, count: int) -> Array:
    """A row of neighbours, oldest first, for every `stride`-th value. Outside there are zeros."""
    padded = np.pad(values, (reach.before, reach.after + max(count * stride - len(values), 0)))
    return sliding_window_view(padded, reach.length)[::stride][:count]


def distinct_symbols(symbols: Array) -> int:
    """The length of a sequence, or its period if it repeats."""
    count = len(symbols)
    spectrum = np.fft.fft(symbols - symbols.mean(), 2 * count)
    likeness = np.fft.ifft(np.abs(spectrum) ** 2).real[: count // 2] / (
        count - np.arange(count // 2)
    )
    repeats = np.flatnonzero(likeness[1:] > 0.9 * likeness[0])
    return int(repeats[0]) + 1 if len(repeats) else count


class Lesson:
    """`samples` has `spacing` for each of the known symbols, which are `points[known]`.

    Those that are `left_out` have no row in any table, but are still the others' past.
    """

    def __init__(
        self,
        samples: Array,
        spacing: int,
        points: Array,
        known: Array,
        left_out: Array | None = None,
    ) -> None:
        self.samples, self.spacing, self._known, self._left_out = samples, spacing, known, left_out
        self.rows = np.arange(len(known)) if left_out is None else np.flatnonzero(~left_out)
        self.points, self.indices = points, known[self.rows]
        self.symbols = points[self.indices]
        self.targets = real_columns(self.symbols)
        self.sample_parts, self.symbol_parts = 1 + np.iscomplexobj(samples), self.targets.shape[1]
        # Weights that outnumber the different patterns would learn the sequence, not the channel.
        self.most_weights = min(distinct_symbols(points[known]), len(self)) // 4

    def __len__(self) -> int:
        return len(self.symbols)

    def window(self, reach: Reach) -> Array:
        """The samples around each symbol."""
        return real_columns(windows(self.samples, reach, self.spacing, len(self._known))[self.rows])

    def decisions(self, count: int) -> Array:
        """The symbols before each."""
        past = windows(self.points[self._known], Reach(count, 0), 1, len(self._known))
        return real_columns(past[self.rows])[:, : count * self.symbol_parts]

    def phases(self, period: int) -> Array:
        """For each symbol, a 1 in the column of its place in a period."""
        return np.eye(period)[self.rows % period]

    def seen(self, sight: Sight, previews: Array) -> Array:
        """The inputs of a nonlinear part. `previews` has a row for each symbol."""
        columns = [self.window(sight.samples)] if sight.samples else []
        columns.append(self.decisions(sight.decisions))
        for age in reversed(range(sight.previews)):
            columns.append(np.pad(previews, ((age, 0), (0, 0)))[: len(self)])
        return np.hstack(columns)

    def as_numbers(self, columns: Array) -> Array:
        """Estimates with a column for each part, as real or complex numbers."""
        return np.ascontiguousarray(columns).view(self.symbols.dtype)[:, 0]

    def warped(self, estimates: Array) -> Lesson:
        """The lesson whose points lie where the estimates gather."""
        points = warped_points(self.points, self.indices, estimates)
        return Lesson(self.samples, self.spacing, points, self._known, self._left_out)

    def without(self, left_out: Array) -> Lesson:
        """The lesson with some of the known symbols left out."""
        return Lesson(self.samples, self.spacing, self.points, self._known, left_out)
