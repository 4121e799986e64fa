"""From a vector's lanes to one number: their sum, their greatest, and where that is."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import types

from kafflow.native.primitives import Operand, Site, primitive
from kafflow.native.vectors import VectorType, as_integers, as_vectors, greater_of, shuffle, splat


def _fold_parts(builder: Any, vector: Any, combine: Any, parts: int) -> Any:
    # Halving by hand fixes the order, so that every processor rounds alike.
    while vector.type.count > parts:
        halves = np.arange(vector.type.count).reshape(parts, 2, -1)
        vector = combine(*(shuffle(builder, vector, halves[:, i].ravel().tolist()) for i in (0, 1)))
    return vector


def _fold(builder: Any, vector: Any, combine: Any) -> Any:
    return builder.extract_element(_fold_parts(builder, vector, combine, 1), ir.IntType(32)(0))


@primitive(lambda vector: VectorType(vector.dtype, 4))
def totals(site: Site, vector: Operand) -> Any:
    """The `total` of each quarter, in half the instructions."""
    return _fold_parts(site.builder, vector.value, site.builder.fadd, 4)


@primitive(lambda vector: VectorType(vector.dtype, 4))
def greatests(site: Site, vector: Operand) -> Any:
    """The `greatest` of each quarter."""
    return _fold_parts(site.builder, vector.value, partial(greater_of, site.builder), 4)


@primitive(lambda vector: vector.dtype)
def total(site: Site, vector: Operand) -> Any:
    """The sum of the lanes."""
    return _fold(site.builder, vector.value, site.builder.fadd)


@primitive(lambda vector: vector.dtype)
def greatest(site: Site, vector: Operand) -> Any:
    """The greatest of the lanes."""
    return _fold(site.builder, vector.value, partial(greater_of, site.builder))


@primitive(lambda vector: types.boolean)
def any_nan(site: Site, vector: Operand) -> Any:
    """Whether any lane is NaN."""
    unordered = site.builder.fcmp_unordered("uno", vector.value, vector.value)
    bits = site.builder.bitcast(unordered, ir.IntType(vector.type.lanes))
    return site.builder.icmp_unsigned("!=", bits, bits.type(0))


@primitive(lambda x, y: types.boolean)
def all_above(site: Site, x: Operand, y: Operand) -> Any:
    """Whether x > y in every lane."""
    is_above = site.builder.fcmp_ordered(">", *as_vectors(site, x, y))
    bits = site.builder.bitcast(is_above, ir.IntType(x.type.lanes))
    return site.builder.icmp_signed("==", bits, bits.type(-1))


@primitive(lambda vector, first, mask: vector)
def tagged(site: Site, vector: Operand, first: Operand, mask: Operand) -> Any:
    """Keys that order like the numbers, with first, first + 1, ... in the low bits of `mask`.

    The greater of two keys carries its index along, so finding where the greatest is costs little
    more than finding its value. Of equal negative numbers, the first wins. The numbers must be well
    short of overflow: a key is twice its number, which keeps that of 0 from being denormal.
    """
    builder, count, dtype = site.builder, vector.type.lanes, vector.type.dtype
    integer = types.Integer.from_bitwidth(dtype.bitwidth)
    start, low_bits = (splat(builder, site.cast(each, integer), count) for each in (first, mask))
    doubling = 1 << np.finfo(str(dtype)).nmant
    tags = builder.add(start, start.type([doubling + lane for lane in range(count)]))
    kept = builder.and_(as_integers(builder, vector.value), builder.not_(low_bits))
    return builder.bitcast(builder.add(kept, tags), vector.value.type)


@primitive(lambda key, mask: types.int64)
def tag_of(site: Site, key: Operand, mask: Operand) -> Any:
    """The index in one `tagged` key."""
    bits = site.builder.bitcast(key.value, ir.IntType(key.type.bitwidth))
    return site.builder.and_(site.builder.zext(bits, ir.IntType(64)), mask.value)
