"""A plain least-squares forecast."""

import math

from kafflow.filters.tuning.experts import Drift, LinearExpert
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.rows import padded_length
from kafflow.sensing.past import LAGS, OBSERVED, VALUE, Past

_PRIOR = 1e4
_HALF_TRUSTED = 2


class Autoregression(Struct):
    """Learns the change over a horizon from every sample alike, as `Auto` does not.

    Where rare bursts make most of the squared error, they are what there is to learn.
    """

    fit: LinearExpert
    horizon: int
    origin: Remembered[float]
    gain: Remembered[float]
    features: Array
    change: Array

    def __init__(self, horizon: int) -> None:
        self.fit, self.horizon = LinearExpert(LAGS, 1, Drift()), horizon
        self.fit.covariance.stored.fill_diagonal(_PRIOR, LAGS + 1)
        self.features, self.change = aligned_zeros(padded_length(LAGS + 2)), aligned_zeros(1)

    @compiled
    def step(self, past: Past) -> float:
        """Learn the row that has fallen due, and predict the next; NaN until it moves."""
        horizon = self.horizon
        if self.gain == 0:
            span = past.span(horizon)
            if not span > 0:
                return math.nan
            self.origin, self.gain = past.get(horizon, VALUE), 1 / span
        change = past.get(horizon, OBSERVED) - past.get(2 * horizon, VALUE)
        if math.isfinite(change) and past.has_lags(2 * horizon):
            self._look_back(past, 2 * horizon)
            self.change[0] = change
            self.fit.learn(self.features, self.change)
        self._look_back(past, horizon)
        # A fit is trusted less the further it must extrapolate.
        trust = 1 / (1 + (self.fit.leverage(self.features) / _HALF_TRUSTED) ** 4)
        self.fit.predict(self.features, self.change)
        return past.get(horizon, VALUE) + trust * float(self.change[0])

    @inlined
    def _look_back(self, past: Past, back: int) -> None:
        features = self.features
        past.write_lags(back, features[1:])
        features[0], features[1] = 1, features[1] - self.origin
        for k in range(1, LAGS + 1):
            features[k] *= self.gain
