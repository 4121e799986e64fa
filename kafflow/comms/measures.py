"""The figures by which a link or a model is judged."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from kafflow.native import Array

SEGMENT = 1024
_Z_95 = 1.959964


def wilson_interval(errors: float, trials: float) -> tuple[float, float]:
    """The 95 % confidence interval of a proportion. Wilson, JASA 22(158), 1927.

    >>> [round(bound, 4) for bound in wilson_interval(0, 1000)]
    [0.0, 0.0038]
    """
    middle, total = errors + _Z_95**2 / 2, trials + _Z_95**2
    half = _Z_95 * math.sqrt(errors * (1 - errors / trials) + _Z_95**2 / 4)
    return (middle - half) / total if errors else 0.0, min((middle + half) / total, 1.0)


def summed_spectra(samples: Array) -> Array:
    """The sum of the power spectra of half-overlapping segments, each under a Hann window."""
    if len(samples) < SEGMENT:
        return np.zeros(SEGMENT)
    segments = sliding_window_view(samples, SEGMENT)[:: SEGMENT // 2]
    return np.asarray(np.sum(np.abs(np.fft.fft(segments * np.hanning(SEGMENT))) ** 2, axis=0))


def band_power(spectrum: Array, center: float, bandwidth: float) -> float:
    """The power in a band of a spectrum in FFT order. Frequencies are shares of the sample rate."""
    distances = np.abs(np.fft.fftfreq(len(spectrum)) - center)
    return float(spectrum @ np.clip((bandwidth / 2 - distances) * len(spectrum) + 0.5, 0, 1))


def leakage_ratios(spectrum: Array, bandwidth: float, spacing: float) -> tuple[float, float]:
    """The power of the lower and of the upper adjacent channel, over that of the main one."""
    main = max(band_power(spectrum, 0, bandwidth), 1e-300)
    lower, upper = (band_power(spectrum, side, bandwidth) / main for side in (-spacing, spacing))
    return lower, upper
