"""Tells from an equalizer's own errors whether it still follows the signal."""

import numpy as np

from kafflow.native import Array, Remembered, Struct, inlined

SPELL = 512
LAST = 128
_LEAST_RISE = 1.35
_FEWEST_CHANGES = 8
_FAINTEST = 0.1
_TRIALS = 2048


def decision_error(estimates: Array, points: Array) -> float:
    """The mean squared distance from the estimates to their nearest points."""
    return float(np.mean(np.abs(estimates[:, np.newaxis] - points).min(axis=1) ** 2))


def unlocked_error(points: Array, rotates: bool) -> float:
    """The least `decision_error` without lock: on noise, or if the signal `rotates`, spinning."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=2 * _TRIALS).view(complex)
    spinning = np.resize(points, _TRIALS) * noise / np.abs(noise)
    if not np.iscomplexobj(points):
        noise, spinning = noise.real, spinning.real
    trials = [noise / noise.std(), spinning] if rotates else [noise / noise.std()]
    return min(decision_error(trial, points) for trial in trials)


def ends_astray(wrong: Array, alphabet_size: int) -> bool:
    """Whether the last of some decisions are `wrong` far more often than the others."""
    usual = wrong[:-LAST].mean() if len(wrong) >= 2 * LAST else 1.0
    return bool(wrong[-LAST:].mean() > max((1 - 1 / alphabet_size) / 3, 3 * usual))


class Lock(Struct):
    """Sums the squared decision errors over spells of symbols.

    Lock is lost in the first spell whose mean is nearer to that of noise than to the training's,
    whose decisions hardly change, or whose samples have faded: in silence, feedback can make clean
    decisions out of its own. `errors` and `symbols` cover the time until then.
    """

    threshold: Remembered[float]
    least_variance: Remembered[float]
    spell: Remembered[float]
    sample_sum: Remembered[float]
    sample_squares: Remembered[float]
    last: Remembered[int]
    changes: Remembered[int]
    errors: Remembered[float]
    symbols: Remembered[int]
    lost: Remembered[bool]

    def expect(self, locked: float, unlocked: float, variance: float) -> None:
        """Set the threshold between two mean squared errors, for samples of some variance."""
        self.least_variance = _FAINTEST * variance
        self.threshold = SPELL * max((locked + unlocked) / 2, _LEAST_RISE * locked)

    @inlined
    def add(self, index: int, squared_error: float, sample: float) -> None:
        """Count a decided symbol, and its own sample's real part."""
        if self.lost:
            return
        self.spell += squared_error
        self.sample_sum += sample
        self.sample_squares += sample * sample
        self.changes += index != self.last
        self.last, self.symbols = index, self.symbols + 1
        if self.symbols % SPELL == 0:
            variance = self.sample_squares / SPELL - (self.sample_sum / SPELL) ** 2
            is_silent = variance < self.least_variance or self.changes < _FEWEST_CHANGES
            if self.spell > self.threshold or is_silent:
                self.lost, self.symbols = True, self.symbols - SPELL
            else:
                self.errors += self.spell
            self.spell, self.changes = 0.0, 0
            self.sample_sum = self.sample_squares = 0.0
