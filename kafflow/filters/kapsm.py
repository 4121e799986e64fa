"""The kernel adaptive projected subgradient method."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from kafflow.filters.losses.base import Cost
from kafflow.filters.parts.feasible import FeasibleSet
from kafflow.filters.parts.kernel_sum import KernelSum, SumModel, WindowFilter, most_alike
from kafflow.filters.parts.learning import WithLoss
from kafflow.filters.parts.memory import Extrapolation, Length, Memory, mean_share
from kafflow.filters.parts.model import Start
from kafflow.filters.parts.setting_types import ProjectionStep
from kafflow.native import AddedInVersion2, Array, Remembered, aligned_zeros, inlined
from kafflow.settings import NonNegative, Positive


class KAPSM(WithLoss, WindowFilter):
    """Kernel APSM: moves f towards having no loss on the latest samples, within a ball.

    The epsilon-insensitive loss makes its steps projections on slabs. The hinge loss makes them
    projections on half-spaces, and the filter a classifier.
    Slavakis, Theodoridis and Yamada, IEEE TSP 56(7), 2008.
    """

    step_size: ProjectionStep = 1.0
    memory: Length = 6
    radius: Positive | None = Field(None, description="The largest norm of f; else there is none.")
    max_extrapolation: Extrapolation = 1.0
    regularization: NonNegative = Field(
        0.0, description="Added to each subgradient's squared norm."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.memory > self.budget:
            raise ValueError(f"memory must be at most the budget, {self.budget}")
        if not self.loss.convex:
            raise ValueError(f"loss must be convex, which {self.loss.type_name()} is not")
        return self

    def feasible_set(self, f: KernelSum) -> FeasibleSet:
        """The functions that f must stay among."""
        return FeasibleSet(f, self.radius, np.zeros((0, 0)), np.zeros((0, len(f.errors))))

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.memory = Memory(self.kernel, self.memory, model.f)
        model.cost, model.feasible = Cost(self.loss), self.feasible_set(model.f)
        model.step_size, model.gram = self.step_size, aligned_zeros((self.memory, self.memory))
        model.neighbours = aligned_zeros(self.memory, int)
        model.regularization = self.regularization
        model.max_extrapolation = self.max_extrapolation or math.inf
        return model


class _Model(SumModel):
    """`neighbours` has, for each sample in the memory, the slot of its nearest older centre."""

    memory: Memory
    feasible: FeasibleSet
    cost: Cost
    gram: Array
    neighbours: AddedInVersion2[Remembered[Array]]
    step_size: float
    regularization: float
    max_extrapolation: float

    def limits(self) -> Mapping[str, int]:
        return {"neighbours": self.f.budget - 1}

    def start_from(self, start: Start) -> None:
        super().start_from(start)
        self.feasible.measure(self.f, start.kernel.gram(self.f.centers()))

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, memory, feasible = self.f, self.memory, self.feasible
        if f.dictionary.norm <= 0:
            return
        slot, changed_slot = self._allocate_slot()
        memory.push(f, x, targets)
        count = memory.count()
        feasible.exchange(f, slot, x, memory.rows[memory.latest], changed_slot)
        f.stamps[slot] = f.clock
        memory.follow(slot, x)
        memory.copy_gram(self.gram)
        for i in range(len(targets)):
            steps = memory.outputs[i]
            for t in range(count):
                loss, slope = self.cost.measure(memory.targets[i, t], steps[t])
                steps[t] = (
                    loss / (slope * self.gram[t, t] + self.regularization / slope) if slope else 0.0
                )
            share = self.step_size * mean_share(steps, self.gram, count, self.max_extrapolation)
            for t in range(count):
                f.coefficients[i, memory.slots[t]] += share * steps[t]
                feasible.note(i, share * steps[t], memory.rows[t], f.dictionary.size)
            feasible.project(f, i)

    @inlined
    def _allocate_slot(self) -> tuple[int, int]:
        """Return the new centre's slot, and the `changed_slot` for `FeasibleSet.exchange`."""
        f = self.f
        memory = self.memory
        candidate = f.next_in_window(self.feasible.fixed)
        if f.evicts_oldest:
            return self._drop_center(candidate)
        index = memory.inputs.admitted % len(memory.rows)
        neighbour = self.neighbours[index]
        self.neighbours[index] = most_alike(f)
        f.mark_used(self.neighbours[index])
        # A warm start can fill the dictionary before the memory. The slots are then used in order.
        if f.dictionary.size < f.budget or memory.count() < len(memory.rows):
            return self._drop_center(candidate)
        return self._merge_center(candidate, index, neighbour)

    @inlined
    def _redirect_neighbours(self, old_slot: int, new_slot: int) -> None:
        for t in range(len(self.neighbours)):
            if self.neighbours[t] == old_slot:
                self.neighbours[t] = new_slot

    @inlined
    def _drop_center(self, slot: int) -> tuple[int, int]:
        for i in range(len(self.f.errors)):
            self.f.errors[i] = -self.f.coefficients[i, slot]
        return slot, slot

    @inlined
    def _merge_center(self, candidate: int, index: int, neighbour: int) -> tuple[int, int]:
        """Free a slot by projecting one centre on another; return as `_allocate_slot` does.

        Each sample in the memory needs its own centre. That of sample `index`, which now leaves,
        absorbs `candidate` if it is more useful, and is otherwise absorbed by `neighbour`.
        """
        f = self.f
        memory = self.memory
        norms = f.dictionary.norms
        size = f.dictionary.size
        expiring = memory.slots[index]
        row = memory.rows[index]
        is_less_useful = f.is_less_useful(candidate, f.sum_magnitudes(expiring))
        if is_less_useful and not memory.has_slot(candidate):
            self._redirect_neighbours(candidate, expiring)
            for i in range(len(f.errors)):
                change = f.coefficients[i, candidate] * row[candidate] / norms[expiring]
                self.feasible.note(i, change, row, size)
                f.coefficients[i, expiring] += change
                f.errors[i] = -f.coefficients[i, candidate]
                f.coefficients[i, candidate] = 0
            return candidate, candidate
        self._redirect_neighbours(expiring, neighbour)
        # The first sample has no older centre, so it is its own neighbour.
        gain = row[neighbour] / norms[neighbour] if neighbour != expiring else 0.0
        for i in range(len(f.errors)):
            self.feasible.note(i, -f.coefficients[i, expiring], row, size)
            f.errors[i] = gain * f.coefficients[i, expiring]
            f.coefficients[i, expiring] = 0
            f.coefficients[i, neighbour] += f.errors[i]
        return expiring, neighbour
