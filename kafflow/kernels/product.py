"""A product of kernels."""

import numpy as np

from kafflow.kernels.parts.combining import Combination, Combining
from kafflow.kernels.parts.measuring import Operands
from kafflow.native.calls import Entry


class Product(Combination):
    """Π κ(u, v): inputs are alike only if all parts find them so, as for a season that changes."""

    def comparison(self, operands: Operands) -> Entry:
        """Multiply the parts' rows."""
        weights = np.ones(len(self.kernels))
        return Entry(Combining(operands, self.kernels, weights, multiplies=True).fill)
