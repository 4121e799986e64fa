"""A linear filter and a kernel filter, learnt together."""

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.model import Model
from kafflow.filters.parts.setting_types import Positions, chosen_inputs
from kafflow.filters.parts.tracker import Tracker, TrackerFilter
from kafflow.filters.tuning.stationary import build_stationary_model
from kafflow.native import Array
from kafflow.settings import Live, NonNegative, Positive


class Hybrid(TrackerFilter):
    """A linear filter on all inputs plus a kernel on a few, under one Kalman filter.

    A kernel cannot cover a long window, and a linear filter cannot bend. Most real systems have a
    long linear memory and a short nonlinear one, so this usually beats either alone.

    >>> import kafflow as kf
    >>> x = np.random.default_rng(0).normal(size=(2000, 16))
    >>> y = x.sum(axis=1) + np.cos(2 * x[:, 0])
    >>> model = kf.Hybrid(kernel=kf.Gaussian(width=1.0), kernel_inputs=[0])
    >>> bool(np.mean((model.run(x, y) - y)[1000:] ** 2) < 1e-3)
    True
    """

    kernel_inputs: Positions = Field(
        None, description="The positions, from 0, of the inputs that the kernel sees; else all."
    )
    linear_prior: Positive = Field(
        1.0, description="Each linear weight's prior variance over the kernel part's."
    )
    drift: Live[NonNegative] = Field(
        0.0, description="The share of the prior variance that a random walk adds at each sample."
    )
    threshold: Live[NonNegative] = Field(
        1e-5, description="The unexplained part that makes a new centre."
    )

    @property
    def _is_stationary(self) -> bool:
        return self.forgetting == 1 and self.drift == 0

    def model(self, inputs: int, targets: int, dtype: DTypeLike) -> Model:
        """Without a kernel width, the scales come from a sample of all the training data."""
        return build_stationary_model(
            self, inputs, targets, dtype, is_stationary=self._is_stationary
        )

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> Tracker:
        """A tracker whose state starts with a bias and the linear weights."""
        parts = 2 if np.dtype(dtype).kind == "c" else 1
        chosen = chosen_inputs("kernel_inputs", self.kernel_inputs, inputs // parts)
        columns = [parts * position + part for position in chosen for part in range(parts)]
        model = Tracker(self, columns, targets, linear=1 + inputs)
        model.threshold = self.threshold
        model.is_stationary = self._is_stationary
        model.drift, model.linear_drift = self.drift, self.drift * self.linear_prior
        model.covariance.stored.fill_diagonal(self.linear_prior, model.linear)
        return model

    @property
    def linear_weights(self) -> Array:
        """The bias, then a weight for each input (for complex data, for each of its two parts)."""
        model = self._model()
        return np.zeros(0) if model is None else self._per_target(model.linear_weights())
