"""An expansion in which each sample corrects one weight."""

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.losses.base import Cost
from kafflow.filters.parts.expansion import Expansion, ExpansionFilter
from kafflow.filters.parts.gaussian_pass import TOGETHER, value_at
from kafflow.filters.parts.learning import WithAdmission, WithLoss
from kafflow.filters.parts.model import Model, Rows
from kafflow.filters.parts.runner import Runner
from kafflow.native import Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.native.rows import section
from kafflow.native.vectors import Vector, fma, lane
from kafflow.settings import Live, Positive

_LONGEST_PAUSE = 64
# How many corrections, their slots, their table, and the target's column in it.
_Held = tuple[int, Array | tuple[int, ...], Array, int]


class MergingFilter(WithLoss, WithAdmission, ExpansionFilter):
    """The settings of a filter that takes a plain gradient step."""

    step_size: Live[Positive] = Field(0.5, description="The share of each error that is corrected.")

    def assemble(self, inputs: int, targets: int, dtype: DTypeLike) -> Model:
        """The plain filter keeps its own loop, and pays nothing for losses and rules."""
        model = self.build(inputs, targets, dtype)
        if self.loss.type_name() == "squared" and self.admission is None:
            return model
        from kafflow.filters.parts.guarded import Guarded
        from kafflow.filters.parts.indirect import Indirect

        guarded = Guarded(cast(Expansion, model), Cost(self.loss), self.criterion())
        return Indirect(guarded, inputs, targets, dtype)

    def complaint(self, runner: Runner) -> str | None:
        """Whether the width or the step is far from what the data allow."""
        unstable = runner.survey.step_complaint(self.step_size, self.kernel)
        return unstable or super().complaint(runner)


@inlined
def _corrected(total: float, held: _Held, values: Array, i: int, together: int) -> float:
    """Input i's weighted total, had the held corrections been added to the weights."""
    count, slots, corrections, target = held
    for j in range(count):
        slot: Any = np.int64(slots[j])
        total = fma(corrections[j, target], value_at(values, slot, i, together), total)
    return total


