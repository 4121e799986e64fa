"""Kernel LMS with forward-backward splitting."""

import math
from typing import Literal

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.kernel_sum import SumFilter, SumModel
from kafflow.filters.parts.setting_types import Coherence
from kafflow.native import Array, compiled, inlined
from kafflow.native.folds import total
from kafflow.native.vectors import (
    DOUBLE,
    above,
    fma,
    greater,
    lanes,
    lesser,
    load,
    magnitude,
    store,
    zeros,
)
from kafflow.settings import Live, NonNegative, Positive


class FOBOSKLMS(SumFilter):
    """KLMS with an l1 penalty, which drives the weights of idle centres to 0 and drops them.

    The adaptive penalty spares large weights, and so biases the fit less.
    Gao, Chen, Richard, Huang and Flamary, ICASSP 2013.
    """

    needs_positive_definite = False

    penalty: Literal["l1", "adaptive_l1"] = Field(
        "l1", description="The sum of |a|, or of |a| / (|a| + epsilon) at the last weights."
    )
    step_size: Live[Positive] = Field(0.1, description="The size of the gradient step.")
    limit_step: bool = Field(True, description="Keep the step within 1 / ‖k‖², so it is stable.")
    regularization: Live[NonNegative] = Field(5e-4, description="The weight of the penalty.")
    coherence: Coherence = 0.9
    epsilon: Positive = Field(1e-6, ge=1e-30, description="Keeps the adaptive penalty finite.")
    eviction: Literal["least_useful", "least_weight"] = Field(
        "least_useful", description="Which centre makes way when the dictionary is full."
    )

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.step_size, model.shrinkage = self.step_size, self.step_size * self.regularization
        model.adaptive, model.epsilon = self.penalty == "adaptive_l1", self.epsilon
        model.squared_coherence = self.coherence**2
        model.limit = 1 if self.limit_step else math.inf
        return model


class _Model(SumModel):
    step_size: float
    limit: float
    shrinkage: float
    squared_coherence: float
    adaptive: bool
    epsilon: float

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, dictionary = self.f, self.f.dictionary
        if dictionary.norm <= 0:
            return
        first = dictionary.size == 0
        f.take_errors(targets, predictions)
        newcomer = f.offer_if_novel(x, self.squared_coherence, self.step_size)
        if self.adaptive and first:
            # The adaptive penalty needs a weight to go by, so the first sample is fitted outright.
            f.descend(1 / f.power())
            f.errors[:], newcomer = 0, -1
        step_size, survivors = min(self.step_size, self.limit / f.power()), 0
        for i in range(len(targets)):
            weights, step = f.coefficients[i], step_size * f.errors[i]
            fresh = weights[max(newcomer, 0)] + step * dictionary.norm
            survivors = max(survivors, self._split(weights, step))
            if self.adaptive and newcomer >= 0:
                weights[newcomer] = fresh - min(max(fresh, -self.shrinkage), self.shrinkage)
                survivors = 0
        if survivors < dictionary.size:
            self._drop_zeros()

    @inlined
    def _split(self, weights: Array, step: float) -> int:
        """The gradient step, then soft thresholding. Returns how many weights are not 0."""
        row, shrinkage, adaptive = self.f.dictionary.row, self.shrinkage, self.adaptive
        survivors = zero = zeros(row, DOUBLE)
        for start in range(0, self.f.dictionary.size, lanes(zero)):
            old = load(weights, start, zero)
            bar = shrinkage / (magnitude(old) + self.epsilon) if adaptive else zero + shrinkage
            forward = fma(step, load(row, start, zero), old)
            backward = forward - lesser(greater(forward, zero - bar), bar)
            store(weights, start, backward)
            survivors += above(magnitude(backward), zero)
        return int(total(survivors))

    @compiled
    def _drop_zeros(self) -> None:
        f, weights = self.f, self.f.coefficients
        for slot in range(f.dictionary.size - 1, -1, -1):
            if weights[0, slot] == 0 and not weights[:, slot].any():
                f.remove(slot)
