"""Kernel affine projection with the coherence rule."""

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.kernel_sum import SumFilter, SumModel
from kafflow.filters.parts.memory import Length, Memory, small_system
from kafflow.filters.parts.setting_types import Coherence, NormalizedStep
from kafflow.native import Array, inlined
from kafflow.native.rows import add_scaled
from kafflow.native.small import SmallSystem
from kafflow.settings import Positive


class KAP(SumFilter):
    """Kernel affine projection: KNLMS that fits the latest few samples at once, and learns faster.

    Richard, Bermudez and Honeine, IEEE TSP 57(3), 2009.
    """

    needs_positive_definite = False

    step_size: NormalizedStep = 0.3
    memory: Length = 4
    coherence: Coherence = 0.9
    regularization: Positive = Field(0.01, description="The ridge of the projection.")

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.memory = Memory(self.kernel, self.memory, model.f)
        model.system = small_system(self.memory, model.f)
        model.step_size, model.regularization = self.step_size, self.regularization
        model.squared_coherence = self.coherence**2
        return model


class _Model(SumModel):
    memory: Memory
    system: SmallSystem
    step_size: float
    squared_coherence: float
    regularization: float

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """a += step_size Hᵀ (H Hᵀ + regularization I)⁻¹ (d - H a)."""
        f, memory, system = self.f, self.memory, self.system
        if f.dictionary.norm <= 0:
            return
        f.take_errors(targets, predictions)
        slot = f.offer_if_novel(x, self.squared_coherence, self.step_size)
        if slot >= 0:
            memory.follow(slot, x)
        memory.push(f, x, targets)
        rows, count, size = memory.rows, memory.count(), f.dictionary.size
        memory.multiply_rows(f, system.matrix)
        system.factor(count, self.regularization)
        for i in range(len(targets)):
            errors = memory.outputs[i]
            for t in range(count):
                errors[t] = memory.targets[i, t] - errors[t]
            system.solve(errors, count)
            for t in range(count):
                add_scaled(f.coefficients[i], self.step_size * errors[t], rows[t], size)
