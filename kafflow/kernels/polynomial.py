"""The polynomial kernel."""

import math
from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from kafflow.arguments import real_table
from kafflow.errors import UsageError
from kafflow.kernels.base import Kernel, Profile
from kafflow.native import Array, inlined
from kafflow.native.vectors import Vector
from kafflow.settings import Count, NonNegative

_MOST_FEATURES = 100_000


class _Profile(Profile):
    degree: int
    offset: float

    def __init__(self, degree: int, offset: float) -> None:
        self.degree, self.offset = degree, offset

    @inlined
    def apply(self, values: Vector) -> Vector:
        power = base = values + self.offset
        for _ in range(1, self.degree):
            power = power * base
        return power


class Polynomial(Kernel):
    """(uᵀv + offset) ** degree: a Volterra series, without listing its terms."""

    radial = False

    degree: Count = Field(2, le=32, description="The highest order of the terms.")
    offset: NonNegative = Field(1.0, description="The weight of the lower orders; 0 omits them.")

    def profile(self) -> Profile:
        """The compiled part."""
        return _Profile(self.degree, self.offset)

    def features(self, points: ArrayLike) -> Array:
        """For each point, the weighted monomials whose inner products are the kernel's values.

        >>> kernel = Polynomial(degree=2, offset=0)
        >>> x, z = kernel.features([[1, 2, 3], [4, 5, 6]])
        >>> round(float(x @ z), 9), float(kernel.gram([[1, 2, 3]], [[4, 5, 6]])[0, 0])
        (1024.0, 1024.0)
        """
        table = real_table(points, "points")
        if self.offset:
            table = np.c_[np.full(len(table), math.sqrt(self.offset)), table]
        count = math.comb(table.shape[1] + self.degree - 1, self.degree)
        if count > _MOST_FEATURES:
            raise UsageError(f"that makes {count:,} features; the most is {_MOST_FEATURES:,}")
        terms = combinations_with_replacement(range(table.shape[1]), self.degree)
        return np.column_stack(
            [math.sqrt(_orderings(term)) * table[:, term].prod(axis=1) for term in terms]
        )


def _orderings(factors: tuple[int, ...]) -> int:
    repeats = map(math.factorial, Counter(factors).values())
    return math.factorial(len(factors)) // math.prod(repeats)
