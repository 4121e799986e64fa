"""Overlapping triangular bands, about as wide as the ear's."""

import numpy as np

from kafflow.echo.layout import Layout
from kafflow.native import Array, Struct, compiled
from kafflow.native.folds import total
from kafflow.native.tiles import LANES, Tiles, clear, tile_of
from kafflow.native.vectors import fma

_SPEECH_EDGES = (0, 4, 7, 10, 13, 17, 21, 26, 32, 39, 47, 56, 67, 80, 95, 112, 132, 155, 182, 215)
_HIGH_EDGES = (257, 330, 430, 560)  # in bins, of about 31 Hz


class Bands(Struct):
    """Maps between bins and `count` bands, of which the first `speech` lie below 8 kHz."""

    count: int
    speech: int
    shapes: Tiles
    spans: Array
    widths: Array

    def __init__(self, layout: Layout) -> None:
        starts = [edge for edge in (*_SPEECH_EDGES, *_HIGH_EDGES) if edge < 0.9 * layout.bins]
        edges = np.array([*starts, layout.bins + 1])
        self.count, self.speech = len(starts), min(len(starts), len(_SPEECH_EDGES))
        middles, bins = (edges[1:] + edges[:-1] - 1) / 2, np.arange(layout.bins)
        shapes = np.array([np.interp(bins, middles, peak) for peak in np.eye(self.count)])
        self.shapes, self.widths = Tiles.of(shapes), shapes.sum(axis=1)
        self.spans = np.array([np.flatnonzero(row)[[0, -1]] // LANES + [0, 1] for row in shapes])

    @compiled
    def gather(self, bins: Tiles, bands: Array) -> None:
        """Set each band to the mean of its bins."""
        for band in range(self.count):
            shape, sums = self.shapes[band], tile_of(0)
            for i in range(self.spans[band, 0], self.spans[band, 1]):
                sums = fma(shape[i], bins[i], sums)
            bands[band] = total(sums) / self.widths[band]

    @compiled
    def spread(self, bands: Array, bins: Tiles) -> None:
        """Set the bins by interpolating between the bands."""
        clear(bins)
        for band in range(self.count):
            shape, value = self.shapes[band], bands[band]
            for i in range(self.spans[band, 0], self.spans[band, 1]):
                bins[i] = fma(shape[i], value, bins[i])
