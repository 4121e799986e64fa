"""KLMS with the complex Gaussian kernel."""

import cmath
import math

from numpy.typing import DTypeLike

from kafflow.filters.parts.expansion import Expansion
from kafflow.filters.parts.merging import MergingFilter
from kafflow.native import Array, aligned_zeros, compiled, inlined


class HolomorphicKLMS(Expansion):
    """f(z) = Σ weight · κ(z, centre), where κ(z, c) = exp(-Σ (z - conj c)² / (2 width²)).

    That is a complex square, so κ(z, z) is at least 1 and has no bound. The step is divided by it.
    """

    step_size: float
    exponent: float
    values: Array

    def __init__(
        self, settings: MergingFilter, inputs: int, targets: int, dtype: DTypeLike
    ) -> None:
        super().__init__(settings, inputs, targets, dtype)
        self.step_size = settings.step_size
        self.exponent = settings.kernel.gaussian_scale() * math.log(2)
        self.values = aligned_zeros(settings.budget, complex)

    @compiled
    def predict(self, x: Array, predictions: Array) -> None:
        """Evaluate f at x."""
        tiles, weights = self.dictionary.tiles, self.coefficients
        predictions[:] = 0
        for slot in range(self.dictionary.size):
            tile, lane, square = slot // tiles.shape[2], slot % tiles.shape[2], 0j
            for k in range(0, len(x), 2):
                gap = complex(x[k] - tiles[tile, k, lane], x[k + 1] + tiles[tile, k + 1, lane])
                square += gap * gap
            value = self.values[slot] = cmath.exp(self.exponent * square)
            for i in range(0, len(predictions), 2):
                term = complex(weights[i, slot], weights[i + 1, slot]) * value
                predictions[i] += term.real
                predictions[i + 1] += term.imag

    @compiled
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """Make x a centre. If every centre is more useful, correct their weights instead."""
        imaginary_power = 0.0
        for k in range(1, len(x), 2):
            imaginary_power += x[k] ** 2
        step_size = self.step_size * math.exp(4 * self.exponent * imaginary_power)
        slot = self.find_room(targets, predictions, step_size)
        if slot >= 0:
            self.dictionary.put(slot, x)
            self.coefficients[:, slot] = 0
            self._correct(slot, step_size + 0j, targets, predictions)
            self.mark_used(slot)
            return
        power = 1.0
        for value in self.values:
            power += abs(value) ** 2
        for slot in range(self.budget):
            gain = self.step_size * self.values[slot].conjugate() / power
            self._correct(slot, gain, targets, predictions)

    @inlined
    def _correct(self, slot: int, gain: complex, targets: Array, predictions: Array) -> None:
        for i in range(0, len(targets), 2):
            change = gain * complex(
                targets[i] - predictions[i], targets[i + 1] - predictions[i + 1]
            )
            self.coefficients[i, slot] += change.real
            self.coefficients[i + 1, slot] += change.imag
