"""Extended kernel recursive least squares."""

import math

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.kernel_sum import scale_row
from kafflow.filters.parts.ridge import RidgeFilter, RidgeModel
from kafflow.filters.parts.setting_types import Forgetting
from kafflow.native import Array, Remembered, inlined
from kafflow.native.triangles import row_start
from kafflow.settings import Live, NonNegative, Number

_FAINTEST = 1e-60


class EXKRLS(RidgeFilter):
    """Extended KRLS: a Kalman filter for an f that decays and takes a random walk.

    When the dictionary is full, the oldest sample is forgotten exactly.
    Liu, Park, Wang and Príncipe, IEEE TSP 57(10), 2009.
    """

    state_decay: Live[Number] = Field(
        0.9999, ge=0.5, le=1, description="The share of f left by a step."
    )
    drift: Live[NonNegative] = Field(
        0.02, description="The random walk's variance over the noise's."
    )
    forgetting: Forgetting = 1.0
    ridge_floor: NonNegative = Field(
        1e-4, le=1, description="Forgetting shrinks the ridge to no less than this share."
    )

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, "oldest")
        model.state_decay, model.drift = self.state_decay, self.drift
        model.forgetting, model.ridge = self.forgetting, self.regularization * self.forgetting
        model.least_ridge = self.ridge_floor * self.regularization
        return model


class _Model(RidgeModel):
    """The paper's Q is the inverse that `fit` keeps, and its βⁿρ is `ridge`."""

    state_decay: float
    drift: float
    forgetting: float
    least_ridge: float
    ridge: Remembered[float]

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        fit, decay, forgetting = self.fit, self.state_decay, self.forgetting
        fit.add(targets, self.ridge)
        full, growth = fit.trim() >= 0, decay**2 + self.drift * self.ridge
        self._fade(decay**2 / growth, growth / decay)
        if fit.dictionary.admitted == 1:
            first = forgetting / (decay**2 * forgetting + self.regularization * self.drift)
            self.ridge = forgetting**2 * self.regularization * first
        elif not full:
            # From then on the window forgets, where a ridge that went on falling would fit noise.
            self.ridge = min(max(self.ridge * forgetting / growth, self.least_ridge), 1 / _FAINTEST)

    @inlined
    def _fade(self, factor: float, targets_factor: float) -> None:
        """Scale Q, and the stored targets so that the weights, Q d, only decay."""
        fit, inverse, size = self.fit, self.fit.inverse, self.fit.dictionary.size
        scale_row(inverse.packed, math.sqrt(factor), row_start(size))
        for i in range(len(fit.means)):
            scale_row(fit.means[i], targets_factor, size)
        # A sample that has faded to nothing must go before its target overflows.
        if size > 1 and abs(inverse.packed[0]) < _FAINTEST:
            fit.drop(fit.oldest())
