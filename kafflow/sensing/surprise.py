"""Transmit on surprise: two ends run one predictor, and only what it misses is sent."""

import math
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from kafflow.filters.auto import Auto
from kafflow.filters.parts.model import Model
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry

ROWS = 128
"""The most rows handled at a time. For so long a new coder only holds, which no rounding upsets."""

# The bits of a mark. With a sample that is sent, the node says how to predict those that follow.
SENT, TRUSTED, HOLDING_WOULD_SEND = 1, 2, 4

_LAGS = 8
_STEPS_IN_TOLERANCE = 16
_LARGEST = 1e100
# The model may cost this share of the samples more than holding, to find out whether it is better.
_ALLOWANCE = 0.002
_MOST_CREDIT = 64
# It may borrow a few more, if of late it would have hit clearly more samples than holding.
_LOAN, _CLEAR_LEAD, _MEMORY = 8, 6, 0.98


class SurpriseCoder(Struct):
    """Either end's predictor. It sees only the values that both ends have.

    The node uses the model only while that has sent no more than holding the last value would
    have. Steps are rounded to a coarse grid, so that two processors seldom disagree on one; but
    they can, so the hub's values must be checked against the node's before they are used.

    >>> coder = SurpriseCoder(tolerance=0.5)
    >>> coder.values[:4] = 20.0, 20.25, 21.0, 20.75
    >>> _ = coder.encode(4)
    >>> coder.values[:4], coder.marks[:4] & SENT
    (array([20., 20., 21., 21.]), array([1, 0, 1, 0], dtype=uint8))
    """

    model: Model
    tolerance: float
    grid: float
    values: Array
    marks: Array
    step: Array
    actual_step: Array
    history: Remembered[Array]
    age: Remembered[int]
    trusted: Remembered[bool]
    held: Remembered[float]
    credit: Remembered[float]
    lead: Remembered[float]

    def __init__(self, tolerance: float) -> None:
        self.model, self.tolerance = Auto(light=True).build(_LAGS, 1, float), tolerance
        # A power of two, so that whole steps of it are exact.
        self.grid = math.ldexp(0.5, math.frexp(tolerance / _STEPS_IN_TOLERANCE)[1])
        self.values, self.marks = aligned_zeros(ROWS), aligned_zeros(ROWS, np.uint8)
        self.step, self.actual_step = aligned_zeros((2, 1))
        self.history, self.held = np.full(_LAGS, math.nan), math.nan

    @cached_property
    def encode(self) -> Callable[[int], object]:
        """Replaces so many `values` with what the hub will have, and fills in their `marks`."""
        return Entry(self._encode).runner()

    @cached_property
    def decode(self) -> Callable[[int], object]:
        """Of so many `values`, fills in those whose `marks` say that they were not sent."""
        return Entry(self._decode).runner()

    def snapshot(self) -> dict[str, Array]:
        """The fields of format version 1, which links store by position, without names.

        The fields added since then have no effect on a light `Auto` that is not `steady`.
        """
        return {
            path: np.array(getattr(struct, name))
            for path, struct, name in self._remembered()
            if not struct._fields[name].is_added
        }

    def reset(self) -> None:
        """Forget everything."""
        if self.age:
            self.restore(_as_new())

    @compiled
    def _encode(self, count: int) -> None:
        for t in range(count):
            sample, last, modelled = self.values[t], self.history[0], self._predict()
            prediction, mark = modelled if self.trusted else last, 0
            self.credit = min(self.credit + _ALLOWANCE, _MOST_CREDIT)
            self.lead *= _MEMORY
            self.lead += int(self._misses(last, sample)) - int(self._misses(modelled, sample))
            if self._misses(self.held, sample):
                self.held = sample if math.isfinite(sample) else self.held
                self.credit += 1
                mark = HOLDING_WOULD_SEND
            if self._misses(prediction, sample):
                self.credit -= 1
                loan = _LOAN if self.lead > _CLEAR_LEAD else 0
                self.trusted = self.age >= ROWS and self.credit + loan >= 1 and self.tolerance > 0
                mark |= SENT | TRUSTED * self.trusted
            else:
                self.values[t] = prediction
            self.marks[t] = mark
            self._learn(self.values[t])

    @compiled
    def _decode(self, count: int) -> None:
        for t in range(count):
            modelled = self._predict()
            if self.marks[t] & SENT:
                self.trusted = self.marks[t] & TRUSTED != 0
            else:
                self.values[t] = modelled if self.trusted else self.history[0]
            self._learn(self.values[t])

    @inlined
    def _misses(self, prediction: float, sample: float) -> bool:
        return not abs(sample - prediction) <= self.tolerance

    @inlined
    def _is_tame(self) -> bool:
        tame = True
        for value in self.history:
            tame &= abs(value) < _LARGEST
        return tame

    @compiled
    def _predict(self) -> float:
        last: float = self.history[0]
        if not self._is_tame():
            return last
        self.model.predict(self.history, self.step)
        return float(last + np.rint(self.step[0] / self.grid) * self.grid)

    @compiled
    def _learn(self, value: float) -> None:
        history = self.history
        self.age += 1
        if not math.isfinite(value):
            return
        if self._is_tame() and abs(value) < _LARGEST:
            self.actual_step[0] = value - history[0]
            self.model.learn(history, self.actual_step, self.step)
        for lag in range(len(history) - 1, 0, -1):
            history[lag] = history[lag - 1]
        history[0] = value


@cache
def _as_new() -> dict[str, Array]:
    return SurpriseCoder(0).snapshot()
