"""A Kalman filter with a full covariance in every frequency bin."""

import numpy as np

from kafflow.native import Array, Remembered, Struct, compiled
from kafflow.native.tiles import (
    ComplexTiles,
    Tiles,
    clear,
    complex_of,
    conjugate,
    multiply_add,
    power,
    real_part,
    tile_of,
)
from kafflow.native.vectors import greater


class KalmanBank(Struct):
    """Models each bin as y = Σ weight · input, with `taps[tile]` terms. Arrays are (tile, tap).

    Overlapping frames are strongly correlated, so a diagonal covariance would learn slowly. The
    full one outgrows the fast caches. So, as in `Covariance`, its update P -= g gᴴ / innovation
    waits for the next product g = P conj(input), and one triangle is read and written once a frame.
    """

    taps: Array
    inputs: ComplexTiles
    weights: Remembered[ComplexTiles]
    gains: Remembered[ComplexTiles]
    diagonal: Remembered[Tiles]
    triangle: Remembered[ComplexTiles]
    process_noise: Remembered[Tiles]
    inverse_innovation: Remembered[Tiles]
    estimate: ComplexTiles
    variance: Remembered[Tiles]
    sums: ComplexTiles

    def __init__(self, taps: Array) -> None:
        self.taps, shape = taps, (len(taps), int(taps.max()))
        self.inputs, self.weights, self.gains = ComplexTiles.zeros(3, *shape)
        self.diagonal, self.process_noise = Tiles.zeros(2, *shape)
        self.triangle = ComplexTiles.zeros(int(np.sum(taps * (taps - 1) // 2)))
        self.inverse_innovation, self.variance = Tiles.zeros(2, len(taps))
        self.estimate, self.sums = ComplexTiles.zeros(len(taps)), ComplexTiles.zeros(shape[1])

    @compiled
    def predict(self) -> None:
        """From `inputs`, set `estimate`, its `variance`, and the `gains` g."""
        triangle, sums, entry = self.triangle, self.sums, 0
        for tile in range(len(self.taps)):
            inputs, gains, diagonal = self.inputs[tile], self.gains[tile], self.diagonal[tile]
            taps, scale = self.taps[tile], self.inverse_innovation[tile]
            for i in range(taps):
                reduced = greater(diagonal[i] - scale * power(gains[i]), 0)
                diagonal[i] = reduced + self.process_noise[tile, i]
                downdate, own = gains[i] * (scale * -1), inputs[i]
                row = diagonal[i] * conjugate(own)
                for j in range(i):
                    at = np.uint64(entry + j)
                    triangle[at] = value = multiply_add(downdate, conjugate(gains[j]), triangle[at])
                    row += value * conjugate(inputs[j])
                    sums[j] = multiply_add(conjugate(value), conjugate(own), sums[j])
                sums[i] = row
                entry += i
            estimate, variance = complex_of(0, 0), tile_of(0)
            for i in range(taps):
                gains[i] = sums[i]
                estimate += self.weights[tile, i] * inputs[i]
                variance += real_part(inputs[i] * sums[i])
            self.estimate[tile], self.variance[tile] = estimate, greater(variance, 0)

    @compiled
    def evaluate(self) -> None:
        """Like `predict`, with the weights taken as certain. The covariance waits as it is."""
        for tile in range(len(self.taps)):
            estimate = complex_of(0, 0)
            for i in range(self.taps[tile]):
                estimate += self.weights[tile, i] * self.inputs[tile, i]
            self.estimate[tile], self.variance[tile] = estimate, tile_of(0)

    @compiled
    def clear_covariance(self) -> None:
        """Set P to zero. The next process noise then serves as the prior."""
        clear(self.triangle)
        clear(self.diagonal)
        clear(self.gains)
