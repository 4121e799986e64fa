"""Detects an input that starts after a normalised filter has fitted the noise on its target."""

from numpy.typing import DTypeLike

from kafflow.filters.parts.linear import LinearModel
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.memory import real_type
from kafflow.native.rows import copy_values

# Fitted noise raises the error by about step_size / 2. Over this many samples divided by
# step_size, that rise is several standard errors.
_WINDOW_STEPS = 200
_VALIDATION_DELAY = 32
_ONSET_RATIO = 8
_DELAYED_ONSET_RATIO = 100


class OnsetDetector(Struct):
    """Compares a linear filter's recent errors with those of zero weights.

    Zero weights are better exactly when the weights' error exceeds the true weights. The output is
    then mostly error, and a rise in the input's power amplifies it. Only ratios of like quantities
    are compared, so the signals' units do not matter.

    `benefit` is the discounted sum of target² - error², and `target_energy` that of target². A
    filter can reduce correlated noise by tracking it, so `delayed_benefit` scores the weights of
    `_VALIDATION_DELAY` samples ago, once in that many samples. Weights from a single sample have
    no score yet, and are trusted only near its power, `previous_power`.
    """

    forgetting: float
    benefit: Remembered[float]
    target_energy: Remembered[float]
    delayed_benefit: Remembered[float]
    previous_power: Remembered[float]
    delayed_model: LinearModel
    delayed_predictions: Array
    countdown: Remembered[int]

    def __init__(self, inputs: int, targets: int, dtype: DTypeLike, step_size: float) -> None:
        self.forgetting = 1 - step_size / _WINDOW_STEPS
        self.delayed_model = LinearModel(inputs, targets, dtype)
        self.delayed_predictions = aligned_zeros(targets, real_type(dtype))

    @inlined
    def is_unproven(self) -> bool:
        """Whether zero weights would have done at least as well."""
        return self.benefit <= 0 or self.delayed_benefit < 0

    @inlined
    def is_unsafe(self, power: float, level: float) -> bool:
        """Whether the weights are overfitted and `power` is far above its mean, `level`."""
        if self.benefit == 0:
            return power > _ONSET_RATIO * self.previous_power > 0
        if power <= _ONSET_RATIO * level:
            return False
        return self.benefit < 0 or (
            self.delayed_benefit < 0 and power > _DELAYED_ONSET_RATIO * level
        )

    @inlined
    def explains_fraction(self, fraction: float) -> bool:
        """Whether the predictions remove more than `fraction` of the target's energy."""
        return self.benefit > fraction * self.target_energy

    @compiled
    def reset(self, weights: Array) -> None:
        """Set the filter's `weights` and their scores to zero."""
        weights[:] = 0
        self.benefit = 0.0
        self.target_energy = 0.0
        self.delayed_benefit = 0.0
        self.delayed_model.coefficients[:] = 0

    @inlined
    def score_sample(
        self, x: Array, power: float, targets: Array, predictions: Array, weights: Array
    ) -> None:
        """Add a sample to the scores. `power` is ‖x‖², and `weights` made `predictions`."""
        self.previous_power = power
        self.benefit = self.forgetting * self.benefit + _measure_benefit(targets, predictions)
        target_energy = self.forgetting * self.target_energy
        for i in range(len(targets)):
            target_energy += float(targets[i]) * targets[i]
        self.target_energy = target_energy
        self.countdown -= 1
        if self.countdown <= 0:
            self._score_delayed_weights(x, targets, weights)

    @compiled
    def _score_delayed_weights(self, x: Array, targets: Array, weights: Array) -> None:
        self.delayed_model.predict(x, self.delayed_predictions)
        benefit = _measure_benefit(targets, self.delayed_predictions)
        self.delayed_benefit = self.forgetting * self.delayed_benefit + benefit
        for i in range(len(weights)):
            copy_values(self.delayed_model.coefficients[i], 0, weights[i], 0, len(x))
        self.countdown = _VALIDATION_DELAY


@inlined
def _measure_benefit(targets: Array, predictions: Array) -> float:
    """Return Σ target² - error², in a form that does not cancel."""
    benefit = 0.0
    for i in range(len(targets)):
        prediction = float(predictions[i])
        benefit += prediction * (2 * targets[i] - prediction)
    return benefit
