"""The filter that repeats the last target."""

import numpy as np
from numpy.typing import DTypeLike

from kafflow.filters.base import Filter
from kafflow.filters.parts.model import Model
from kafflow.native import Array, Remembered, aligned_zeros, inlined
from kafflow.native.memory import real_type


class MemoryCell(Filter):
    """Predicts the previous target, whatever the input: the baseline for forecasts."""

    shares_loop = True

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that predicts 0."""
        model = _Model()
        model.last = aligned_zeros(targets, real_type(dtype))
        return model


class _Model(Model):
    last: Remembered[Array]

    def weights(self) -> Array:
        return np.zeros((0, len(self.last)), self.last.dtype)

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        for i in range(len(predictions)):
            predictions[i] = self.last[i]

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        for i in range(len(targets)):
            self.last[i] = targets[i]
