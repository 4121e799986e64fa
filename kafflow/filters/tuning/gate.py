"""Keeps outliers from teaching more than ordinary samples do."""

import math

from kafflow.native import Array, Remembered, Struct, aligned_zeros, inlined

_DEVIATIONS = 8
_MEMORY = 256
_LEAST_POWER = 1e-12


class Gate(Struct):
    """Clips each target's error at eight of its recent deviations, or of those that were expected.

    A large error on new ground is thus news and no outlier. Clipped errors still raise the
    deviation, so a lasting change soon gets through.
    """

    powers: Remembered[Array]
    samples: Remembered[float]

    def __init__(self, targets: int) -> None:
        self.powers = aligned_zeros(targets)
        self.powers[:], self.samples = 1, 1

    @inlined
    def clip(self, targets: Array, predictions: Array, variances: Array) -> None:
        """Move standardised targets to within reach of their predictions. A variance may be NaN."""
        self.samples = min(self.samples + 1, _MEMORY)
        for i in range(len(targets)):
            usual = max(self.powers[i], _LEAST_POWER)
            reach = _DEVIATIONS * math.sqrt(variances[i] if variances[i] > usual else usual)
            error = min(max(targets[i] - predictions[i], -reach), reach)
            targets[i] = predictions[i] + error
            self.powers[i] += (error**2 - self.powers[i]) / self.samples
