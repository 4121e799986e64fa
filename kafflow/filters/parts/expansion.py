"""A weighted sum of kernels that stays within its budget: the state of the KLMS family."""

import math
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.errors import UsageError
from kafflow.filters.parts.dictionary import Dictionary
from kafflow.filters.parts.gaussian_pass import TOGETHER, GaussianPass
from kafflow.filters.parts.kernel_filter import KernelFilter
from kafflow.filters.parts.model import Model, Start
from kafflow.native import Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.native.calls import link_entries
from kafflow.native.gauges import Gauge
from kafflow.native.memory import real_type
from kafflow.native.rows import padded_argmin, padded_dot
from kafflow.native.vectors import WIDE, fma, lanes, load, magnitude, store, zeros

_IDLE_BUDGETS = 8
_LARGEST_CLOCK = 2.0**20


class ExpansionFilter(KernelFilter):
    """The settings that the KLMS family shares."""

    eviction: Literal["least_useful", "least_weight", "oldest"] = Field(
        "least_useful", description="Which centre makes way when the dictionary is full."
    )


class Expansion(Model):
    """f(x) = Σ weight · κ(centre, x), with one row of weights for each target.

    A centre's usefulness is the size of its weight, discounted by the time since an input last fell
    nearest to it. So centres that the signal has left behind make way, whatever their weight. The
    discount is kept as a growing `clock` that is stamped on a centre when it is used, which costs
    one store for each sample.
    """

    dictionary: Dictionary
    gaussian: GaussianPass
    took_shortcut: bool
    coefficients: Remembered[Array]
    budget: int
    evicts_oldest: bool
    stamps: Remembered[Array]
    clock: Remembered[float]
    growth: float
    usefulness: Array

    def __init__(
        self, settings: ExpansionFilter, inputs: int, targets: int, dtype: DTypeLike
    ) -> None:
        dtype = real_type(dtype)
        self.dictionary = Dictionary(settings.kernel, inputs, settings.budget, dtype, TOGETHER)
        self.gaussian = GaussianPass(self.dictionary, settings.kernel.gaussian_scale())
        length = len(self.dictionary.row)
        self.coefficients = aligned_zeros((targets, length), dtype)
        self.budget = settings.budget
        self.evicts_oldest = settings.eviction == "oldest"
        self.stamps, self.usefulness = aligned_zeros((2, length), dtype)
        # This keeps the padding, whose weights are 0, from being the least useful.
        self.stamps[settings.budget :] = math.nan
        self.clock = 1.0
        self.growth = 1 + (settings.eviction != "least_weight") / (_IDLE_BUDGETS * settings.budget)

    def size_gauge(self) -> Gauge:
        """The number of centres."""
        return Gauge.of(self.dictionary, "size")

    def centers(self) -> Array:
        """The dictionary, oldest first."""
        return self.dictionary.centers()

    def weights(self) -> Array:
        """The centres' weights."""
        return np.ascontiguousarray(self.coefficients.T[self.dictionary.oldest_first()])

    def start_from(self, start: Start) -> None:
        """Add these centres and weights to any that are there."""
        if len(start.centers) > (room := self.budget - self.size()):
            raise UsageError(f"the budget has room for {room} centres, not {len(start.centers)}")
        link_entries(self)
        tables = (np.array(each, self.stamps.dtype, order="C") for each in start[1:])
        self._seat(*tables)

    @compiled
    def _seat(self, centers: Array, weights: Array) -> None:
        for n in range(len(centers)):
            slot = self.dictionary.size
            self.dictionary.compare(centers[n])
            if self.dictionary.norm > 0:
                self.admit(slot, centers[n])
                self.mark_used(slot)
                for i in range(weights.shape[1]):
                    self.coefficients[i, slot] = weights[n, i]

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """Evaluate f at x."""
        self.expand(x, predictions)

    @inlined
    def expand(self, x: Array, predictions: Array) -> None:
        """Compare x with the centres, and weigh the kernel values."""
        dictionary = self.dictionary
        self.took_shortcut = self.gaussian.compare(dictionary.size, x)
        if not self.took_shortcut:
            dictionary.compare(x)
        for i in range(len(predictions)):
            predictions[i] = padded_dot(self.coefficients[i], dictionary.row, dictionary.size)

    @inlined
    def nearest(self) -> int:
        """The slot of the centre nearest to the latest input."""
        return int(self.gaussian.nearest[0]) if self.took_shortcut else self.dictionary.nearest()

    @inlined
    def mark_used(self, slot: int) -> None:
        """Record which centre served this sample. Call it once for each sample learnt."""
        self.clock *= self.growth
        self.stamps[np.uint64(slot)] = self.clock
        if self.clock > _LARGEST_CLOCK:
            for i in range(self.budget):
                self.stamps[i] /= _LARGEST_CLOCK
            self.clock /= _LARGEST_CLOCK

    @compiled
    def find_room(self, targets: Array, predictions: Array, step_size: float) -> int:
        """A slot for the latest input, or -1 if every centre is more useful than it would be."""
        if self.dictionary.size < self.budget:
            return self.dictionary.size
        if self.evicts_oldest:
            return self.dictionary.admitted % self.budget
        slot = self.least_useful()
        error = 0.0
        for i in range(len(targets)):
            error += abs(targets[i] - predictions[i])
        return slot if step_size * error * self.clock > self.usefulness[slot] else -1

    @inlined
    def least_useful(self) -> int:
        """The slot of a full dictionary's least useful centre."""
        stamps, usefulness, zero = self.stamps, self.usefulness, zeros(self.stamps, WIDE)
        for start in range(0, self.budget, lanes(zero)):
            stamp, sums = load(stamps, start, zero), zero
            for i in range(len(self.coefficients)):
                sums = fma(magnitude(load(self.coefficients[i], start, zero)), stamp, sums)
            store(usefulness, start, sums)
        # Stamps from a damaged file could make the padding the least.
        return min(padded_argmin(usefulness, self.budget, self.dictionary.mask), self.budget - 1)

    @compiled
    def admit(self, slot: int, x: Array) -> None:
        """Put the latest input in a slot. It inherits what an evicted centre gave to f(x)."""
        dictionary = self.dictionary
        share = dictionary.row[slot] / dictionary.norm if slot < dictionary.size else 0
        for i in range(len(self.coefficients)):
            self.coefficients[i, slot] *= share
        self.gaussian.put(slot, x, dictionary.size == 0)
        dictionary.put(slot, x)
