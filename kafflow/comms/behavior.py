"""Models of a transmitter's behaviour: the kernel model, and those that it is compared with."""

import math
from typing import Literal

import numpy as np

from kafflow.comms.envelope import AHEAD, FEATURES, KERNEL_INPUTS, TAPS, Envelope
from kafflow.errors import DataError
from kafflow.filters.hybrid import Hybrid
from kafflow.filters.parts.model import Model
from kafflow.filters.rls import RLS
from kafflow.filters.volterra import Volterra
from kafflow.kernels.gaussian import Gaussian
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled
from kafflow.native.calls import Entry

Kind = Literal["kernel", "linear_rls", "volterra"]

MOST_DELAY = 4096
_LEAST_LIKENESS = 0.3
# At unit power, two inputs of the kernel are typically 2.3 apart.
_WIDTH = 3.0
_NOISE = 0.01
_SETTLE_AFTER = 4096
_OUTLIER_DEVIATIONS = 8
_LEAST_OUTLIER = 0.5
_LEVEL_SAMPLES = 256


def level(samples: Array) -> float:
    """The deviation of Gaussian noise with the same peaks. Silence and outliers hardly move it."""
    sizes = np.abs(samples[samples != 0])
    return float(np.quantile(sizes, 0.99)) / math.sqrt(math.log(100)) if len(sizes) else 0.0


def find_delay(inputs: Array, targets: Array) -> int:
    """By how many samples the target's strongest path follows the input."""
    size = len(inputs) + MOST_DELAY + 1
    spectra = (np.fft.fft(each - each.mean(), 2 * size) for each in (targets, inputs))
    lags = np.arange(-MOST_DELAY, MOST_DELAY + 1)
    products = np.abs(np.fft.ifft(next(spectra) * next(spectra).conj())[lags])
    likeness = products / max(len(targets) * inputs[: len(targets)].std() * targets.std(), 1e-300)
    if likeness.max() < _LEAST_LIKENESS:
        raise DataError(
            f"the target is not a response to the input: within {MOST_DELAY:,} samples of delay,"
            f" their correlation is at most {likeness.max():.2f}; check that the two belong"
            " together and have the same rate and carrier"
        )
    # A signal that repeats matches as well a period later.
    near = lags[likeness >= 0.9 * likeness.max()]
    least = near[np.abs(near).argmin()]
    return int(lags[np.where(np.abs(lags - least) <= AHEAD, likeness, 0).argmax()])


class _Learner(Struct):
    """A model, and the rows that it works on. An outlier among the targets teaches nothing."""

    model: Model
    inputs: Array
    target: Array
    prediction: Array
    error_level: Remembered[float]

    def __init__(self, model: Model, inputs: Array, target: Array, prediction: Array) -> None:
        self.model, self.inputs, self.target, self.prediction = model, inputs, target, prediction
        self.error_level = 1.0

    @compiled
    def step(self, learning: int) -> None:
        target, prediction = self.target, self.prediction
        if not learning:
            self.model.evaluate(self.inputs, prediction)
            return
        self.model.predict(self.inputs, prediction)
        error = (target[0] - prediction[0]) ** 2 + (target[1] - prediction[1]) ** 2
        limit = max(_OUTLIER_DEVIATIONS**2 * self.error_level, _LEAST_OUTLIER**2)
        # Errors that stay large raise the level, and are then learnt from.
        self.error_level += (min(error, limit) - self.error_level) / _LEVEL_SAMPLES
        if error <= limit:
            self.model.learn(self.inputs, target, prediction)


def _model(kind: Kind, memory: int | None) -> Model:
    if kind == "kernel":
        return Hybrid(
            kernel=Gaussian(width=_WIDTH),
            kernel_inputs=tuple(range(KERNEL_INPUTS)),
            noise=_NOISE,
            # A Kalman filter's time constant is the root of its noise over its random walk.
            drift=_NOISE / memory**2 if memory else 0.0,
            settle_after=_SETTLE_AFTER,
        ).build(FEATURES, 2, float)
    forgetting = 1 - 1 / memory if memory else 1.0
    if kind == "linear_rls":
        return RLS(forgetting=forgetting).build(2 * (TAPS + 1), 2, complex)
    return Volterra(
        order=5,
        form="memory_polynomial",
        nonlinear_inputs=tuple(range(AHEAD - 2, AHEAD + 7)),
        cross_lags=1,
        widely_linear=True,
        forgetting=forgetting,
    ).build(2 * (TAPS + 1), 2, complex)


class Behavior(Struct):
    """Predicts a transmitter's output from a `window` of its input, and learns it.

    The window has `TAPS` samples and then a 1, for the receiver's offset. With a `memory`, it
    follows changes over about that many samples.
    """

    window: Array
    envelope: Envelope
    turns: bool
    learner: Entry
    rows: Array

    def __init__(self, kind: Kind, window: Array, memory: int | None) -> None:
        self.window, self.envelope, self.turns = window, Envelope(), kind == "kernel"
        self.rows = aligned_zeros((2, 2))
        inputs = self.envelope.features if self.turns else window.view(float)
        self.learner = Entry(_Learner(_model(kind, memory), inputs, *self.rows).step)

    @compiled
    def respond(self, target: complex, learning: bool) -> complex:
        """The prediction, made before the target is learnt."""
        if self.turns:
            self.envelope.describe(self.window[:TAPS])
        turn = self.envelope.turn[0]
        self.rows[0, 0], self.rows[0, 1] = (turn * target).real, (turn * target).imag
        self.learner.call(int(learning))
        return complex(self.rows[1, 0], self.rows[1, 1]) * turn.conjugate()  # type: ignore[no-any-return]
