"""Prediction intervals that keep their promise whatever the errors' distribution."""

import math

from kafflow.native import Remembered, Struct, inlined

_SCALE_MEMORY = 24
_LARGEST_ERROR = 20
_PEAK_FADE = 0.999
_LEAST_RATE, _FIRST_RATE = 0.05, 1.5
_LARGEST_LOG = 12


class Interval(Struct):
    """A half-width: the recent mean absolute error, times a factor that tracks its quantile.

    The factor rises at each miss and falls at each hit, so that over time the share of hits is
    `coverage`. That is adaptive conformal inference (Gibbs and Candès, 2021).
    """

    coverage: float
    damping: float
    scale: Remembered[float]
    peak: Remembered[float]
    log_factor: Remembered[float]
    errors: Remembered[float]

    def __init__(self, coverage: float, horizon: int) -> None:
        # Hits are known late and come in runs, and a full step would swing.
        self.coverage, self.damping = coverage, 1 / math.sqrt(horizon)
        self.log_factor = math.log(-math.log(1 - coverage))  # right for Laplace's distribution

    @inlined
    def half_width(self) -> float:
        """NaN until an error is known."""
        return math.exp(self.log_factor) * self.scale if self.errors else math.nan

    @inlined
    def learn(self, error: float, half_width: float) -> None:
        """Take an absolute error, and the half-width that was given for it."""
        self.errors += 1
        if half_width > 0:
            rate = self.damping * max(_FIRST_RATE / math.sqrt(self.errors + 16), _LEAST_RATE)
            moved = self.log_factor + rate * ((error > half_width) - (1 - self.coverage))
            self.log_factor = min(max(moved, -_LARGEST_LOG), _LARGEST_LOG)
        # After a stuck spell the scale is near 0, so what is too large is judged by its peak.
        counted = min(error, _LARGEST_ERROR * self.peak) if self.peak > 0 else error
        self.scale += (counted - self.scale) / min(self.errors, _SCALE_MEMORY)
        self.peak = max(self.scale, _PEAK_FADE * self.peak)
