"""The sizes of frames and spectra at each sample rate."""

from dataclasses import dataclass

from kafflow.errors import UsageError
from kafflow.native.tiles import LANES

OVERLAP = 4
"""Hops in a frame."""
HISTORY = 256
"""Frames of the reference that are kept: the longest delay, and the room's taps behind it."""
TINY = 1e-14
"""A power far below any signal's, which keeps ratios finite."""
NOMINAL_HOP = 128
"""The hop at 16 kHz. Constants that count samples are stated for it."""

_HOPS_A_SECOND = 125
_HOP_MULTIPLE = 32


@dataclass(frozen=True)
class Layout:
    """Frames last as nearly 32 ms as the transform allows, so no constant depends on the rate."""

    rate: float

    def __post_init__(self) -> None:
        if not 8000 <= self.rate <= 48000:
            raise UsageError(f"the rate must be from 8000 to 48000 Hz, got {self.rate:g}")

    @property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return int(self.rate / _HOPS_A_SECOND) // _HOP_MULTIPLE * _HOP_MULTIPLE

    @property
    def frame(self) -> int:
        """Samples in a frame."""
        return OVERLAP * self.hop

    @property
    def latency(self) -> int:
        """Samples by which the output lags the input."""
        return self.frame - 1

    @property
    def bins(self) -> int:
        """Bins in a spectrum."""
        return self.frame // 2

    @property
    def tiles(self) -> int:
        """Tiles in a spectrum."""
        return self.bins // LANES

    def tiles_below(self, frequency_hz: float) -> int:
        """How many of a spectrum's tiles lie below a frequency."""
        return min(round(frequency_hz / self.rate * self.frame / LANES), self.tiles)
