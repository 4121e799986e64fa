"""Finds how long after the reference its echo arrives."""

import math

from kafflow.echo.layout import HISTORY, TINY, Layout
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.folds import total
from kafflow.native.tiles import (
    LANES,
    ComplexTiles,
    Tiles,
    conjugate,
    multiply_add,
    power,
    tile_of,
)
from kafflow.native.vectors import fma, square_root

LONGEST_DELAY_S = 1.05
UNKNOWN = -1

_FIRST_TILE, _TILES = 1, 12  # 250 to 3250 Hz, which every loudspeaker plays
_KEEP = 0.985  # the memory of the cross-spectra
_ALARM_FORGETS = 0.4  # how much a fresh alarm shortens it
_ABOVE_RIVALS = 1.4  # the peak must beat every distant lag by this factor,
_ABOVE_CHANCE = 2.5  # and chance by this one,
_HOLD = 4  # for this many frames
_BEFORE, _AFTER = 4, 10  # lags this near the peak belong to the same echo


class DelayFinder(Struct):
    """Scores each lag, in frames, by the coherence of the two whitened signals.

    A score is divided by what chance would give it, or the first sounds would lock falsely.
    """

    levels: Remembered[Tiles]
    earlier: Remembered[ComplexTiles]
    later: ComplexTiles
    cross: Remembered[ComplexTiles]
    chance: Remembered[Array]
    scores: Remembered[Array]
    usual_alarm: Remembered[float]
    peak: Remembered[int]
    held: Remembered[int]
    frames: Remembered[int]

    def __init__(self, layout: Layout) -> None:
        lags = math.ceil(LONGEST_DELAY_S * layout.rate / layout.hop)
        self.levels = Tiles.zeros(2, _TILES)
        self.earlier, self.later = ComplexTiles.zeros(HISTORY, _TILES), ComplexTiles.zeros(_TILES)
        self.cross = ComplexTiles.zeros(lags, _TILES)
        self.chance, self.scores = aligned_zeros((2, lags))

    @compiled
    def update(self, source: ComplexTiles, echo: ComplexTiles, alarm: float) -> int:
        """Take a frame of each signal. Returns the lag, or UNKNOWN while none stands out."""
        # Only a fresh alarm forgets: a lasting one would bar any lock.
        self.usual_alarm += 0.01 * (alarm - self.usual_alarm)
        keep = _KEEP / (1 + _ALARM_FORGETS * max(alarm - 4 * self.usual_alarm, 0.0))
        later, now = self.later, self.frames
        _whiten(source, self.levels[0], self.earlier[now % HISTORY])
        _whiten(echo, self.levels[1], later)
        # Odd and even lags take turns, which halves the work.
        for lag in range(now % 2, len(self.scores), 2):
            earlier, cross = self.earlier[(now - lag) % HISTORY], self.cross[lag]
            found = chance = tile_of(0)
            for i in range(_TILES):
                chance = fma(power(earlier[i]), power(later[i]), chance)
                cross[i] = updated = multiply_add(later[i], conjugate(earlier[i]), keep * cross[i])
                found += power(updated)
            self.chance[lag] = keep * keep * self.chance[lag] + total(chance)
            self.scores[lag] = total(found) / (self.chance[lag] + _TILES * LANES)
        self.frames += 1
        return self._decide()

    @inlined
    def _decide(self) -> int:
        scores, peak, best, rival = self.scores, 0, 0.0, 0.0
        for lag in range(len(scores)):
            if scores[lag] > best:
                peak, best = lag, scores[lag]
        for lag in range(len(scores)):
            if not peak - _BEFORE <= lag <= peak + _AFTER:
                rival = max(rival, scores[lag])
        stands_out = best > max(_ABOVE_RIVALS * rival, _ABOVE_CHANCE)
        self.held = self.held + 1 if stands_out and abs(peak - self.peak) <= 1 else 0
        self.peak = peak
        return peak if self.held >= _HOLD else UNKNOWN


@inlined
def _whiten(spectrum: ComplexTiles, levels: Tiles, whitened: ComplexTiles) -> None:
    """Give each bin unit size, unless it is far below its usual level."""
    for i in range(_TILES):
        value = spectrum[_FIRST_TILE + i]
        levels[i] += 0.02 * (power(value) - levels[i])
        whitened[i] = value * (1 / square_root(power(value) + 0.1 * levels[i] + TINY))
