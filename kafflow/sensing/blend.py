"""Mixes a filter's prediction with guesses that need no learning."""

import math

from kafflow.filters.tuning.mixture import Mixture
from kafflow.native import Array, Struct, StructList, aligned_zeros, compiled

_SHARPNESS_AFTER_SURPRISE = 4


class Blend(Struct):
    """Keeps a filter from doing much worse than the best of some simple rules.

    It mixes twice over, with and without the filter's kernels, so that the two results differ by
    the kernels alone. Targets follow their predictions by `delay` calls of `score`.
    """

    mixtures: StructList[Mixture]
    cell: Array

    def __init__(self, opinions: int, delay: int) -> None:
        self.mixtures = StructList(
            Mixture(opinions, 1, delay, _SHARPNESS_AFTER_SURPRISE) for _ in range(2)
        )
        for mixture in self.mixtures:
            mixture.detects_drops = True
        self.cell = aligned_zeros(1)

    @compiled
    def mix(self, linear: bool, opinions: tuple[float, ...], low: float, high: float) -> float:
        """Mix opinions within a range. The first must be a number; others abstain with NaN."""
        mixture = self.mixtures[int(linear)]
        for expert in range(len(opinions)):
            mixture.opinions[expert, 0] = opinions[expert]
        mixture.confine(0, low, high)
        mixture.combine(len(opinions), self.cell)
        mixture.issue(self.cell)
        return float(self.cell[0])

    @compiled
    def score(self, target: float) -> None:
        """Take the next target that is due, or NaN for none. Call it once for each prediction."""
        self.cell[0] = target
        for mixture in self.mixtures:
            if math.isfinite(target):
                mixture.score(self.cell)
            else:
                mixture.pass_over()
