"""A fixed random layer under a linear filter."""

import math
from typing import Literal, cast

import numpy as np
from numpy.typing import DTypeLike

from kafflow.filters.parts.linear import LinearModel
from kafflow.filters.parts.model import Model, Start
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.activations import cosine, cosine_constants, logistic
from kafflow.native.rows import padded_length
from kafflow.native.vectors import WIDE, fma, lanes, load, store, zeros

Activation = Literal["cosine", "tanh", "logistic"]
_LEAST_SINGULAR_VALUE = 1e-4


class Layer(Struct):
    """outputs = gain · activation(weights @ x + biases).

    The weights are stored as (tile, input, lane), with the biases as one more input. They are
    saved, as NumPy does not promise the same draws from one release to the next.
    """

    tiles: Remembered[Array]
    outputs: Array
    periodic: bool
    constants: Array
    gain: float
    shift: float

    def __init__(
        self, weights: Array, biases: Array, activation: Activation, gain: float, dtype: DTypeLike
    ) -> None:
        self.units, inputs = weights.shape
        length, width = padded_length(self.units, dtype), padded_length(1, dtype)
        # The cosine takes turns, and tanh(x) is 2 logistic(2x) - 1.
        factor = {"cosine": 1 / (2 * math.pi), "tanh": 2, "logistic": 1}[activation]
        table = np.pad(factor * np.c_[weights, biases], ((0, length - self.units), (0, 0)))
        self.tiles = aligned_zeros((length // width, inputs + 1, width), dtype)
        self.tiles[:] = table.reshape(-1, width, inputs + 1).transpose(0, 2, 1)
        self.outputs, self.constants = aligned_zeros(length, dtype), cosine_constants(dtype)
        self.periodic = activation == "cosine"
        self.gain, self.shift = (2 * gain, -gain) if activation == "tanh" else (gain, 0.0)

    @compiled
    def apply(self, x: Array) -> None:
        """Set `outputs`."""
        tiles, outputs, like = self.tiles, self.outputs, zeros(self.tiles, WIDE)
        for start in range(0, len(outputs), lanes(like)):
            at = start * (len(x) + 1)
            sums = load(tiles, at + len(x) * lanes(like), like)
            for k in range(len(x)):
                sums = fma(x[k], load(tiles, at + k * lanes(like), like), sums)
            store(outputs, start, sums)
        constants, periodic, gain, shift = self.constants, self.periodic, self.gain, self.shift
        for start in range(0, len(outputs), lanes(like)):
            sums = load(outputs, start, like)
            values = cosine(sums, constants) if periodic else logistic(sums)
            store(outputs, start, fma(gain, values, shift))


class FeatureModel(Model):
    """A linear model on the outputs of a layer."""

    layer: Layer
    linear: Model
    features: Array

    def __init__(self, layer: Layer, linear: Model) -> None:
        self.layer, self.linear, self.features = layer, linear, layer.outputs[: layer.units]

    def weights(self) -> Array:
        """A weight for each feature."""
        return self.linear.weights()

    def start_from(self, start: Start) -> None:
        """Take the least weights that give the function's values at its centres."""
        features = np.empty((len(start.centers), len(self.features)))
        for row, center in zip(features, start.centers.astype(self.features.dtype), strict=True):
            self.layer.apply(center)
            row[:] = self.features
        weights = np.linalg.lstsq(features, start.at(start.centers), _LEAST_SINGULAR_VALUE)[0]
        cast(LinearModel, self.linear).coefficients[:, : len(weights)] = weights.T

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """Map x to its features, and weigh them."""
        self.layer.apply(x)
        self.linear.predict(self.features, predictions)

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """Only the linear model learns."""
        self.linear.learn(self.features, targets, predictions)
