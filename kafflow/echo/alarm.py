"""Tells a changed echo path from a near-end talker."""

from kafflow.echo.layout import TINY, Layout
from kafflow.native import Remembered, Struct, compiled
from kafflow.native.folds import total
from kafflow.native.tiles import ComplexTiles, Tiles, power, tile_of
from kafflow.native.vectors import lesser

_HIGHEST_HZ = 8000
_RATE = 0.4
_PRIOR = 10  # bins' worth of echo that it takes to raise the alarm
_THRESHOLD = 0.1


class Alarm(Struct):
    """`level` rises from 0 toward 1 once the echo estimate is no longer in the microphone.

    (|error|² - |microphone|²) / |estimate|² is near -1 while the filter fits, whoever talks, and
    near +1 within three frames of a jump or a change of path.
    """

    watched: int
    against: Remembered[float]
    evidence: Remembered[float]
    level: Remembered[float]

    def __init__(self, layout: Layout) -> None:
        self.watched = layout.tiles_below(_HIGHEST_HZ)

    @compiled
    def update(self, heard: ComplexTiles, error: ComplexTiles, near: Tiles) -> None:
        """Weigh one frame. `near` is the power of all that is not echo."""
        against = evidence = tile_of(0)
        for i in range(self.watched):
            echo = power(heard[i] - error[i])
            weight = 1 / (echo + power(heard[i]) + near[i] + TINY)
            against += weight * (power(error[i]) - power(heard[i])) * lesser(4 * weight * echo, 1)
            evidence += weight * echo
        self.against += _RATE * (total(against) - self.against)
        self.evidence += _RATE * (total(evidence) - self.evidence)
        self.level = max(self.against / (self.evidence + _PRIOR) - _THRESHOLD, 0.0)
