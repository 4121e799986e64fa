"""Powers of two, and their logarithms, of vectors."""

import math
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from kafflow.native.primitives import Operand, Site, primitive
from kafflow.native.vectors import (
    FEATURES,
    NARROW,
    VectorType,
    as_integers,
    concatenate,
    greater_of,
    lanewise,
    shuffle,
)


def _in_step(site: Site, vector: Any, bits: int) -> Any:
    """Make every register of a vector reach this point before any goes on.

    LLVM would otherwise finish one register's long chain of steps before it starts the next.
    """
    builder, count = site.builder, NARROW // bits
    if "+avx2" not in FEATURES or vector.type.count <= count:
        return vector
    parts = [
        shuffle(builder, vector, list(range(i, i + count)))
        for i in range(0, vector.type.count, count)
    ]
    kind = ir.FunctionType(parts[0].type, [parts[0].type])
    return concatenate(
        builder, [builder.asm(kind, "", "=v,0", [part], side_effect=True) for part in parts]
    )


@cache
def _exp2_coefficients(degree: int) -> list[float]:
    """A polynomial for 2**x on [-1/2, 1/2], exactly 1 at 0: Taylor's, economised by Chebyshev."""
    slope = np.polynomial.Polynomial([math.log(2) ** n / math.factorial(n) for n in range(1, 20)])
    series = slope.convert(kind=np.polynomial.Chebyshev, domain=[-0.5, 0.5]).truncate(degree)
    return [1.0, *map(float, series.convert(kind=np.polynomial.Polynomial).coef)]


@primitive(lambda x: x if isinstance(x, VectorType) else None)
def exp2(site: Site, x: Operand) -> Any:
    """2**x for x below the overflow limit, within 5 units in the last place.

    A polynomial gives 2**fraction, and the whole part is added to its exponent bits. Below the
    normal range, and for NaN, the result is exactly 0.
    """
    builder, kind, bits = site.builder, x.value.type, x.type.dtype.bitwidth
    degree, mantissa, bias = (5, 23, 127) if bits == 32 else (10, 52, 1023)

    def constant(value: float) -> Any:
        return kind([float(value)] * kind.count)

    def polynomial(coefficients: list[float], at: Any) -> Any:
        result, *others = map(constant, reversed(coefficients))
        for coefficient in others:
            result = _in_step(site, lanewise(site, "fmuladd", result, at, coefficient), bits)
        return result

    floor, rounder = constant(-bias), constant(1.5 * 2**mantissa)
    power = greater_of(builder, x.value, floor)
    rounded = builder.fadd(power, rounder)
    fraction = _in_step(site, builder.fsub(power, builder.fsub(rounded, rounder)), bits)
    coefficients = _exp2_coefficients(degree)
    if bits == 32:
        result = polynomial(coefficients, fraction)
    else:
        # Two short chains take less time than one long one.
        square, one = builder.fmul(fraction, fraction), constant(coefficients[0])
        odd = lanewise(site, "fmuladd", polynomial(coefficients[1::2], square), fraction, one)
        result = lanewise(site, "fmuladd", polynomial(coefficients[2::2], square), square, odd)
    whole = as_integers(builder, rounded)
    exponent = builder.shl(whole, whole.type([mantissa] * kind.count))
    return builder.bitcast(builder.add(as_integers(builder, result), exponent), kind)


@primitive(lambda x: x if x.dtype == types.float32 else None)
def log2(site: Site, x: Operand) -> Any:
    """The logarithm of positive, normal float32 numbers, to the precision of float32.

    x is 2**n * m with m within a factor √2 of 1, where the series of artanh converges at once.
    """
    builder, kind, bits = site.builder, x.value.type, as_integers(site.builder, x.value)

    def constant(value: float, like: Any = kind) -> Any:
        return like([value] * kind.count)

    least, shift = int(np.float32(math.sqrt(0.5)).view(np.int32)), constant(23, bits.type)
    whole = builder.ashr(builder.sub(bits, constant(least, bits.type)), shift)
    m = builder.bitcast(builder.sub(bits, builder.shl(whole, shift)), kind)
    ratio = builder.fdiv(builder.fsub(m, constant(1.0)), builder.fadd(m, constant(1.0)))
    square = builder.fmul(ratio, ratio)
    series, *others = (constant(2 / math.log(2) / n) for n in (7, 5, 3, 1))
    for coefficient in others:
        series = lanewise(site, "fmuladd", series, square, coefficient)
    return lanewise(site, "fmuladd", series, ratio, builder.sitofp(whole, kind))
