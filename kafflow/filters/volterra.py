"""Volterra series and memory polynomials."""

from math import comb
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.errors import UsageError
from kafflow.filters.parts.model import Model
from kafflow.filters.parts.monomials import Monomials, Term, memory_terms, volterra_terms
from kafflow.filters.parts.setting_types import Positions, chosen_inputs
from kafflow.filters.rls import RLS
from kafflow.native import Array, aligned_zeros, inlined
from kafflow.native.rows import copy_values
from kafflow.settings import Count, Index

_MOST_TERMS = 4096


class Volterra(RLS):
    """RLS on the inputs and their products: the classical rival of a kernel filter.

    A Volterra series has every product up to its order; on complex data, those of odd order that
    fall into the signal's band. A memory polynomial has only x[i] |x[j]|^k, for j near i.
    Morgan, Ma, Kim, Zierdt and Pastalan, IEEE TSP 54(10), 2006.

    >>> import kafflow as kf
    >>> x = np.random.default_rng(0).normal(size=(200, 2))
    >>> model = kf.Volterra(order=2)
    >>> _ = model.run(x, x[:, 0] * x[:, 1])
    >>> model.predict([[2.0, 3.0]]).round(2)
    array([6.])
    """

    order: Count = Field(3, le=9, description="The highest degree of a product.")
    form: Literal["volterra", "memory_polynomial"] = Field(
        "volterra", description="Which products there are."
    )
    nonlinear_inputs: Positions = Field(
        None, description="The positions, from 0, of the inputs that form products; else all."
    )
    cross_lags: Index = Field(0, description="How far j may be from i, in a memory polynomial.")

    def _terms(self, inputs: int, is_complex: bool) -> list[Term]:
        positions = sorted(set(chosen_inputs("nonlinear_inputs", self.nonlinear_inputs, inputs)))
        count, is_series = len(positions), self.form == "volterra"
        degrees = (
            range(3, self.order + 1, 2) if is_complex and is_series else range(2, self.order + 1)
        )
        if is_series:
            halves = [
                (degree - is_complex * degree // 2, is_complex * degree // 2) for degree in degrees
            ]
            total = sum(comb(count + a - 1, a) * comb(count + b - 1, b) for a, b in halves)
        else:
            total = len(degrees) * count * min(2 * self.cross_lags + 1, count)
        if total > _MOST_TERMS:
            raise UsageError(
                f"Volterra would have {total:,} products, and at most {_MOST_TERMS:,} are allowed;"
                " lower its order, or give fewer nonlinear_inputs"
            )
        if is_series:
            return [
                term for each in degrees for term in volterra_terms(positions, each, is_complex)
            ]
        return [term for each in degrees for term in memory_terms(positions, each, self.cross_lags)]

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> Model:
        """RLS, behind the products."""
        is_complex = np.dtype(dtype).kind == "c"
        count = inputs // (1 + is_complex)
        monomials = Monomials(count, self._terms(count, is_complex), is_complex)
        return _Model(monomials, super().build(inputs + monomials.outputs, targets, dtype))


class _Model(Model):
    monomials: Monomials
    linear: Model
    features: Array

    def __init__(self, monomials: Monomials, linear: Model) -> None:
        self.monomials, self.linear = monomials, linear
        self.features = aligned_zeros(monomials.inputs + monomials.outputs)

    def weights(self) -> Array:
        """Those of the inputs themselves: the linear part."""
        weights = self.linear.weights()
        return weights[: len(weights) * self.monomials.inputs // len(self.features)]

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        copy_values(self.features, 0, x, 0, len(x))
        self.monomials.evaluate(x, self.features[len(x) :])
        self.linear.predict(self.features, predictions)

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        self.linear.learn(self.features, targets, predictions)
