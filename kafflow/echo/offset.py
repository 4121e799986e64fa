"""Takes a converter's constant offset out of a signal."""

from kafflow.native import Remembered, Struct, compiled
from kafflow.native.folds import total
from kafflow.native.tiles import LANES, Tiles, tile_of

_MEMORY_HOPS, _FEWEST_HOPS = 125, 6
_STANDARD_ERRORS = 4
_NEGLIGIBLE = 1e-4


class Offset(Struct):
    """Subtracts a constant, which changes only when the signal's mean has clearly left it.

    An offset leaks into the lowest bins and skews the microphone's peaks. A high-pass filter would
    remove it too, but would also tilt clipped waves and alter signals that have none.
    """

    removed: Remembered[float]
    mean: Remembered[float]
    variance: Remembered[float]
    hops: Remembered[int]

    @compiled
    def remove(self, hop: Tiles) -> None:
        """Change a hop in place. Digital silence stays silent."""
        sums = squares = tile_of(0)
        for i in range(len(hop)):
            sums, squares = sums + hop[i], squares + hop[i] * hop[i]
        if total(squares) == 0:
            return
        self.hops = min(self.hops + 1, _MEMORY_HOPS)
        surprise = total(sums) / (len(hop) * LANES) - self.mean
        self.mean += surprise / self.hops
        self.variance += (surprise**2 * (1 - 1 / self.hops) - self.variance) / self.hops
        doubt = _STANDARD_ERRORS * (self.variance / self.hops) ** 0.5
        if self.hops >= _FEWEST_HOPS and abs(self.mean - self.removed) > max(doubt, _NEGLIGIBLE):
            # What came before the change would only slow the next estimate.
            self.removed, self.hops = self.mean, 0
        for i in range(len(hop)):
            hop[i] -= self.removed
