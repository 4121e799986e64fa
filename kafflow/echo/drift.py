"""Follows the difference between the loudspeaker's clock and the microphone's."""

import numpy as np

from kafflow.echo.layout import NOMINAL_HOP, Layout
from kafflow.native import Remembered, Struct, compiled
from kafflow.native.folds import total
from kafflow.native.tiles import (
    ComplexTiles,
    Tiles,
    complex_of,
    conjugate,
    imaginary_part,
    power,
    tile_of,
)

_HIGHEST_HZ = 8000
_PRIOR = 20  # the evidence that halves the loop's gain
_PROPORTIONAL, _INTEGRAL = 0.2, 0.003
_FASTEST = 1e-3 * NOMINAL_HOP  # 1,000 ppm


class DriftLoop(Struct):
    """A second-order loop on the slope of the phase error that all bins share.

    `turn` is the rotation that moves the room's taps by this frame's share of the drift.
    """

    frequencies: Tiles
    watched: int
    speed: Remembered[float]
    age: Remembered[float]
    turn: ComplexTiles

    def __init__(self, layout: Layout) -> None:
        self.frequencies = Tiles.of(np.pi * np.arange(layout.bins) / (2 * NOMINAL_HOP))
        self.watched, self.turn = layout.tiles_below(_HIGHEST_HZ), ComplexTiles.zeros(layout.tiles)

    def parts_per_million(self) -> float:
        """How fast the delay grows."""
        return 1e6 * self.speed / NOMINAL_HOP

    @compiled
    def update(self, estimate: ComplexTiles, error: ComplexTiles, precision: Tiles) -> None:
        """Compare the echo estimate with its error, whose inverse variance is `precision`."""
        frequencies = self.frequencies
        slopes = weights = tile_of(0)
        for i in range(self.watched):
            weight = precision[i] * frequencies[i]
            slopes += weight * imaginary_part(estimate[i] * conjugate(error[i]))
            weights += weight * frequencies[i] * power(estimate[i])
        evidence = total(weights)
        lateness = total(slopes) / (evidence + _PRIOR)
        self.age += evidence / (evidence + _PRIOR)
        haste = 1 + 4 / (1 + self.age / 100)
        self.speed = min(max(self.speed + _INTEGRAL * haste * lateness, -_FASTEST), _FASTEST)
        shift = _PROPORTIONAL * lateness + self.speed
        for i in range(len(frequencies)):
            # The tangent half-angle form has unit length, and needs no sine or cosine.
            half = frequencies[i] * (shift / 2)
            sine = -2 * half / (1 + half * half)
            self.turn[i] = complex_of(1 + sine * half, sine)
