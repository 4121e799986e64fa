"""Removes the echo that a canceller leaves, and fills the holes with comfort noise."""

import math

import numpy as np

from kafflow.echo.bands import Bands
from kafflow.echo.layout import TINY, Layout
from kafflow.echo.residual import ResidualBand
from kafflow.native import Array, Remembered, Struct, StructList, aligned_zeros, compiled, inlined
from kafflow.native.tiles import LANES, ComplexTiles, Tiles, power
from kafflow.native.vectors import greater, lesser, square_root

_ERROR, _ECHO, _FAR, _DOUBT, _TEXTURE, _RESIDUAL, _NOISE = range(7)  # rows of powers

_NEAR_MARGIN = 0.147  # surprise beyond this counts toward near-end speech,
_NEAR_RATE, _NEAR_AT = 0.4, 0.64  # which, once smoothed, is as likely as not at this level
_NEAR_KEEP = 0.982
_TEXTURE_RATE, _TEXTURE_FLOOR = 0.4, 0.3
_OVER_ALONE, _OVER_BOTH = 27.7, 0.8  # the residual's weight with the far end alone, and with both
_CLEAN_KEEP = 0.986
_GATE_DB = 40  # further attenuation with the far end alone
_LEAST_GAIN, _LEAST_GAIN_BOTH = 0.003, 0.1
# An alarm this high, from a filter that fitted in this share of frames, means the echo is lost.
_LOST_ALARM, _LOST_FIT = 0.3, 0.6
_LOST_FRAMES, _LOST_GAIN = 60, 0.1
_PHASE_BITS = 9


class Suppressor(Struct):
    """A decision-directed Wiener gain against the residual echo. It leaves noise as it is.

    Before each frame, set `far` to the power of the aligned reference, and `doubt` to the variance
    of the canceller's echo estimate, if that is known.
    """

    bands: Bands
    residuals: StructList[ResidualBand]
    bins: Tiles
    levels: Array
    far: Tiles
    doubt: Tiles
    texture: Remembered[Tiles]
    clean: Remembered[Tiles]
    surprise: Remembered[float]
    near: Remembered[float]
    activity: Remembered[float]
    fit: Remembered[float]
    lost_for: Remembered[int]
    phases: ComplexTiles
    seed: Remembered[int]

    def __init__(self, layout: Layout) -> None:
        self.bands = Bands(layout)
        self.residuals = StructList(ResidualBand() for _ in range(self.bands.count))
        self.bins = Tiles.zeros(_NOISE + 1, layout.tiles)
        self.levels = aligned_zeros((_NOISE + 1, self.bands.count))
        self.far, self.doubt = self.bins[_FAR], self.bins[_DOUBT]
        self.texture, self.clean = Tiles.zeros(2, layout.tiles)
        turns = np.random.default_rng(0).random(LANES << _PHASE_BITS)
        self.phases = ComplexTiles.of(np.exp(2j * np.pi * turns))

    @inlined
    def apply(self, heard: ComplexTiles, cancelled: ComplexTiles, alarm: float) -> None:
        """Change the spectrum `cancelled`, which a canceller made of `heard`, in place."""
        self._measure(heard, cancelled)
        self._estimate_residual()
        self._attenuate(cancelled, self._gate(alarm))

    @compiled
    def _measure(self, heard: ComplexTiles, cancelled: ComplexTiles) -> None:
        bins, texture = self.bins, self.texture
        for i in range(len(heard)):
            bins[_ERROR, i], bins[_ECHO, i] = power(cancelled[i]), power(heard[i] - cancelled[i])
            texture[i] += _TEXTURE_RATE * (bins[_ECHO, i] - texture[i])
            bins[_TEXTURE, i] = texture[i]
        for row in range(_TEXTURE + 1):
            self.bands.gather(bins[row], self.levels[row])

    @inlined
    def _estimate_residual(self) -> None:
        residuals, levels, speech = self.residuals, self.levels, self.bands.speech
        error, echo, overall, surprise = levels[_ERROR], levels[_ECHO], TINY, 0.0
        for b in range(len(residuals)):
            residuals[b].follow(error[b], echo[b], levels[_FAR, b], levels[_DOUBT, b])
            overall += residuals[b].echo / speech if b < speech else 0.0
        for b in range(len(residuals)):
            residuals[b].predict(error[b], echo[b], overall)
            if 0 < b < speech:
                surprise += max(residuals[b].surprise - _NEAR_MARGIN, 0.0) / (speech - 1)
        self.surprise += _NEAR_RATE * (surprise - self.surprise)
        self.near = max(
            1 / (1 + math.exp(6 - 6 * self.surprise / _NEAR_AT)), _NEAR_KEEP * self.near
        )
        for b in range(len(residuals)):
            residuals[b].learn(self.near)
            levels[_RESIDUAL, b] = residuals[b].residual
            levels[_NOISE, b] = min(residuals[b].noise, error[b])

    @compiled
    def _gate(self, alarm: float) -> float:
        """A gain for the whole frame: low with the far end alone, and while the echo is lost."""
        levels, audible, echo, error = self.levels, 0.0, 0.0, 0.0
        for b in range(self.bands.speech):
            audible += levels[_ECHO, b] / (levels[_ECHO, b] + self.residuals[b].noise + TINY)
            echo, error = echo + levels[_ECHO, b], error + levels[_ERROR, b]
        self.activity += 0.2 * (audible / self.bands.speech - self.activity)
        self.fit += 0.04 * self.activity * ((echo > 30 * error) - self.fit)
        lost = alarm > _LOST_ALARM and self.fit > _LOST_FIT
        self.lost_for = _LOST_FRAMES if lost else max(self.lost_for - 1, 0)
        alone = (1 - self.near) ** 2 * min(3 * self.activity, 1.0)
        return min(math.pow(10.0, -_GATE_DB / 20 * alone), _LOST_GAIN if self.lost_for else 1.0)

    @compiled
    def _attenuate(self, spectrum: ComplexTiles, gate: float) -> None:
        bins, clean, near = self.bins, self.clean, self.near
        for row in range(_TEXTURE, _NOISE + 1):
            self.bands.spread(self.levels[row], bins[row])
        weight = _OVER_ALONE ** (1 - near) * _OVER_BOTH**near
        for i in range(len(spectrum)):
            # Within a band, the residual has the harmonics of the echo.
            detail = lesser(self.texture[i] / (bins[_TEXTURE, i] + TINY), 6)
            detail = _TEXTURE_FLOOR + (1 - _TEXTURE_FLOOR) * detail
            residual, error = weight * bins[_RESIDUAL, i] * detail + TINY, bins[_ERROR, i]
            wanted = _CLEAN_KEEP * clean[i] + (1 - _CLEAN_KEEP) * greater(error - residual, 0)
            gain = wanted / (wanted + residual)
            clean[i] = gain * gain * error
            gain = greater(greater(gain, _LEAST_GAIN_BOTH * near) * gate, _LEAST_GAIN)
            comfort = square_root((1 - gain * gain) * bins[_NOISE, i])
            spectrum[i] = gain * spectrum[i] + comfort * self.phases[self._draw()]

    @inlined
    def _draw(self) -> int:
        """A random index into `phases`, from a linear congruential generator."""
        self.seed = (self.seed * 1664525 + 1013904223) & 0xFFFFFFFF
        return self.seed >> (32 - _PHASE_BITS)
