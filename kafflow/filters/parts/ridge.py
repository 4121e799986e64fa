"""Kernel ridge regression on a changing set of samples."""

import math
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from kafflow.filters.admission.base import Criterion
from kafflow.filters.losses.base import Cost
from kafflow.filters.parts.dictionary import remove_entry
from kafflow.filters.parts.interpolant import Interpolant
from kafflow.filters.parts.kernel_filter import KernelFilter
from kafflow.filters.parts.learning import WithAdmission, WithLoss
from kafflow.filters.parts.model import Holder, Start
from kafflow.native import Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.settings import Count, Positive

Eviction = Literal["least_useful", "least_error", "oldest"]
EVICTION = "Which centre makes way when the dictionary is full."
_IDLE_BUDGETS = 8
# Below this share of κ(x, x), a ridge is lost in the rounding of the kernel values.
_LEAST_RIDGE = 1e-10
_LEAST_WEIGHT, _MOST_WEIGHT = 1e-30, 1e3


class RidgeFilter(KernelFilter):
    """The settings of a filter that keeps samples, and fits them exactly."""

    needs_float64 = True
    shares_loop = True

    regularization: Positive = Field(0.01, description="The ridge: the weight of ‖f‖² in the fit.")
    budget: Count = Field(128, description="The most centres that the filter keeps.")


class Ridge(Interpolant):
    """weights = (K + diag(ridges))⁻¹ d, where d, the centres' targets, are the `means`.

    A centre's `error` is how much f would change there without it. Its usefulness is that times
    its `recency`, which decays at each eviction until an input falls nearest to it.
    """

    recency: Remembered[Array]
    decay: float
    evicts_oldest: bool

    def __init__(
        self, settings: RidgeFilter, inputs: int, targets: int, eviction: Eviction
    ) -> None:
        super().__init__(settings.kernel, range(inputs), targets, settings.budget)
        self.recency = aligned_zeros(len(self.dictionary.row))
        self.evicts_oldest = eviction == "oldest"
        self.decay = 1 - (eviction == "least_useful") / (_IDLE_BUDGETS * settings.budget)

    @compiled
    def add(self, targets: Array, ridge: float) -> None:
        """Make the sample just predicted a centre, and border the inverse."""
        slot = self.dictionary.size
        self.residual += max(ridge, _LEAST_RIDGE * self.dictionary.norm)
        self.append()
        for i in range(len(targets)):
            self.means[i, slot] = targets[i]
        self.recency[slot], self.coefficients_current = 1, False

    @inlined
    def oldest(self) -> int:
        """The slot of the centre that was added first."""
        return int(np.int64(self.inverse.slots[0]))

    @compiled
    def drop(self, slot: int) -> None:
        """Strike a centre, and move the last one into its slot."""
        remove_entry(self.recency, slot, self.dictionary.size - 1)
        self.remove(slot)

    @compiled
    def trim(self) -> int:
        """Drop a centre if there is one too many. Returns its slot, or -1."""
        size, diagonal = self.dictionary.size, self.inverse.diagonal
        if size <= self.budget:
            return -1
        victim, least = self.oldest(), math.inf
        if not self.evicts_oldest:
            self.solve_coefficients()
            for slot in range(size):
                self.recency[slot] *= self.decay
                error = 0.0
                for i in range(len(self.means)):
                    error += abs(self.coefficients[i, slot])
                usefulness = self.recency[slot] * error / abs(diagonal[slot])
                if usefulness < least:
                    victim, least = slot, usefulness
        self.drop(victim)
        return victim


class RidgeModel(Holder):
    """A model that predicts with its one ridge regression, `fit`."""

    fit: Ridge
    regularization: float

    def __init__(
        self, settings: RidgeFilter, inputs: int, targets: int, eviction: Eviction
    ) -> None:
        self.fit = Ridge(settings, inputs, targets, eviction)
        self.regularization = settings.regularization

    def held(self) -> Ridge:
        """The regression."""
        return self.fit

    def start_from(self, start: Start) -> None:
        """Keep the centres, with the targets whose regression has these weights."""
        targets = start.at(start.centers) + self.regularization * start.weights
        for center, wanted in zip(start.centers, targets, strict=True):
            self.fit.predict(center, np.zeros(0))
            self.fit.add(wanted, self.regularization)

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """See `Interpolant.predict`."""
        self.fit.predict(x, predictions)

    @inlined
    def evaluate(self, x: Array, predictions: Array) -> None:
        """See `Interpolant.evaluate`."""
        self.fit.evaluate(x, predictions)


class WeightedRidgeFilter(WithLoss, WithAdmission, RidgeFilter):
    """A ridge filter in which every sample admitted becomes a centre."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.loss.takes_labels:
            raise ValueError(f"loss must be one for regression, not {self.loss.type_name()}")
        return self


class WeightedRidge(RidgeModel):
    """A sample's weight in the fit is fixed on arrival: its loss's slope over its error."""

    cost: Cost
    criterion: Criterion
    tracking: float

    def __init__(
        self, settings: WeightedRidgeFilter, inputs: int, targets: int, eviction: Eviction
    ) -> None:
        super().__init__(settings, inputs, targets, eviction)
        self.cost, self.criterion = Cost(settings.loss), settings.criterion()

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """Add the sample, and drop another if there is no room."""
        fit, dictionary = self.fit, self.fit.dictionary
        nearest = dictionary.nearest()
        if self.criterion.active and not self.criterion.admits(
            dictionary, nearest, x, targets, predictions, fit.residual
        ):
            return
        weight = self._weight(targets, predictions) if dictionary.size else 1.0
        if weight < _LEAST_WEIGHT:
            return
        if self.tracking:
            self._track(targets)
        fit.recency[nearest] = 1
        fit.add(targets, self.regularization / weight)
        fit.trim()

    @inlined
    def _weight(self, targets: Array, predictions: Array) -> float:
        """All targets share the inverse, so they share a weight."""
        pull = squared_error = 0.0
        for i in range(len(targets)):
            error = targets[i] - predictions[i]
            pull += error * self.cost.slope(targets[i], predictions[i])
            squared_error += error * error
        return min(pull / squared_error, _MOST_WEIGHT) if 0 < squared_error < math.inf else 1.0

    @inlined
    def _track(self, targets: Array) -> None:
        """Move the stored targets near x towards the new one."""
        dictionary, stored = self.fit.dictionary, self.fit.means
        for i in range(len(targets)):
            for slot in range(dictionary.size):
                stored[i, slot] += (
                    self.tracking * dictionary.row[slot] * (targets[i] - stored[i, slot])
                )
