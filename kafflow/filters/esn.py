"""The echo state network."""

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.features import Layer
from kafflow.filters.parts.model import Model
from kafflow.filters.parts.network import NetworkFilter
from kafflow.native import Array, Remembered, aligned_zeros, inlined
from kafflow.native.rows import copy_values
from kafflow.settings import Index, NonNegative, Share


class ESN(NetworkFilter):
    """The echo state network: a linear filter on a random reservoir, which remembers past inputs.

    Jaeger, GMD Report 148, 2001.
    """

    recurrent = True

    spectral_radius: NonNegative = Field(0.9, description="Near 1, the memory is long.")
    density: Share = Field(0.1, description="The share of connections that are not 0.")
    leak: Share = Field(1.0, description="The share of the state that each sample replaces.")
    washout: Index = Field(20, description="The first samples, which are not learnt.")

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        rng = np.random.default_rng(self.seed)
        reservoir = 2 * rng.random(out=aligned_zeros((self.units, self.units))) - 1
        reservoir *= rng.random(reservoir.shape) < self.density
        radius = abs(np.linalg.eigvals(reservoir)).max()
        # With no loop among the connections, the radius is 0 at any scale.
        reservoir *= self.spectral_radius / (radius if radius > 1e-9 else 1.0)
        weights, biases = self.draw(rng, inputs)
        model = _Model()
        model.layer = Layer(np.c_[reservoir, weights], biases, "tanh", 1.0, float)
        model.features = aligned_zeros(self.units + inputs + 1)
        model.features[-1] = 1
        model.linear = self.linear_model(len(model.features), targets, float)
        model.leak, model.washout = self.leak, self.washout
        return model


class _Model(Model):
    """The features are the state, the input and 1."""

    layer: Layer
    linear: Model
    features: Remembered[Array]
    leak: float
    washout: Remembered[int]

    def weights(self) -> Array:
        return self.linear.weights()

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        features, outputs, leak = self.features, self.layer.outputs, self.leak
        units = len(features) - len(x) - 1
        copy_values(features, units, x, 0, len(x))
        self.layer.apply(features[:-1])
        for k in range(units):
            features[k] += leak * (outputs[k] - features[k])
        self.linear.predict(features, predictions)

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        if self.washout > 0:
            self.washout -= 1
        else:
            self.linear.learn(self.features, targets, predictions)
