"""The state that linear filters share."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.base import Filter
from kafflow.filters.parts.model import Model
from kafflow.native import Array, Remembered, aligned_zeros, inlined
from kafflow.native.memory import real_type
from kafflow.native.rows import add_scaled, dot, padded_length


class LinearFilter(Filter):
    """The settings that linear filters share."""

    widely_linear: bool = Field(
        False,
        description="On complex data, weigh each input's conjugate too, as for I/Q imbalance.",
    )

    def model_dtype(self, dtype: DTypeLike) -> np.dtype[Any]:
        """The type to build a model for. A widely linear filter is a real one on both parts."""
        return real_type(dtype) if self.widely_linear else np.dtype(dtype)


class LinearModel(Model):
    """prediction = weightsᵀx, in real arithmetic for complex data too.

    A complex sample is two real observations of one real weight vector, the conjugate weights:
    x gives the real part of the target, and `turned`, which is -jx, the imaginary part.

    That layout has one row of `coefficients` for two entries of `targets`, so a plugin's subclass
    gets it only if it declares `strictly_linear`.
    Any other has a row for each entry, and is widely linear.
    """

    strictly_linear: ClassVar[bool] = True

    coefficients: Remembered[Array]
    complex: bool
    turned: Array

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # It is not inherited, as a subclass may index `coefficients` differently.
        if "strictly_linear" not in vars(cls):
            cls.strictly_linear = cls.__module__.startswith("kafflow.")

    def __init__(self, inputs: int, targets: int, dtype: DTypeLike) -> None:
        self._inputs = inputs
        self._dtype = np.dtype(dtype) if self.strictly_linear else real_type(dtype)
        self.complex = self._dtype.kind == "c"
        real, rows = real_type(dtype), targets // 2 if self.complex else targets
        self.coefficients = aligned_zeros((rows, padded_length(inputs, real)), real)
        self.turned = aligned_zeros(inputs, real)

    def weights(self) -> Array:
        """A weight for each input."""
        weights = self.coefficients[:, : self._inputs].copy().view(self._dtype).conj()
        return np.ascontiguousarray(weights.T).view(self.coefficients.dtype)

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """Filter x."""
        coefficients, turned = self.coefficients, self.turned
        if not self.complex:
            for i in range(len(predictions)):
                predictions[i] = dot(x, coefficients[i])
            return
        for k in range(0, len(x), 2):
            turned[k], turned[k + 1] = x[k + 1], -x[k]
        for i in range(len(coefficients)):
            predictions[2 * i] = dot(x, coefficients[i])
            predictions[2 * i + 1] = dot(turned, coefficients[i])

    @inlined
    def descend(self, x: Array, targets: Array, predictions: Array, step_size: float) -> None:
        """weights += step_size * error * conj(x)."""
        for i in range(len(targets)):
            row = self.coefficients[i // 2 if self.complex else i]
            correction = step_size * (targets[i] - predictions[i])
            add_scaled(row, correction, self.turned if self.complex and i % 2 else x, len(x))
