"""The shape of a symbol."""

import numpy as np

from kafflow.native import Array


def root_raised_cosine(times: Array, rolloff: float) -> Array:
    """The pulse of unit energy whose square in frequency is a Nyquist pulse; times in symbols.

    It is written as three sincs, one for the flat band and one for each skirt, so that it has no
    point where it divides by zero.
    """
    rising = np.sinc(rolloff * times + 0.25) * np.cos(np.pi * (times + 0.25))
    falling = np.sinc(rolloff * times - 0.25) * np.cos(np.pi * (times - 0.25))
    return np.asarray((1 - rolloff) * np.sinc((1 - rolloff) * times) + rolloff * (rising + falling))
