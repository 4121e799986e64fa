"""Mixture kernel least mean squares."""

import math

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.model import Start
from kafflow.filters.parts.multikernel import Multikernel, MultikernelFilter
from kafflow.native import Array, Remembered, aligned_zeros, inlined
from kafflow.settings import Live, NonNegative, Positive

# Further behind than this, a width would get no gradient to come back by.
_LEAST_GATE = -12.0


class MixtureKLMS(MultikernelFilter):
    """Mixture KLMS: one KLMS for each width, under a gate that learns which to trust.

    Pokharel, Seth and Príncipe, IJCNN 2013.
    """

    step_size: Live[Positive] = Field(0.5, lt=2, description="The step of each width's KLMS.")
    gate_step_size: Live[NonNegative] = Field(0.5, description="The step of the gate.")

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.step_size, model.gate_step_size = self.step_size, self.gate_step_size
        model.gate, model.shares = aligned_zeros((2, len(self.scales)))
        model.shares[:] = 1 / len(self.scales)
        return model


class _Model(Multikernel):
    step_size: float
    gate_step_size: float
    gate: Remembered[Array]
    shares: Remembered[Array]

    def weights(self) -> Array:
        weights = super().weights()
        return (weights * self.shares[:, np.newaxis]).astype(weights.dtype)

    def start_from(self, start: Start) -> None:
        super().start_from(start._replace(weights=len(self.shares) * start.weights))

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        self.expand(x)
        for i in range(len(predictions)):
            mixed = 0.0
            for j in range(len(self.shares)):
                mixed += self.shares[j] * self.outputs[i, j]
            predictions[i] = mixed

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, widths = self.f, len(self.shares)
        self._move_gate(targets, predictions)
        for i in range(len(targets)):
            for j in range(widths):
                f.errors[i * widths + j] = (targets[i] - predictions[i]) * self.shares[j]
        slot = f.find_room(f.errors, f.no_errors, self.step_size)
        if slot >= 0:
            self.seat(slot, x)
        else:
            slot = f.nearest()
        f.mark_used(slot)
        for row in range(len(f.errors)):
            f.coefficients[row, slot] += self.step_size * f.errors[row]

    @inlined
    def _move_gate(self, targets: Array, predictions: Array) -> None:
        """A gradient step on the squared error, through the softmax."""
        gate, shares, highest, total = self.gate, self.shares, -math.inf, 0.0
        for j in range(len(gate)):
            for i in range(len(targets)):
                slope = shares[j] * (self.outputs[i, j] - predictions[i])
                gate[j] += 2 * self.gate_step_size * (targets[i] - predictions[i]) * slope
            highest = max(highest, gate[j])
        for j in range(len(gate)):
            gate[j] = max(gate[j] - highest, _LEAST_GATE)
            shares[j] = math.exp(gate[j])
            total += shares[j]
        for j in range(len(gate)):
            shares[j] /= total