class Merging(Expansion):
    """Holds up to four corrections back before it adds them to the weights.

    Four samples can then share one pass over the weights, and each needs only a few more terms for
    the corrections before it. The arithmetic is the same when samples come one at a time.
    """

    step_size: Array
    squared_radius: float
    held: Remembered[int]
    held_slots: Remembered[Array]
    corrections: Remembered[Array]
    pause: int
    backoff: int

    def __init__(
        self, settings: MergingFilter, inputs: int, targets: int, dtype: DTypeLike
    ) -> None:
        super().__init__(settings, inputs, targets, dtype)
        self.step_size = np.array([settings.step_size], self.coefficients.dtype)
        self.held_slots = aligned_zeros(TOGETHER, np.uint64)
        self.corrections = aligned_zeros((TOGETHER, targets), self.coefficients.dtype)

    def limits(self) -> Mapping[str, int]:
        """Both are indices."""
        return {"held": TOGETHER - 1, "held_slots": self.budget - 1}

    def weights(self) -> Array:
        """The centres' weights, with all corrections."""
        weights = self.coefficients.T.copy()
        np.add.at(weights, self.held_slots[: self.held], self.corrections[: self.held])
        return weights[self.dictionary.oldest_first()]

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """Evaluate f at x."""
        self.expand(x, predictions)
        for i in range(len(predictions)):
            held = self.held, self.held_slots, self.corrections, i
            predictions[i] = _corrected(predictions[i], held, self.dictionary.row, 0, 1)

    @inlined
    def is_within_radius(self, slot: int, x: Array) -> bool:
        """Whether x, the input just compared, merges into its nearest centre."""
        margin = self.gaussian.margin(self.squared_radius) if self.took_shortcut else 0.0
        if margin != 0:
            return margin > 0
        return self.dictionary.squared_distance(slot, x) <= self.squared_radius

    @inlined
    def correct(self, slot: int, targets: Array, predictions: Array) -> None:
        """Add step_size * error to a centre's weight."""
        held = np.uint64(self.held)
        for i in range(len(targets)):
            self.corrections[held, i] = self.step_size[0] * (targets[i] - predictions[i])
        self.held_slots[held] = slot
        self.held += 1
        self.mark_used(slot)
        if self.held == TOGETHER:
            self.settle(len(targets))

    @inlined
    def add_center(self, nearest: int, x: Array, targets: Array, predictions: Array) -> None:
        """Make x a centre and `correct` it; or, if it gets no room, the nearest centre."""
        self.settle(len(targets))
        slot = self.find_room(targets, predictions, self.step_size[0])
        if slot >= 0 and self.dictionary.norm > 0:
            self.admit(slot, x)
        else:
            slot = nearest
        if self.dictionary.size > 0:
            self.correct(slot, targets, predictions)
        # With nothing held, the next four samples can go together.
        self.settle(len(targets))

    @inlined
    def settle(self, targets: int) -> None:
        """Add the held corrections to the weights."""
        for j in range(self.held):
            for i in range(targets):
                self.coefficients[i, self.held_slots[j]] += self.corrections[j, i]
        self.held = 0

    @inlined
    def run_ahead(self, rows: Rows, start: int, stop: int) -> int:
        """Take samples four at a time for as long as all four merge. See `Model.run_ahead`."""
        if self.pause:
            self.pause -= 1
            return 0
        if stop - start < TOGETHER or len(self.coefficients) > 1 or not self.gaussian.scale:
            return 0
        learning = rows[-1]
        if self.dictionary.size == 0 or (learning and self.held):
            return 0
        done = self._run_by_fours(rows, start, stop) - start
        # Where most samples become centres, working ahead is wasted, so it is tried less often.
        self.pause = self.backoff = 0 if done else min(2 * self.backoff + 1, _LONGEST_PAUSE)
        return done

    @compiled
    def _run_by_fours(self, rows: Rows, t: int, stop: int) -> int:
        gaussian, size, weights = self.gaussian, self.dictionary.size, self.coefficients[0]
        inputs, _, _, channel, learning = rows
        column = channel * gaussian.tiles.shape[1]
        while t + TOGETHER <= stop and gaussian.take_four(inputs, t, column):
            if not gaussian.compare_four(size, self.squared_radius) and learning:
                break
            sums = gaussian.weigh_four(size, weights)
            if not (self._learn_four(sums, rows, t) if learning else self._give(sums, rows, t)):
                break
            t += TOGETHER
        return t

    @inlined
    def _give(self, sums: Vector, rows: Rows, t: int) -> bool:
        """Write four predictions, and say whether all are finite."""
        _, _, predictions, channel, _ = rows
        held, values = (self.held, self.held_slots, self.corrections, 0), self.gaussian.rows
        for i in range(TOGETHER):
            prediction = _corrected(lane(sums, i), held, values, i, TOGETHER)
            if not math.isfinite(prediction):
                return False
            section(predictions, t + i, channel, 1)[0] = prediction
        return True

    @inlined
    def _learn_four(self, sums: Vector, rows: Rows, t: int) -> bool:
        """`_give`, and learn from all four; or from none, if some number is not finite."""
        _, targets, predictions, channel, _ = rows
        step_size, corrections, weights = self.step_size[0], self.corrections, self.coefficients[0]
        nearest, values = self.gaussian.nearest, self.gaussian.rows
        slots = nearest[0], nearest[1], nearest[2], nearest[3]
        for i in range(TOGETHER):
            prediction = _corrected(lane(sums, i), (i, slots, corrections, 0), values, i, TOGETHER)
            correction = step_size * (section(targets, t + i, channel, 1)[0] - prediction)
            section(predictions, t + i, channel, 1)[0] = prediction
            corrections[i, 0] = correction
        # Each correction went into the next, so the last tells of all.
        if not math.isfinite(correction):
            return False
        for i in range(TOGETHER):
            weights[np.uint64(slots[i])] += corrections[i, 0]
            self.mark_used(slots[i])
        return True
