"""The levels that go into and come out of an echo processor."""

import math

import numpy as np

from kafflow.echo.layout import OVERLAP, Layout
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.folds import greatest, total
from kafflow.native.tiles import LANES, Tiles, tile_of
from kafflow.native.vectors import above, greater, magnitude

FAR, MIC, OUTPUT, MIC_WHILE_FAR, OUTPUT_WHILE_FAR, FAR_CLIPPED, MIC_CLIPPED, HOPS = range(8)
SILENT = 1e-8
"""A power below this, -80 dB, is no signal."""

_RECENT_S = 0.5
_PLAYING = 1e-6
_AT_PEAK = 0.9999
_FEWEST_CLIPPED = 3  # samples at the peak in one hop: the crest of a wave has one or two


class Levels(Struct):
    """Sums over hops, `whole` for the run and `recent` with a short memory, indexed as above.

    Powers are means over samples and channels. The clipped entries are shares of the samples.
    """

    keep: float
    whole: Remembered[Array]
    recent: Remembered[Array]
    peaks: Remembered[Array]
    waiting: Remembered[Array]
    latest: Array

    def __init__(self, layout: Layout) -> None:
        self.keep = math.exp(-layout.hop / layout.rate / _RECENT_S)
        self.whole, self.recent, self.latest = aligned_zeros((3, HOPS + 1))
        self.peaks, self.waiting = aligned_zeros(2), aligned_zeros(OVERLAP)

    def means(self, recent: bool) -> Array:
        """The sums as means over time."""
        sums = np.array(self.recent if recent else self.whole)
        return np.asarray(sums / max(sums[HOPS], 1))

    @compiled
    def add(self, far: Tiles, mic: Tiles, output: Tiles) -> None:
        """Count a hop of each."""
        latest, waiting = self.latest, self.waiting
        # The output is some hops late, so the microphone's power waits as long.
        for i in range(OVERLAP - 1):
            waiting[i] = waiting[i + 1]
        latest[FAR], latest[FAR_CLIPPED] = self._measure(far, FAR)
        waiting[OVERLAP - 1], latest[MIC_CLIPPED] = self._measure(mic, MIC)
        latest[MIC], latest[OUTPUT], latest[HOPS] = waiting[0], _power_and_peak(output)[0], 1
        playing = self.recent[FAR] > _PLAYING * self.recent[HOPS]
        latest[MIC_WHILE_FAR] = playing * latest[MIC]
        latest[OUTPUT_WHILE_FAR] = playing * latest[OUTPUT]
        for i in range(len(latest)):
            self.whole[i] += latest[i]
            self.recent[i] = self.keep * self.recent[i] + latest[i]

    @inlined
    def _measure(self, hop: Tiles, side: int) -> tuple[float, float]:
        """The power, and the share of samples that lie flat against the highest peak so far."""
        mean, peak = _power_and_peak(hop)
        self.peaks[side] = max(self.peaks[side], peak)
        rail, counts = max(_AT_PEAK * self.peaks[side], 0.05), tile_of(0)
        for channel in range(len(hop) if peak > rail else 0):
            for i in range(hop.shape[1]):
                counts += above(magnitude(hop[channel, i]), rail)
        clipped = total(counts) if total(counts) >= _FEWEST_CLIPPED * len(hop) else 0.0
        return mean, clipped / (hop.size * LANES)


@compiled
def _power_and_peak(hop: Tiles) -> tuple[float, float]:
    squares = peaks = tile_of(0)
    for channel in range(len(hop)):
        for i in range(hop.shape[1]):
            squares += hop[channel, i] * hop[channel, i]
            peaks = greater(magnitude(hop[channel, i]), peaks)
    return total(squares) / (hop.size * LANES), float(greatest(peaks))
