"""Recursive least squares."""

import math

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.linear import LinearFilter, LinearModel
from kafflow.filters.parts.model import Model
from kafflow.filters.parts.setting_types import Forgetting
from kafflow.native import Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled, dot, padded_length
from kafflow.native.symmetric import Covariance
from kafflow.settings import Positive

_BOUND = 1e10
_QUIETEST = 1e-100


class RLS(LinearFilter):
    """Linear recursive least squares: the exact fit, with old samples discounted.

    Silence, a tone or a stuck input make the textbook covariance grow until it overflows. Here it
    is bounded for each input, so the inputs that still vary go on being tracked.
    Haykin, Adaptive Filter Theory, 1996.
    """

    needs_float64 = True

    forgetting: Forgetting = 0.999
    regularization: Positive = Field(0.01, description="The ridge that the fit starts from.")

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> Model:
        """A model that has learnt nothing."""
        return _Model(self, inputs, targets, self.model_dtype(dtype))


class _Model(LinearModel):
    covariance: Covariance
    forgetting: float
    level: Remembered[float]
    features: Array
    gains: Array
    fade: Array

    def __init__(self, settings: RLS, inputs: int, targets: int, dtype: DTypeLike) -> None:
        self.covariance = Covariance(inputs)
        self.covariance.stored.fill_diagonal(1 / settings.regularization, inputs)
        super().__init__(inputs, targets, dtype)
        self.forgetting, self.level = settings.forgetting, settings.regularization
        self.features, self.gains, self.fade = aligned_zeros((3, padded_length(inputs + 1)))

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        power = dot(x, x)
        if power > 0:
            self.level = max(power, self.forgetting * self.level, _QUIETEST)
        self.fade[:] = math.sqrt(self._bound(len(x)) / self.forgetting)
        parts = 2 if self.complex else 1
        for part in range(parts):
            row = self.turned if part else x
            for k in range(len(x)):
                self.features[k] = row[k]
            innovation = self._observe(len(x), 1.0, part == 0)
            for i in range(len(self.coefficients)):
                error = targets[parts * i + part] - dot(row, self.coefficients[i])
                add_scaled(self.coefficients[i], error / innovation, self.gains, len(x))

    @compiled
    def _observe(self, size: int, noise: float, forget: bool) -> float:
        """Condition the covariance on `features`, and return the innovation's variance."""
        if forget:
            self.covariance.fade_and_multiply(self.features, self.gains, size, self.fade, None, 0.0)
        else:
            self.covariance.multiply(self.features, self.gains, size)
        innovation = noise + max(dot(self.features[:size], self.gains), 0.0)
        self.covariance.subtract_outer(self.gains, 1 / math.sqrt(innovation), size)
        return innovation

    @inlined
    def _bound(self, size: int) -> float:
        """Hold each variance near the bound. Returns a factor for all, if the level has leapt."""
        bound, largest = _BOUND / self.level, 0.0
        for k in range(size):
            largest = max(largest, self.covariance.diagonal(k))
        if largest > 4 * bound:
            return bound / largest
        if largest > bound:
            for k in range(size):
                if self.covariance.diagonal(k) > bound:
                    # Observing a weight to be what it already is shrinks only its variance.
                    self.features[:] = 0
                    self.features[k] = 1
                    self._observe(size, bound / 16, False)
        return 1.0
