"""The saturation of a microphone and its converter."""

import math

from kafflow.echo.curve import CENTERS, PEAK_KEEP, KernelCurve, Shape
from kafflow.echo.layout import NOMINAL_HOP, TINY, Layout
from kafflow.echo.transform import Transform, analysis_window, peak_of
from kafflow.kernels.gaussian import Gaussian
from kafflow.native import Remembered, Struct, compiled, inlined
from kafflow.native.folds import total
from kafflow.native.tiles import LANES, ComplexTiles, Tiles, tile_of
from kafflow.native.vectors import Vector, greater, lesser, magnitude

_SHAPE = Shape(Gaussian(width=0.2), reach=2, bend=0.5, prior=10)
_LOUD = 0.3  # frames whose echo stays below this share of the peak are left alone
_TRUST, _FORGETTING = 0.025, 0.02
_QUIET = 1e-3  # errors below this share of the squared peak are no evidence
_WORTHWHILE = 0.07  # the curve applies only while it lessens the error by this much
# A curve that is fitted to a wrong estimate flattens it, and so hides the room from its filter.
# Hence it may change a sample by only this share, and is dropped at this level of alarm.
_MOST_CHANGE, _ALARMING = 0.6, 0.3


class Microphone(Struct):
    """Cuts the echo estimate off at the microphone's running peak, and bends it by a curve."""

    curve: KernelCurve
    transform: Transform
    unwindow: Tiles
    peak: Remembered[float]
    benefit: Remembered[float]
    samples: Tiles
    frame: Tiles
    rows: Tiles
    errors: Tiles

    def __init__(self, layout: Layout) -> None:
        window = analysis_window(layout)
        self.curve, self.transform = KernelCurve(layout, _SHAPE), Transform(layout)
        # The window's ends cannot be divided out, so they stay faded.
        self.unwindow = Tiles.of(window / (window**2 + 0.01 * window.max() ** 2))
        self.samples, self.frame = Tiles.zeros(2, layout.frame // LANES)
        self.rows = Tiles.zeros(CENTERS, layout.hop // LANES)
        self.errors = Tiles.zeros(layout.hop // LANES)

    @compiled
    def saturate(self, heard: Tiles, echo: ComplexTiles, alarm: float, learns: bool) -> None:
        """Change the spectrum `echo` to what the microphone made of it in the frame `heard`."""
        frame, samples, window = self.frame, self.samples, self.transform.window
        self.peak = peak = max(PEAK_KEEP * self.peak, peak_of(heard))
        self.transform.fft.inverse(echo, samples)
        for i in range(len(frame)):
            frame[i] = samples[i] * self.unwindow[i]
            samples[i] /= window[i]
        loudest = peak_of(frame)
        if loudest <= _LOUD * peak:
            return
        for i in range(len(frame) if loudest > peak else 0):
            samples[i] = _within(samples[i], tile_of(peak))
        if alarm > _ALARMING:
            self.curve.forget()
            self.benefit = 0.0
        else:
            self.curve.evaluate(frame, peak)
            if learns:
                self._learn(heard, samples)
        for i in range(len(frame) if self.benefit >= _WORTHWHILE else 0):
            most = _MOST_CHANGE * lesser(magnitude(frame[i]), peak)
            samples[i] += _within(self.curve.deviation[i], most)
        self.transform.apply(samples, echo)

    @inlined
    def _learn(self, heard: Tiles, unbent: Tiles) -> None:
        """Fit the hop in the middle of the frame, where the estimate is best."""
        curve, errors, square = self.curve, self.errors, self.peak**2
        first, samples = (len(heard) - len(errors)) // 2, len(errors) * LANES
        without = left = tile_of(0)
        for i in range(len(errors)):
            plain = heard[first + i] - unbent[first + i]
            errors[i] = plain - curve.deviation[first + i]
            without, left = without + plain * plain, left + errors[i] * errors[i]
        before, after = total(without) / samples + TINY, total(left) / samples + TINY
        scale = math.sqrt(_TRUST * NOMINAL_HOP / samples / (after + _QUIET * square))
        for i in range(len(errors)):
            errors[i] *= scale
            for m in range(CENTERS):
                self.rows[m, i] = scale * curve.features[m, first + i]
        curve.learn(self.rows, errors, _FORGETTING, 0.0)
        gained = (before - after) / (before + after + _QUIET * square)
        self.benefit += 0.05 * (gained - self.benefit)


@inlined
def _within(values: Vector, limit: Vector) -> Vector:
    return lesser(greater(values, limit * -1), limit)
