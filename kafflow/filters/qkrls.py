"""Quantised kernel recursive least squares."""

from typing import Literal

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.dictionary import remove_entry
from kafflow.filters.parts.ridge import EVICTION, RidgeFilter, RidgeModel
from kafflow.filters.parts.setting_types import Quantization
from kafflow.native import Array, Remembered, aligned_zeros, compiled, inlined


class QKRLS(RidgeFilter):
    """Quantised KRLS: ridge regression on all samples, each moved to its nearest centre.

    Chen, Zhao, Zhu and Príncipe, IEEE TNNLS 24(9), 2013.
    """

    quantization: Quantization = 0.1
    eviction: Literal["least_useful", "least_error"] = Field("least_useful", description=EVICTION)

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, self.eviction)
        model.squared_radius = self.quantization * self.quantization
        model.merged, model.center = aligned_zeros(self.budget + 1), aligned_zeros(inputs)
        model.means = aligned_zeros(targets)
        return model


class _Model(RidgeModel):
    """A centre of n samples has their mean target, and 1 / n of the ridge. `merged` is n - 1."""

    squared_radius: float
    merged: Remembered[Array]
    center: Array
    means: Array

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        fit, dictionary = self.fit, self.fit.dictionary
        slot = dictionary.nearest()
        if slot < dictionary.size and dictionary.squared_distance(slot, x) <= self.squared_radius:
            self._merge(slot, targets)
            return
        fit.recency[slot] = 1
        fit.add(targets, self.regularization)
        victim = fit.trim()
        if victim >= 0:
            remove_entry(self.merged, victim, dictionary.size)

    @compiled
    def _merge(self, slot: int, targets: Array) -> None:
        """Strike the centre and border it again, which keeps the factor of the inverse exact."""
        fit, dictionary, means = self.fit, self.fit.dictionary, self.means
        count, arrival, last = self.merged[slot] + 2, dictionary.arrivals[slot], dictionary.size - 1
        for i in range(len(targets)):
            means[i] = fit.means[i, slot] + (targets[i] - fit.means[i, slot]) / count
        dictionary.get(slot, self.center)
        fit.drop(slot)
        remove_entry(self.merged, slot, last)
        fit.predict(self.center, means[:0])
        fit.add(means, self.regularization / count)
        self.merged[last], dictionary.arrivals[last] = count - 1, arrival
