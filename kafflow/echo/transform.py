"""From samples to overlapping spectra, and back."""

import numpy as np

from kafflow.echo.layout import OVERLAP, Layout
from kafflow.native import Array, Remembered, Struct, compiled, inlined
from kafflow.native.fft import RealFFT
from kafflow.native.folds import greatest, total
from kafflow.native.tiles import LANES, ComplexTiles, Tiles, power, tile_of
from kafflow.native.vectors import greater, magnitude


def _hann(layout: Layout) -> Array:
    return np.sin(np.pi * (np.arange(layout.frame) + 0.5) / layout.frame) ** 2


def analysis_window(layout: Layout) -> Array:
    """The window, scaled so that a sound has the same spectrum at every rate."""
    return _hann(layout) ** 0.75 * 32 / layout.frame


class Transform(Struct):
    """The spectrum of a windowed frame."""

    fft: RealFFT
    window: Tiles

    def __init__(self, layout: Layout) -> None:
        self.fft, self.window = RealFFT(layout.frame), Tiles.of(analysis_window(layout))

    @inlined
    def apply(self, frame: Tiles, spectrum: ComplexTiles) -> None:
        """Fill `spectrum`."""
        self.fft.forward(frame, self.window, spectrum)


class Analysis(Struct):
    """The latest frame of a signal, and its spectrum."""

    transform: Transform
    frame: Remembered[Tiles]
    spectrum: ComplexTiles

    def __init__(self, layout: Layout) -> None:
        self.transform = Transform(layout)
        self.frame = Tiles.zeros(layout.frame // LANES)
        self.spectrum = ComplexTiles.zeros(layout.tiles)

    @compiled
    def push(self, hop: Tiles) -> None:
        """Move on by one hop."""
        frame, kept = self.frame, len(self.frame) - len(hop)
        for i in range(len(frame)):
            frame[i] = frame[i + len(hop)] if i < kept else hop[i - kept]
        self.transform.apply(frame, self.spectrum)


class Synthesis(Struct):
    """Overlaps and adds frames. Spectra left as `Analysis` made them give the signal back."""

    fft: RealFFT
    window: Tiles
    frame: Tiles
    unfinished: Remembered[Tiles]

    def __init__(self, layout: Layout) -> None:
        squared = _hann(layout) ** 2
        self.fft = RealFFT(layout.frame)
        self.window = Tiles.of(squared / (OVERLAP * squared.mean()) / analysis_window(layout))
        self.frame, self.unfinished = Tiles.zeros(2, layout.frame // LANES)

    @compiled
    def pull(self, spectrum: ComplexTiles, hop: Tiles) -> None:
        """Add a frame, and fill `hop` with the samples that it completes."""
        frame, window, unfinished = self.frame, self.window, self.unfinished
        self.fft.inverse(spectrum, frame)
        for i in range(len(hop)):
            hop[i] = unfinished[i] + frame[i] * window[i]
        for i in range(len(hop), len(frame)):
            unfinished[i - len(hop)] = unfinished[i] + frame[i] * window[i]


@inlined
def total_power(spectrum: ComplexTiles) -> float:
    """The sum of a spectrum's squared magnitudes."""
    sums = tile_of(0)
    for i in range(len(spectrum)):
        sums += power(spectrum[i])
    return float(total(sums))


@inlined
def peak_of(samples: Tiles) -> float:
    """The greatest magnitude among samples."""
    peaks = tile_of(0)
    for i in range(len(samples)):
        peaks = greater(magnitude(samples[i]), peaks)
    return float(greatest(peaks))
