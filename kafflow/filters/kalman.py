"""The Kalman filter, with a linear filter's weights as its state."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, field_validator

from kafflow.arguments import Matrix
from kafflow.errors import UsageError
from kafflow.filters.base import Filter
from kafflow.filters.parts.linear import LinearModel
from kafflow.native import Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled, copy_values, dot
from kafflow.settings import Live, NonNegative, Number, Positive


class Kalman(Filter):
    """The Kalman filter for drifting linear weights: w ← transition · w + a random step.

    A number stands for that multiple of the identity matrix.
    Kalman, Journal of Basic Engineering 82(1), 1960.
    """

    shares_loop = True
    needs_float64 = True
    has_variance = True
    takes_complex = False

    transition: Annotated[Number, Field(ge=-1, le=1)] | Matrix = Field(
        1.0, description="The matrix that carries the weights from one sample to the next."
    )
    drift: NonNegative | Matrix = Field(1e-6, description="The covariance of the random step.")
    noise: Live[Positive] = Field(0.01, description="The noise's variance.")
    prior: Positive = Field(1.0, description="Each weight's variance at the start.")

    @field_validator("drift")
    @classmethod
    def _check_covariance(cls, drift: Any) -> Any:
        matrix = np.atleast_2d(drift)
        slack = 1e-12 * abs(matrix).max()
        symmetric = matrix.shape == matrix.T.shape and abs(matrix - matrix.T).max() <= slack
        if not symmetric or np.linalg.eigvalsh(matrix)[0] < -slack:
            raise ValueError("must be symmetric and positive semidefinite")
        return drift

    def _square(self, name: str, inputs: int) -> Array:
        given, matrix = np.array(getattr(self, name), float), aligned_zeros((inputs, inputs))
        if given.shape not in ((), matrix.shape):
            raise UsageError(f"{name} has the shape {given.shape}, but there are {inputs} inputs")
        matrix[:] = given if given.ndim else given * np.eye(inputs)
        return matrix

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(inputs, targets, dtype)
        model.transition = transition = self._square("transition", inputs)
        model.drift, model.noise = self._square("drift", inputs), self.noise
        model.mixes = not np.array_equal(transition, transition[0, 0] * np.eye(inputs))
        model.covariance, model.product = aligned_zeros((2, inputs, inputs))
        model.covariance[:] = self.prior * transition @ transition.T + model.drift
        model.gains, model.moved = aligned_zeros((2, inputs))
        return model


class _Model(LinearModel):
    """The covariance has already taken the next sample's step, and the weights have not."""

    transition: Array
    mixes: bool
    drift: Array
    noise: float
    covariance: Remembered[Array]
    product: Array
    gains: Array
    moved: Array
    innovation: float

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        self.evaluate(x, predictions)
        for k in range(len(x)):
            self.gains[k] = dot(x, self.covariance[k])
        self.innovation = self.noise + max(dot(x, self.gains), 0.0)

    @inlined
    def evaluate(self, x: Array, predictions: Array) -> None:
        for i in range(len(predictions)):
            predictions[i] = dot(x, self.coefficients[i])

    @inlined
    def estimate_variances(self, variances: Array) -> None:
        variances[:] = self.innovation

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        gains, moved, transition, size = self.gains, self.moved, self.transition, len(x)
        for i in range(len(targets)):
            weights = self.coefficients[i]
            for k in range(size):
                moved[k] = (
                    dot(transition[k], weights) if self.mixes else transition[k, k] * weights[k]
                )
            add_scaled(moved, (targets[i] - dot(x, moved)) / self.innovation, gains, size)
            copy_values(weights, 0, moved, 0, size)
        # Scaling both factors alike keeps the covariance exactly symmetric.
        for k in range(size):
            gains[k] /= math.sqrt(self.innovation)
        for k in range(size):
            add_scaled(self.covariance[k], -gains[k], gains, size)
        self._advance(size)

    @compiled
    def _advance(self, size: int) -> None:
        """P ← F P Fᵀ + Q."""
        covariance, transition, product = self.covariance, self.transition, self.product
        if not self.mixes:
            factor, drift = transition[0, 0] ** 2, self.drift
            for j in range(size):
                for k in range(size):
                    covariance[j, k] = factor * covariance[j, k] + drift[j, k]
            return
        for j in range(size):
            for k in range(size):
                product[j, k] = dot(transition[j], covariance[k])
        for j in range(size):
            for k in range(j + 1):
                entry = dot(product[j], transition[k]) + self.drift[j, k]
                covariance[j, k] = covariance[k, j] = entry
