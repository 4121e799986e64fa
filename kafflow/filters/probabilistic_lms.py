"""Probabilistic least mean squares."""

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.base import Filter
from kafflow.filters.parts.linear import LinearModel
from kafflow.native import Array, Remembered, inlined
from kafflow.native.rows import add_scaled, dot
from kafflow.settings import Live, NonNegative, Positive, Share


class ProbabilisticLMS(Filter):
    """A Kalman filter with one variance for all weights: LMS whose step sets itself.

    Fernández-Bes, Elvira and Van Vaerenbergh, ICASSP 2015.
    """

    shares_loop = True
    has_variance = True
    takes_complex = False

    noise: Live[Positive] = Field(0.01, description="The noise's variance.")
    drift: Live[NonNegative] = Field(
        1e-6, description="The variance that a step adds to each weight."
    )
    prior: Positive = Field(1.0, description="Each weight's variance at the start.")
    state_decay: Share = Field(1.0, description="The share of the weights left by a step.")

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(inputs, targets, dtype)
        model.noise, model.drift, model.state_decay = self.noise, self.drift, self.state_decay
        model.variance = self.prior + self.drift
        return model


class _Model(LinearModel):
    noise: float
    drift: float
    state_decay: float
    variance: Remembered[float]
    power: float

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        self.power = dot(x, x)
        for i in range(len(predictions)):
            predictions[i] = dot(x, self.coefficients[i])

    @inlined
    def estimate_variances(self, variances: Array) -> None:
        variances[:] = self.variance * self.power + self.noise

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        gain, decay = self.variance / (self.variance * self.power + self.noise), self.state_decay
        for i in range(len(targets)):
            weights = self.coefficients[i]
            for k in range(len(x)):
                weights[k] *= decay
            add_scaled(weights, gain * (targets[i] - decay * predictions[i]), x, len(x))
        self.variance = self.variance * (1 - gain * self.power / len(x)) + self.drift
