"""The kernel affine projection algorithms."""

from typing import Literal, Self

from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from kafflow.filters.admission.base import Criterion
from kafflow.filters.losses.base import Cost
from kafflow.filters.parts.kernel_sum import SumFilter, SumModel, most_alike, passes
from kafflow.filters.parts.learning import WithAdmission, WithLoss
from kafflow.filters.parts.memory import Length, Memory, small_system
from kafflow.filters.parts.runner import Runner
from kafflow.native import Array, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled, padded_dot
from kafflow.native.small import SmallSystem
from kafflow.settings import Live, NonNegative, Positive


class KAPA(WithLoss, WithAdmission, SumFilter):
    """KAPA-1 to KAPA-4: every input becomes a centre, and the latest few are corrected together.

    Variant 1 takes a gradient step, and 2 a Newton step. Variant 3 is 1 on a regularised loss, and
    4 moves f towards the ridge regression on the latest samples.
    Liu and Príncipe, EURASIP Journal on Advances in Signal Processing, 784292, 2008.
    """

    variant: Literal[1, 2, 3, 4] = Field(2, description="Which of the paper's algorithms.")
    step_size: Live[Positive] = Field(
        0.1, lt=2, description="In variants 1 and 3, keep below 2 / memory."
    )
    memory: Length = 10
    regularization: Positive = Field(
        0.1, description="The ridge in variants 2 and 4; the weight of ‖f‖² / 2 in variant 3."
    )
    leak: Live[NonNegative] = Field(
        0.0, description="Also shrink f by step_size times this at each step."
    )
    eviction: Literal["merge", "least_useful", "least_weight", "oldest"] = Field(  # type: ignore[assignment]
        "merge",
        description="With merge, a sample that gets no centre corrects the nearest; else all.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self._retention() < 0:
            raise ValueError("step_size is too large: each step would shrink f past zero")
        if self.variant == 4 and self.loss.type_name() != "squared":
            raise ValueError("loss must be squared in variant 4, which uses no errors")
        return self

    def _retention(self) -> float:
        own = {3: self.regularization, 4: 1.0}.get(self.variant, 0.0)
        return 1 - self.step_size * (own + self.leak)

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.memory = Memory(self.kernel, self.memory, model.f)
        model.system = small_system(self.memory, model.f)
        # Variant 4 moves f towards a regression, which it cannot represent by nearest centres.
        model.is_quantized = self.eviction == "merge" and self.variant != 4
        model.weight_changes = aligned_zeros(self.memory)
        model.cost, model.criterion = Cost(self.loss), self.criterion()
        model.variant, model.retention = self.variant, self._retention()
        model.step_size, model.regularization = self.step_size, self.regularization
        return model

    def complaint(self, runner: Runner) -> str | None:
        """Whether the width or the step is far from what the data allow."""
        plain = self.variant in (1, 3) and self.loss.type_name() == "squared"
        unstable = runner.survey.step_complaint(self.step_size, self.kernel) if plain else None
        return unstable or super().complaint(runner)


class _Model(SumModel):
    memory: Memory
    system: SmallSystem
    is_quantized: bool
    weight_changes: Array
    cost: Cost
    criterion: Criterion
    variant: int
    step_size: float
    regularization: float
    retention: float

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, memory, system = self.f, self.memory, self.system
        if f.dictionary.norm <= 0 or not passes(self.criterion, f, x, targets, predictions):
            return
        newton = self.variant == 4 or (self.variant == 2 and f.dictionary.size > 0)
        full, closest = f.dictionary.size == f.budget, most_alike(f)
        for i in range(len(targets)):
            f.errors[i] = self.cost.slope(targets[i], predictions[i])
        slot = f.offer(x, self.step_size)
        f.mark_used(closest if slot < 0 else slot)
        memory.push(f, x, targets)
        if slot >= 0:
            memory.follow(slot, x)
        f.shrink(self.retention)
        is_quantized = full and self.is_quantized
        if is_quantized:
            self._assign_centers(slot, closest)
        elif newton:
            self._factor(full)
        for i in range(len(targets)):
            steps, count = memory.outputs[i], memory.count()
            for t in range(count):
                target = memory.targets[i, t]
                steps[t] = target if self.variant == 4 else self.cost.slope(target, steps[t])
            if is_quantized:
                self._update_assigned_centers(i, steps)
                continue
            if newton:
                system.solve(steps, count)
            if full:
                self._spread(i, steps, newton)
            else:
                for t in range(count):
                    f.coefficients[i, memory.slots[t]] += self.step_size * steps[t]

    @inlined
    def _assign_centers(self, new_slot: int, closest_slot: int) -> None:
        """Point `memory.slots` at a centre near each sample; `new_slot` is -1 if none was added."""
        memory = self.memory
        if new_slot < 0:
            memory.slots[memory.latest] = closest_slot
            return
        for t in range(memory.count()):
            if t != memory.latest and memory.slots[t] == new_slot:
                memory.slots[t] = memory.find_coherent_slot(self.f, t)

    @compiled
    def _update_assigned_centers(self, i: int, errors: Array) -> None:
        """Take a gradient step for target `i`, with each sample projected on its centre.

        A Newton step has large terms that cancel only on the samples' own centres. Variant 2
        instead normalises each term, and stops where the memory's squared error is least.
        """
        memory = self.memory
        slots = memory.slots
        changes = self.weight_changes
        count = memory.count()
        for t in range(count):
            changes[t] = errors[t] * memory.rows[t, slots[t]] / self.f.dictionary.norms[slots[t]]
        step_size = self.step_size
        if self.variant == 2:
            for t in range(count):
                changes[t] /= memory.inputs.norms[t] + self.regularization
            step_size = min(step_size, self._search_step_size(errors))
        for t in range(count):
            self.f.coefficients[i, slots[t]] += step_size * changes[t]

    @inlined
    def _search_step_size(self, errors: Array) -> float:
        """Return the multiple of `weight_changes` that minimises the squared `errors`."""
        memory = self.memory
        correlation = 0.0
        power = 0.0
        for t in range(memory.count()):
            output_change = 0.0
            for u in range(memory.count()):
                output_change += memory.rows[t, memory.slots[u]] * self.weight_changes[u]
            correlation += output_change * errors[t]
            power += output_change * output_change
        return max(correlation, 0.0) / power if power > 0 else 0.0

    @inlined
    def _factor(self, full: bool) -> None:
        memory, system = self.memory, self.system
        if full:
            memory.multiply_rows(self.f, system.matrix)
        else:
            memory.copy_gram(system.matrix)
        system.factor(memory.count(), self.regularization)

    @inlined
    def _spread(self, i: int, steps: Array, newton: bool) -> None:
        """Correct all weights, as KAP does, since a sample may now have no centre of its own.

        Dropping the oldest centre instead can diverge, as KAPA's weights are large and cancel.
        """
        f, memory, size = self.f, self.memory, self.f.dictionary.size
        for t in range(memory.count()):
            row, step = memory.rows[t], self.step_size * steps[t]
            if not newton:
                norm = memory.inputs.norms[t]
                step *= norm / max(padded_dot(row, row, size), norm**2)
            add_scaled(f.coefficients[i], step, row, size)
