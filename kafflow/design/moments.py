"""The exact moments of Gaussian kernel values, for Gaussian inputs.

With k the kernel values at the centres, R is E[kkᵀ], and T[C] is E[kkᵀ C kkᵀ]. The weights' error
has a covariance C, which each kind of dictionary writes in coordinates of its own.
"""

from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from kafflow.kernels.parts.points import squared_distances
from kafflow.native import Array


class Operators(NamedTuple):
    """In C's coordinates: R itself, the maps C → RC + CR and C → T[C], and the form C → tr(RC)."""

    correlation: Array
    decay: Array
    growth: Array
    excess: Array


class FixedDictionary:
    """Given centres. C's coordinates are its entries."""

    def __init__(self, centers: Array, covariance: Array, width: float) -> None:
        self._centers, self._covariance, self._width = centers, covariance, width
        self.correlation = self.moments(2)

    def moments(self, order: int) -> Array:
        """The mean product of the kernel values at any `order` centres, with an axis for each."""
        centers, square = self._centers, self._width**2
        widened = np.eye(len(self._covariance)) + order * self._covariance / square
        products = centers @ np.linalg.solve(widened, centers.T) / (order * square)
        gaps = squared_distances(centers, centers) / (order * square)
        axes = np.ix_(*[range(len(centers))] * order)
        apart = sum(gaps[pair] for pair in combinations(axes, 2))
        off_center = sum(products[pair] for pair in product(axes, axes))
        return np.asarray(np.exp(-(apart + off_center) / 2) / np.sqrt(np.linalg.det(widened)))

    def operators(self) -> Operators:
        """Matrices of the size's square on each side."""
        flat, identity = self.correlation.ravel(), np.eye(len(self.correlation))
        decay = np.kron(identity, self.correlation) + np.kron(self.correlation, identity)
        return Operators(flat, decay, self.moments(4).reshape(decay.shape), flat)

    def kernel_values(self, inputs: Array) -> Array:
        """k at each input."""
        return np.exp(-squared_distances(inputs, self._centers) / (2 * self._width**2))

    def coordinates(self, matrix: Array) -> Array:
        """A covariance's coordinates."""
        return matrix.ravel()


class RandomDictionary:
    """Centres drawn anew at each step, like the inputs.

    All are alike, so C has one value on its diagonal and one off it, which are its coordinates.
    """

    def __init__(self, size: int, covariance: Array, width: float) -> None:
        self._size, self._relative, self._width = size, covariance / width**2, width
        self.correlation = np.full((size, size), self.moment(1, 1))
        np.fill_diagonal(self.correlation, self.moment(2))

    def moment(self, *repeats: int) -> float:
        """The mean product of kernel values, in which different centres occur so many times."""
        spreads, counts = np.linalg.eigvalsh(self._relative), np.array(repeats)[:, np.newaxis]
        own = 1 + counts * spreads
        shared = 1 + spreads * (counts / own).sum(axis=0)
        return float(np.prod(shared * own.prod(axis=0)) ** -0.5)

    def operators(self) -> Operators:
        """Matrices of 2 by 2, from counting the ways in which four indices can coincide."""
        m, others, rest = self.moment, self._size - 1, self._size - 2
        decay = 2 * np.array([[m(2), others * m(1, 1)], [m(1, 1), m(2) + rest * m(1, 1)]])
        mixed = 2 * m(3, 1) + rest * m(2, 1, 1)
        apart = 2 * m(2, 2) + 4 * rest * m(2, 1, 1) + rest * (rest - 1) * m(1, 1, 1, 1)
        growth = np.array([[m(4) + others * m(2, 2), others * mixed], [mixed, apart]])
        correlation, used = self.coordinates(self.correlation), slice(min(self._size, 2))
        excess = self._size * correlation * np.array([1, others])[used]
        return Operators(correlation, decay[used, used], growth[used, used], excess)

    def kernel_values(self, inputs: Array) -> Array:
        """The mean of k at each input, over the centres' distribution."""
        widened, scaled = np.eye(len(self._relative)) + self._relative, inputs / self._width
        exponents = (scaled * np.linalg.solve(widened, scaled.T).T).sum(axis=1)
        values = np.exp(-exponents / 2) / np.sqrt(np.linalg.det(widened))
        return np.broadcast_to(values[:, np.newaxis], (len(inputs), self._size))

    def coordinates(self, matrix: Array) -> Array:
        """A covariance's coordinates."""
        return matrix[0, :2]
