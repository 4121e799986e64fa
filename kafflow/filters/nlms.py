"""Normalised least mean squares."""

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.linear import LinearFilter, LinearModel
from kafflow.filters.parts.onset_detector import OnsetDetector
from kafflow.filters.parts.setting_types import NormalizedStep
from kafflow.native import AddedInVersion2, Array, Remembered, inlined
from kafflow.native.rows import dot
from kafflow.settings import Positive

_GUARD = 0.01
_LEVEL_SAMPLES = 100_000
_MAX_LEVEL_RATIO = 100
_FAST_LEVEL_GROWTH = 1.1


class NLMS(LinearFilter):
    """Linear LMS whose step is divided by the input's power, so that units do not matter.

    With no `regularization`, weights that were fitted to noise while the input was nearly silent
    are discarded when the input starts.
    Sayed, Fundamentals of Adaptive Filtering, 2003.
    """

    step_size: NormalizedStep = 0.5
    regularization: Positive | None = Field(
        None, description="Added to ‖x‖² in the step; by default 1 % of its long-run mean."
    )

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(inputs, targets, self.model_dtype(dtype))
        model.step_size, model.regularization = self.step_size, self.regularization or 0.0
        model.onset = OnsetDetector(inputs, targets, self.model_dtype(dtype), self.step_size)
        return model


class _Model(LinearModel):
    """`level` is the long-run mean of ‖x‖², over the number of samples in `samples`."""

    step_size: float
    regularization: float
    level: Remembered[float]
    samples: Remembered[float]
    onset: AddedInVersion2[OnsetDetector]

    apply_weights = LinearModel.predict

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        if self.onset.is_unproven() and self.onset.is_unsafe(float(dot(x, x)), self.level):
            for i in range(len(predictions)):
                predictions[i] = 0
        else:
            self.apply_weights(x, predictions)

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        power = float(dot(x, x))
        if not power > 0:
            return
        guard = self.regularization
        if guard == 0:
            if self.onset.is_unsafe(power, self.level):
                self.onset.reset(self.coefficients)
            self.onset.score_sample(x, power, targets, predictions, self.coefficients)
            self._update_level(power)
            guard = _GUARD * self.level
        self.descend(x, targets, predictions, self.step_size / (guard + power))

    @inlined
    def _update_level(self, power: float) -> None:
        # If the level followed a silent input down, the weights would be fitted to the noise.
        if power < _GUARD * self.level and not self.onset.explains_fraction(0.1):
            return
        if power > _MAX_LEVEL_RATIO * self.level > 0:
            # A spike must not stall learning, so a rise is limited unless the target confirms it.
            power = _MAX_LEVEL_RATIO * self.level
            if self.onset.explains_fraction(0.5):
                self.level *= _FAST_LEVEL_GROWTH
        self.samples = min(self.samples + 1, _LEVEL_SAMPLES)
        self.level += (power - self.level) / self.samples
