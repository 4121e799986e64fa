"""The nonlinearities of random features, on vectors."""

import math

import numpy as np
from numpy.typing import DTypeLike

from kafflow.native.compiler import inlined
from kafflow.native.exponentials import exp2
from kafflow.native.memory import Array
from kafflow.native.vectors import Vector, fma, lesser

_LARGEST_EXPONENT = 100.0


def cosine_constants(dtype: DTypeLike) -> Array:
    """What `cosine` needs: a number whose addition rounds to a whole one, then a polynomial.

    That is Taylor's for cos 2πt in t², economised by Chebyshev on |t| ≤ 1/2.
    """
    terms = [(-4 * math.pi**2) ** n / math.factorial(2 * n) for n in range(20)]
    series = np.polynomial.Polynomial(terms).convert(kind=np.polynomial.Chebyshev, domain=[0, 0.25])
    single = np.dtype(dtype) == np.float32
    polynomial = series.truncate(7 if single else 11).convert(kind=np.polynomial.Polynomial)
    return np.array([1.5 * 2.0 ** (23 if single else 52), *polynomial.coef[::-1]], dtype)


@inlined
def cosine(turns: Vector, constants: Array) -> Vector:
    """cos(2π turns), to a few units in the last place of 1."""
    fraction = turns - ((turns + constants[0]) - constants[0])
    # Turns too many to have a fraction still give a number between -1 and 1.
    square = lesser(fraction * fraction, 0.25)
    result = fma(constants[1], square, constants[2])
    for i in range(3, len(constants)):
        result = fma(result, square, constants[i])
    return result


@inlined
def logistic(x: Vector) -> Vector:
    """1 / (1 + exp(-x))."""
    return 1 / (1 + exp2(lesser(x * (-1 / math.log(2)), _LARGEST_EXPONENT)))
