"""The `sign_lms` filter."""

import numpy as np
from numpy.typing import DTypeLike

from kafflow.filters.parts.linear import LinearFilter, LinearModel
from kafflow.native import Array, inlined
from kafflow.settings import Positive


class SignLMS(LinearFilter):
    """LMS that heeds only the sign of each error, so that an outlier moves it no further."""

    takes_complex = False

    step_size: Positive = 0.01

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> LinearModel:
        """A model that has learnt nothing."""
        model = _Model(inputs, targets, dtype)
        model.step_size = self.step_size
        return model


class _Model(LinearModel):
    step_size: float

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        for i in range(len(targets)):
            step = self.step_size * np.sign(targets[i] - predictions[i])
            for k in range(len(x)):
                self.coefficients[i, k] += step * x[k]
