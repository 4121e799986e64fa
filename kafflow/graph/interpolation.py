"""The filters that read a signal between its samples."""

import numpy as np

from kafflow.native import Array

_KAISER_BETA = 9.0


def windowed_sincs(lags: Array, cutoff: float = 1) -> Array:
    """A low-pass filter of unit gain for each row of lags. `cutoff` is 1 at half the rate."""
    half = lags.shape[1] // 2
    taps = np.sinc(cutoff * lags) * np.i0(_KAISER_BETA * np.sqrt(1 - (lags / half) ** 2))
    return np.asarray(taps / taps.sum(axis=1, keepdims=True))
