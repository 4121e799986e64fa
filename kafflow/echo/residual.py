"""Learns how much echo the canceller leaves in one band."""

import math

import numpy as np

from kafflow.echo.layout import TINY
from kafflow.filters.qklms import QKLMS, QKLMSModel
from kafflow.kernels.gaussian import Gaussian
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined

_FILTER = QKLMS(kernel=Gaussian(width=2.16), step_size=0.17, quantization=1.53, budget=32)
_INPUTS = 4
_NOISE_RISE = 1.0016
_ECHO_RELEASE, _FAR_KEEP, _DOUBT_KEEP = 0.238, 0.9, 0.8
# The plain guess takes these shares of the echo, of all bands' echo, and of the filter's variance.
_FROM_ECHO, _FROM_OTHERS, _FROM_DOUBT = 0.4, 0.012, 6
_LEAST, _MOST = -7.0, 5.0  # the range of the learnt correction, in nepers of power
_CAUTION = 0.56  # a bias toward too much residual
_UPWARD, _DOWNWARD = 0.12, 0.6  # weights of errors: upward ones in double talk, and downward ones
_BIAS_STEP = 0.002


class ResidualBand(Struct):
    """A QKLMS filter learns the log ratio of the residual echo's power to a plain guess at it.

    The residual is what no linear filter or fixed curve explains, so its dependence on the levels
    of echo and reference has no known form. `surprise` is the log ratio of the error to all that
    was expected, which near-end speech makes large.
    """

    model: QKLMSModel
    bias: Remembered[float]
    frames: Remembered[int]
    error: Remembered[float]
    noise: Remembered[float]
    echo: Remembered[float]
    far: Remembered[float]
    doubt: Remembered[float]
    inputs: Array
    prediction: Array
    target: Array
    residual: float
    surprise: float

    def __init__(self) -> None:
        self.model = _FILTER.build(_INPUTS, 1, np.float32)
        self.inputs = aligned_zeros(_INPUTS, np.float32)
        self.prediction, self.target = aligned_zeros((2, 1), np.float32)

    @inlined
    def follow(self, error: float, echo: float, far: float, doubt: float) -> None:
        """Track the envelopes of these powers, and the noise floor under the error."""
        self.frames += 1
        self.error += max(0.2, 1 / self.frames) * (error - self.error)
        if self.error > TINY and (self.frames < 8 or self.noise == 0):
            self.noise = self.error
        elif self.error > TINY:
            self.noise = min(_NOISE_RISE * self.noise, 0.7 * self.noise + 0.45 * self.error)
        self.echo = max(echo, self.echo + _ECHO_RELEASE * (echo - self.echo))
        self.far, self.doubt = max(far, _FAR_KEEP * self.far), max(doubt, _DOUBT_KEEP * self.doubt)

    @compiled
    def predict(self, error: float, echo: float, overall: float) -> None:
        """Set `residual` and `surprise`. `overall` is the mean echo envelope of all bands."""
        guess = _FROM_ECHO * self.echo + _FROM_OTHERS * overall + _FROM_DOUBT * self.doubt + TINY
        inputs, noise = self.inputs, self.noise
        inputs[0], inputs[1] = math.log(guess + noise), math.log(overall + 0.1 * noise)
        inputs[2] = math.log(self.far + 1e-9)
        inputs[3] = 2 * math.log((echo + 0.03 * self.echo + TINY) / (self.echo + TINY))
        self.model.predict(inputs, self.prediction)
        self.residual = guess * math.exp(min(max(self.bias + self.prediction[0], _LEAST), _MOST))
        self.surprise = math.log((error + 0.3 * noise + TINY) / (self.residual + 1.3 * noise))

    @compiled
    def learn(self, near: float) -> None:
        """Correct the prediction. `near` is the probability that the near end is talking."""
        miss = min(max(self.surprise + _CAUTION, -2.0), 2.0)
        # A residual that is buried in noise cannot be measured.
        weight = self.residual / (self.residual + self.noise)
        if miss > 0 and self.echo > 3 * self.noise:
            weight += 0.02
        miss *= weight * ((1 - near) ** 2 + _UPWARD if miss > 0 else _DOWNWARD)
        self.bias = min(max(self.bias + _BIAS_STEP * miss, -6.0), 4.0)
        learnt = self.bias + self.prediction[0]
        if weight > 0.1 and (learnt < _MOST if miss > 0 else learnt > _LEAST):
            self.target[0] = self.prediction[0] + miss
            self.model.learn(self.inputs, self.target, self.prediction)
