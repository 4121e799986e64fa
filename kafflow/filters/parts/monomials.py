"""Products of inputs: the features of Volterra series and memory polynomials."""

from collections.abc import Sequence
from itertools import combinations_with_replacement, product

import numpy as np

from kafflow.native import Array, Struct, aligned_zeros, compiled

PLAIN, CONJUGATE, MAGNITUDE = range(3)
Term = tuple[tuple[int, int], ...]
"""The factors of a product: each is an input's position, and the form that it takes."""


def volterra_terms(positions: Sequence[int], degree: int, is_complex: bool) -> list[Term]:
    """Every product of one degree. Of complex inputs half are conjugated, rounded down.

    At an odd degree, those are the products that fall into a radio signal's own band.
    """
    conjugated = degree // 2 if is_complex else 0
    plain = combinations_with_replacement([(i, PLAIN) for i in positions], degree - conjugated)
    others = combinations_with_replacement([(i, CONJUGATE) for i in positions], conjugated)
    return [first + second for first, second in product(plain, others)]


def memory_terms(positions: Sequence[int], degree: int, cross_lags: int) -> list[Term]:
    """x[i] |x[j]|^(degree - 1), where j is within `cross_lags` of i."""
    pairs = ((i, j) for i, j in product(positions, repeat=2) if abs(i - j) <= cross_lags)
    return [((i, PLAIN), *[(j, MAGNITUDE)] * (degree - 1)) for i, j in pairs]


class Monomials(Struct):
    """Evaluates terms. `inputs` and `outputs` count real numbers, two for each complex one.

    `table` has a row for each term. It indexes `factors`: every form of each input, and then a 1.
    """

    table: Array
    factors: Array
    parts: int

    def __init__(self, inputs: int, terms: Sequence[Term], is_complex: bool) -> None:
        self.parts = 1 + is_complex
        self.inputs, self.outputs = self.parts * inputs, self.parts * len(terms)
        self.factors = aligned_zeros(3 * inputs + 1, complex)
        self.factors[-1] = 1
        self.table = np.full((len(terms), max(map(len, terms), default=1)), 3 * inputs)
        for row, term in zip(self.table, terms, strict=True):
            row[: len(term)] = [3 * position + form for position, form in term]

    def of_rows(self, rows: Array) -> Array:
        """`evaluate` for each row of a table."""
        features = np.empty((len(rows), self.outputs))
        self._evaluate_rows(np.ascontiguousarray(rows, float), features)
        return features

    @compiled
    def _evaluate_rows(self, rows: Array, features: Array) -> None:
        for t in range(len(rows)):
            self.evaluate(rows[t], features[t])

    @compiled
    def evaluate(self, x: Array, features: Array) -> None:
        """Fill the start of `features` with the terms of x."""
        factors, table, parts = self.factors, self.table, self.parts
        for i in range(len(factors) // 3):
            value = complex(x[parts * i], x[2 * i + 1] if parts == 2 else 0.0)
            factors[3 * i + PLAIN], factors[3 * i + CONJUGATE] = value, value.conjugate()
            factors[3 * i + MAGNITUDE] = abs(value)
        for term in range(len(table)):
            value = factors[table[term, 0]]
            for k in range(1, table.shape[1]):
                value *= factors[table[term, k]]
            features[parts * term] = value.real
            if parts == 2:
                features[2 * term + 1] = value.imag
