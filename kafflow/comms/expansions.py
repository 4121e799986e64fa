"""The nonlinear features of an equalizer: kernel values, or Volterra's products."""

import numpy as np

from kafflow.filters.parts.dictionary import Dictionary
from kafflow.filters.parts.monomials import Monomials
from kafflow.kernels.gaussian import Gaussian
from kafflow.native import Array, Struct, aligned_zeros, compiled


class Expansion(Struct):
    """Maps the `inputs` that an equalizer has gathered to a `row` of features. This has none."""

    inputs: Array
    row: Array

    def __init__(self, inputs: int = 0, features: int = 0) -> None:
        self.inputs = aligned_zeros(inputs, np.float32)
        self.row = aligned_zeros(features, np.float32)

    @compiled
    def expand(self, count: int) -> None:
        """Fill in the row."""


class KernelExpansion(Expansion):
    """The Gaussian kernel between the inputs, in units of its width, and each centre."""

    dictionary: Dictionary

    def __init__(self, inputs: int, budget: int) -> None:
        super().__init__(inputs)
        self.dictionary = Dictionary(Gaussian(width=1.0), inputs, budget, np.float32)
        self.row = self.dictionary.row

    @compiled
    def expand(self, count: int) -> None:
        """Fill in the row."""
        self.dictionary.compare(self.inputs)


class VolterraExpansion(Expansion):
    """Products of the inputs."""

    monomials: Monomials

    def __init__(self, monomials: Monomials) -> None:
        super().__init__(monomials.inputs, monomials.outputs)
        self.monomials = monomials

    @compiled
    def expand(self, count: int) -> None:
        """Fill in the row."""
        self.monomials.evaluate(self.inputs, self.row)
