"""The features by which a transmitter's output is modelled from its input."""

import math

import numpy as np

from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined

AHEAD, BEHIND = 16, 31
"""The lags that a model sees, around the strongest path."""
TAPS = AHEAD + 1 + BEHIND

# Each group of features covers a range of lags.
_KERNEL = (-1, 3)
_MEMORY = (-4, 20)
_IMAGE = (-4, 9)
_CUBIC = (-2, 5)
_SLOW_SAMPLES = (16.0, 64.0, 256.0, 1024.0)
# The weights of the later groups are expected to be this much smaller.
_MINOR = 0.07

KERNEL_INPUTS = 2 * len(range(*_KERNEL))
FEATURES = (
    KERNEL_INPUTS
    + 2 * (TAPS + 1 + len(range(*_IMAGE)) + len(range(*_CUBIC)) + 2 * len(range(*_MEMORY)))
    + len(_SLOW_SAMPLES)
)


class Envelope(Struct):
    """An amplifier does not know the carrier's phase, so all is turned by the current sample's.

    That leaves the kernel, which sees the first `KERNEL_INPUTS` features, far less to learn. The
    others are for the linear part: the long window, the mixer's leak and image, and the longer but
    weaker memory of the envelope. `turn` takes a target into this frame.
    """

    features: Array
    slow_powers: Remembered[Array]
    turn: Array

    def __init__(self) -> None:
        self.features, self.slow_powers = aligned_zeros(FEATURES), aligned_zeros(len(_SLOW_SAMPLES))
        self.turn = np.ones(1, complex)

    @inlined
    def _put(self, at: int, value: complex) -> int:
        self.features[at], self.features[at + 1] = value.real, value.imag
        return at + 2

    @compiled
    def describe(self, window: Array) -> None:
        """Set the features. The window has `TAPS` samples at about unit power, newest first."""
        size = abs(window[AHEAD])
        turn = self.turn[0] = window[AHEAD].conjugate() / size if size else 1 + 0j
        at = 0
        for lag in range(_KERNEL[0], _KERNEL[1]):
            at = self._put(at, turn * window[AHEAD + lag])
        for value in window:
            at = self._put(at, turn * value)
        at = self._put(at, turn)
        for lag in range(_IMAGE[0], _IMAGE[1]):
            at = self._put(at, _MINOR * turn * window[AHEAD + lag].conjugate())
        for lag in range(_CUBIC[0], _CUBIC[1]):
            value = window[AHEAD + lag]
            at = self._put(at, _MINOR / 2 * turn * value * (value.real**2 + value.imag**2))
        for lag in range(_MEMORY[0], _MEMORY[1]):
            value = window[AHEAD + lag]
            power = value.real**2 + value.imag**2
            at = self._put(at, _MINOR * size * turn * value)
            at = self._put(at, _MINOR * complex(math.sqrt(power), size * power / 2))
        for i, samples in enumerate(_SLOW_SAMPLES):
            self.slow_powers[i] += (size * size - 1 - self.slow_powers[i]) / samples
            self.features[at + i] = _MINOR * size * self.slow_powers[i]
