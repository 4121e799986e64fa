"""Notices echo that the room filter has not modelled, such as after the volume is turned up."""

from kafflow.echo.layout import TINY, Layout
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled
from kafflow.native.folds import total
from kafflow.native.tiles import LANES, ComplexTiles, Tiles, conjugate, power, tile_of
from kafflow.native.vectors import square_root

GROUP = 4
"""Tiles that are judged together: 1 kHz."""

_RATE = 0.03
_BY_CHANCE = 0.05


class Coherence(Struct):
    """`excess` is, for each group of bins, how far the error coheres with the first taps."""

    phases: Remembered[ComplexTiles]
    excess: Array

    def __init__(self, layout: Layout, taps: int) -> None:
        self.phases = ComplexTiles.zeros(layout.tiles, taps)
        self.excess = aligned_zeros(layout.tiles // GROUP)

    @compiled
    def update(self, inputs: ComplexTiles, error: ComplexTiles, far: Tiles, near: Tiles) -> None:
        """Average the phase of the error against each tap's input. Faint frames count less."""
        phases = self.phases
        for group in range(len(self.excess)):
            most = 0.0
            for tap in range(phases.shape[1]):
                sums = tile_of(0)
                for i in range(GROUP * group, GROUP * (group + 1)):
                    product = error[i] * conjugate(inputs[i, tap])
                    size = square_root(power(product)) + 0.1 * square_root(far[i] * near[i]) + TINY
                    phases[i, tap] = mean = (1 - _RATE) * phases[i, tap] + product * (_RATE / size)
                    sums += power(mean)
                most = max(most, total(sums) / (GROUP * LANES) - _BY_CHANCE)
            self.excess[group] = most
