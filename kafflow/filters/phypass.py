"""Parallel hyperplane projection along affine subspaces."""

import math

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.kernel_sum import SumFilter, SumModel
from kafflow.filters.parts.memory import Extrapolation, Length, Memory, mean_share, small_system
from kafflow.filters.parts.model import Start
from kafflow.filters.parts.setting_types import ProjectionStep, Selection
from kafflow.native import Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.native.rows import copy_values
from kafflow.native.small import SmallSystem, find_largest
from kafflow.settings import Positive

# Wider than the differences that `find_largest` takes for ties.
_TIE = 0.01


class PHYPASS(SumFilter):
    """Φ-PASS: projects f towards each of the latest samples, moving only the centres nearest it.

    Takizawa and Yukawa, ICASSP 2013.
    """

    step_size: ProjectionStep = 0.3
    coherence: Positive = Field(
        0.9, description="An input with a kernel value this high is not new."
    )
    memory: Length = 4
    selection: Selection = 3
    max_extrapolation: Extrapolation = 4.0

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        return _Model(self, inputs, targets, dtype)


class _Model(SumModel):
    """Sample t moves f along Σ directions[t, j] κ(centre chosen[t, j], ·).

    A row of `gram` holds a centre's kernel values with those that came before it. Directions,
    and their inner `products`, are kept until they go `stale`.
    """

    memory: Memory
    system: SmallSystem
    gram: Remembered[Array]
    chosen: Array
    keys: Array
    directions: Array
    selected: int
    stale: Array
    products: Array
    gains: Array
    step_size: float
    coherence: float
    max_extrapolation: float

    def __init__(self, settings: PHYPASS, inputs: int, targets: int, dtype: DTypeLike) -> None:
        super().__init__(settings, inputs, targets, dtype)
        self.memory = Memory(settings.kernel, settings.memory, self.f)
        self.system = small_system(settings.selection, self.f)
        self.gram = aligned_zeros((settings.budget, settings.budget), self.f.point.dtype)
        self.chosen = aligned_zeros((settings.memory, settings.selection), int)
        self.keys = aligned_zeros(len(self.f.stamps), self.f.stamps.dtype)
        self.directions = aligned_zeros(self.chosen.shape)
        self.products = aligned_zeros((settings.memory, settings.memory))
        self.gains, self.stale = aligned_zeros(settings.memory), np.zeros(settings.memory, bool)
        self.step_size, self.coherence = settings.step_size, settings.coherence
        self.max_extrapolation = settings.max_extrapolation or math.inf

    def start_from(self, start: Start) -> None:
        super().start_from(start)
        self.gram[: self.size(), : self.size()] = start.kernel.gram(self.f.centers())

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, dictionary, memory = self.f, self.f.dictionary, self.memory
        if dictionary.norm <= 0:
            return
        f.take_errors(targets, predictions)
        slot, room = self._best_center(), -1
        if dictionary.size == 0 or dictionary.row[slot] < self.coherence:
            room = f.offer(x, self.step_size)
        if room >= 0:
            copy_values(self.gram[room], 0, dictionary.row, 0, dictionary.size)
            memory.follow(room, x)
        f.mark_used(slot if room < 0 else room)
        memory.push(f, x, targets)
        selected = min(dictionary.size, self.chosen.shape[1])
        settled, self.selected = self.selected == selected, selected
        for t in range(memory.count()):
            self.stale[t] = (
                t == memory.latest or not settled or (room >= 0 and self._upsets(room, t))
            )
            if self.stale[t]:
                self._find_direction(t)
        self._multiply_directions()
        for i in range(len(targets)):
            self._project(i)

    @inlined
    def _best_center(self) -> int:
        dictionary = self.f.dictionary
        if dictionary.radial:
            return self.f.nearest()
        return int(dictionary.row[: max(dictionary.size, 1)].argmax())

    @inlined
    def _upsets(self, slot: int, t: int) -> bool:
        """Whether a new centre may change sample t's choice."""
        row, chosen = self.memory.rows[t], self.chosen[t]
        worst = row[chosen[self.selected - 1]]
        upsets = row[slot] >= worst - _TIE * abs(worst)
        for j in range(self.selected):
            upsets |= chosen[j] == slot
        return bool(upsets)

    @inlined
    def _between(self, one: int, other: int) -> float:
        arrivals = self.f.dictionary.arrivals
        newer, older = (one, other) if arrivals[one] > arrivals[other] else (other, one)
        return float(self.gram[np.uint64(newer), np.uint64(older)])

    @compiled
    def _find_direction(self, t: int) -> None:
        """Project κ(sample t, ·) on the span of its nearest centres."""
        row, chosen, direction = self.memory.rows[t], self.chosen[t], self.directions[t]
        dictionary, squared_length = self.f.dictionary, 0.0
        count = find_largest(row, dictionary.size, dictionary.mask, chosen, self.keys)
        for j in range(count):
            direction[j] = row[chosen[j]]
            for k in range(j + 1):
                self.system.matrix[j, k] = self._between(chosen[j], chosen[k])
        self.system.factor(count, 0.0)
        self.system.solve(direction, count)
        for j in range(count):
            squared_length += direction[j] * row[chosen[j]]
        # Only a sample that a full dictionary leaves uncovered has a shorter direction than this.
        norm = dictionary.norms[chosen[0]]
        least = min(self.coherence, norm) ** 2 / norm
        self.products[t, t], self.gains[t] = squared_length, 1 / max(squared_length, least)

    @compiled
    def _multiply_directions(self) -> None:
        chosen, directions, stale = self.chosen, self.directions, self.stale
        for t in range(self.memory.count()):
            for u in range(t):
                if stale[t] or stale[u]:
                    product = 0.0
                    for j in range(self.selected):
                        for k in range(self.selected):
                            between = self._between(chosen[t, j], chosen[u, k])
                            product += directions[t, j] * between * directions[u, k]
                    self.products[t, u] = product

    @inlined
    def _project(self, i: int) -> None:
        """Move one target's f along the mean of the projections, extrapolated."""
        memory, count, steps = self.memory, self.memory.count(), self.memory.outputs[i]
        for t in range(count):
            steps[t] = (memory.targets[i, t] - steps[t]) * self.gains[t]
        share = self.step_size * mean_share(steps, self.products, count, self.max_extrapolation)
        for t in range(count):
            for j in range(self.selected):
                self.f.coefficients[i, self.chosen[t, j]] += (
                    share * steps[t] * self.directions[t, j]
                )
