"""The extreme learning machine."""

from typing import Literal

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.features import FeatureModel, Layer
from kafflow.filters.parts.network import NetworkFilter


class ELM(NetworkFilter):
    """The extreme learning machine: a linear filter on one layer of random units.

    Huang, Zhu and Siew, Neurocomputing 70, 2006.
    """

    activation: Literal["tanh", "logistic"] = Field("tanh", description="The units' function.")

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> FeatureModel:
        """A model that has learnt nothing."""
        weights, biases = self.draw(np.random.default_rng(self.seed), inputs)
        layer = Layer(weights, biases, self.activation, 1.0, float)
        return FeatureModel(layer, self.linear_model(self.units, targets, float))
