"""The distortion of an amplifier and its loudspeaker, learnt through the room."""

from kafflow.echo.curve import CENTERS, PEAK_KEEP, KernelCurve, Shape, inner
from kafflow.echo.layout import Layout
from kafflow.echo.room import DENSE, RoomFilter
from kafflow.echo.transform import Transform, peak_of
from kafflow.kernels.gaussian import Gaussian
from kafflow.native import Remembered, Struct, compiled, inlined
from kafflow.native.folds import total
from kafflow.native.tiles import (
    LANES,
    ComplexTiles,
    Tiles,
    clear,
    multiply_add,
    power,
    tile_of,
)
from kafflow.native.vectors import lesser, square_root

_SHAPE = Shape(Gaussian(width=0.22), reach=1, bend=8, prior=30)
_HIGHEST_HZ = 4000  # it learns below this, and applies at every frequency
_LEAST_PEAK = 1e-4
_TRUST = 2  # the weight of one frame's equations,
_WARM_UP = 50  # which it reaches after this many frames full of echo
_FORGETTING, _LEAK = 0.02, 0.005  # for each such frame


class Loudspeaker(Struct):
    """Bends the reference as the loudspeaker does, so that the room filter's job is linear."""

    curve: KernelCurve
    transform: Transform
    peak: Remembered[float]
    experience: Remembered[float]
    features: Remembered[ComplexTiles]
    spectrum: ComplexTiles
    equations: ComplexTiles
    real_equations: Tiles

    def __init__(self, layout: Layout) -> None:
        tiles = layout.tiles_below(_HIGHEST_HZ)
        self.curve, self.transform = KernelCurve(layout, _SHAPE), Transform(layout)
        self.features = ComplexTiles.zeros(DENSE, CENTERS, tiles)
        self.spectrum = ComplexTiles.zeros(layout.tiles)
        # A row for each feature's echo, one for the whole echo, and one for its error.
        self.equations = ComplexTiles.zeros(CENTERS + 2, tiles)
        self.real_equations = self.equations.parts()

    @inlined
    def follow(self, hop: Tiles) -> None:
        """Keep the curve scaled to the newest samples of the reference."""
        self.peak = max(PEAK_KEEP * self.peak, peak_of(hop), _LEAST_PEAK)

    @compiled
    def play(self, frame: Tiles, number: int, played: ComplexTiles) -> None:
        """Distort a frame in place, and set `played` to its spectrum."""
        curve, spectrum, kept = self.curve, self.spectrum, self.features[number % DENSE]
        curve.evaluate(frame, self.peak)
        for i in range(len(frame)):
            frame[i] += curve.deviation[i]
        self.transform.apply(frame, played)
        for m in range(CENTERS):
            self.transform.apply(curve.features[m], spectrum)
            for i in range(kept.shape[1]):
                kept[m, i] = spectrum[i]

    @compiled
    def learn(self, room: RoomFilter, channel: int, newest: int) -> None:
        """Explain the room filter's error by the features, as its first taps would echo them."""
        equations, tiles, kalman = self.equations, self.equations.shape[1], room.kalman
        clear(equations)
        for lag in range(DENSE):
            features, tap = self.features[(newest - lag) % DENSE], lag * room.loudspeakers + channel
            for i in range(tiles):
                weight = kalman.weights[i, tap]
                for m in range(CENTERS):
                    equations[m, i] = multiply_add(weight, features[m, i], equations[m, i])
        audible = tile_of(0)
        for i in range(tiles):
            equations[CENTERS, i], equations[CENTERS + 1, i] = kalman.estimate[i], room.error[i]
            audible += lesser(room.precision[i] * power(kalman.estimate[i]), 1)
        activity = total(audible) / (tiles * LANES)
        self.experience += activity
        trust = _TRUST * min(self.experience / _WARM_UP, 1.0) ** 2
        for i in range(tiles):
            scale = square_root(trust * room.precision[i])
            for m in range(len(equations)):
                equations[m, i] *= scale
        rows = self.real_equations
        _remove_gain(rows, rows[CENTERS])
        self.curve.learn(rows, rows[CENTERS + 1], _FORGETTING * activity, _LEAK * activity)


@inlined
def _remove_gain(rows: Tiles, echo: Tiles) -> None:
    """Make each feature's echo orthogonal to the whole, or curve and room fight over the gain."""
    energy = inner(echo, echo) + 1e-3
    for m in range(CENTERS):
        along = inner(rows[m], echo) / energy
        for i in range(len(echo)):
            rows[m, i] -= along * echo[i]
