"""A model that sees its samples standardised."""

import numpy as np
from numpy.typing import DTypeLike

from kafflow.filters.parts.model import Model
from kafflow.filters.tuning.gate import Gate
from kafflow.filters.tuning.recent import Recent
from kafflow.filters.tuning.scales import Scales
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.compiler import interpreted
from kafflow.native.rewind import Rewind

OUTLIER_SPREADS = 25
# Sums of squares of inputs this far out still fit in float32.
_LARGEST = 1e12


class Standardized(Struct):
    """A model between two changes of units, which are fixed for as long as it learns.

    Its inputs are in spreads from their centres, times `stretch`: with a `width_share`, that share
    of the median distance between the first `kernel_inputs` of them becomes 1. It has learnt the
    samples from number `first` on, but for wild ones: a value 25 spreads out would outweigh all
    others. If such values last, they are a change of scale.
    """

    model: Model
    scales: Scales
    gate: Gate
    rewind: Rewind
    width_share: float
    kernel_inputs: int
    delay: int
    first: Remembered[int]
    x: Array
    targets: Array
    predictions: Array
    variances: Array

    def __init__(
        self, model: Model, scales: Scales, dtype: DTypeLike, width_share: float, delay: int
    ) -> None:
        inputs = len(scales.order)
        targets = len(scales.centers) - inputs
        self.model, self.scales, self.gate = model, scales, Gate(targets)
        self.width_share, self.delay = width_share, delay
        seen = dict.fromkeys(np.arange(inputs)[model.kernel_columns()].tolist())
        scales.order[:], self.kernel_inputs = list(seen | dict.fromkeys(range(inputs))), len(seen)
        self.x = aligned_zeros(inputs, dtype)
        self.targets, self.predictions, self.variances = aligned_zeros((3, targets), dtype)
        self.rewind = Rewind(model, scales, self.gate)

    def centers(self) -> Array | None:
        """The model's centres, in the user's units."""
        if (centers := self.model.centers()) is None:
            return None
        seen = np.arange(len(self.x))[self.model.kernel_columns()]
        spreads = self.scales.spreads[seen] / interpreted(Standardized.stretch)(self)
        return np.ascontiguousarray(self.scales.centers[seen] + spreads * centers, centers.dtype)

    def weights(self) -> Array:
        """The model's weights, in the targets' units."""
        weights = self.model.weights()
        return (weights * self.scales.spreads[len(self.x) :]).astype(weights.dtype)

    def linear_weights(self) -> Array:
        """The model's bias and linear weights, in the user's units."""
        scales, inputs = self.scales, len(self.x)
        weights = self.model.linear_weights() * scales.spreads[inputs:]
        weights[1:] *= interpreted(Standardized.stretch)(self) * scales.gains[:inputs, np.newaxis]
        weights[0] += scales.centers[inputs:] - scales.centers[:inputs] @ weights[1:]
        return weights

    @inlined
    def stretch(self) -> float:
        """The factor on every standardised input."""
        if not self.width_share:
            return 1.0
        return float(1 / (self.width_share * self.scales.distances[self.kernel_inputs - 1]))

    @compiled
    def predict(self, row: Array, predictions: Array, learning: bool) -> None:
        """Predict, in the user's units, from the inputs at the start of a row."""
        self._take(row)
        if learning and not self.delay:
            self.model.predict(self.x, self.predictions)
        else:
            self.model.evaluate(self.x, self.predictions)
        self._restore_units(self.predictions, predictions)

    @inlined
    def predict_linear(self, predictions: Array) -> None:
        """See `Model.predict_linear`."""
        self.model.predict_linear(self.targets)
        self._restore_units(self.targets, predictions)

    @inlined
    def estimate_variances(self, variances: Array) -> None:
        """See `Model.estimate_variances`."""
        each, parts = self.variances, len(self.targets) // len(variances)
        self.model.estimate_variances(each)
        variances[:] = 0
        for i in range(len(each)):
            variances[i // parts] += each[i] * self.scales.spreads[len(self.x) + i] ** 2

    @inlined
    def _restore_units(self, standardized: Array, values: Array) -> None:
        scales, inputs = self.scales, len(self.x)
        for i in range(len(values)):
            values[i] = scales.centers[inputs + i] + scales.spreads[inputs + i] * standardized[i]

    @compiled
    def _take(self, row: Array) -> None:
        x, scales, stretch = self.x, self.scales, self.stretch()
        for k in range(len(x)):
            x[k] = stretch * min(max(scales.standardized(k, row[k]), -_LARGEST), _LARGEST)

    @compiled
    def learn(self, recent: Recent, predicted: int) -> None:
        """Learn the latest sample whose target is known, after `predict` of number `predicted`."""
        if predicted - self.delay < self.first:
            return
        row, x, targets = recent.rows[recent.slot(predicted - self.delay)], self.x, self.targets
        for column in range(len(row)):
            if not abs(self.scales.standardized(column, row[column])) < OUTLIER_SPREADS:
                self.model.pass_over()
                return
        if self.delay:
            self._take(row)
            self.model.predict(x, self.predictions)
        for i in range(len(targets)):
            targets[i] = self.scales.standardized(len(x) + i, row[len(x) + i])
        # A label is no outlier, and one that is moved towards a wrong prediction may change sides.
        if not self.scales.labels:
            self.model.estimate_variances(self.variances)
            self.gate.clip(targets, self.predictions, self.variances)
        self.model.learn(x, targets, self.predictions)
