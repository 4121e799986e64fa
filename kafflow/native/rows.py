"""Vectorised operations on contiguous rows of numbers."""

from typing import Any

import numpy as np
from numba.core import cgutils
from numpy.typing import DTypeLike

from kafflow.native.compiler import inlined
from kafflow.native.folds import any_nan, greatest, tag_of, tagged, total
from kafflow.native.memory import Array, round_up
from kafflow.native.primitives import Operand, Site, primitive
from kafflow.native.vectors import (
    DOUBLE,
    NARROW,
    WIDE,
    fma,
    greater,
    lanes,
    load,
    load_first,
    store,
    zeros,
)

_HUGE = 2.0**120


def padded_length(count: int, dtype: DTypeLike = np.float64) -> int:
    """The length of a padded row: one that `WIDE` vectors cover exactly."""
    return round_up(count, WIDE // 8 // np.dtype(dtype).itemsize)


@primitive(lambda table, row, start, length: table.copy(ndim=1))
def section(site: Site, table: Operand, row: Operand, start: Operand, length: Operand) -> Any:
    """table[row, start : start + length], without the cost of clipping the bounds."""
    context, builder = site.context, site.builder
    whole = context.make_array(table.type)(context, builder, table.value)
    part = context.make_array(site.result_type)(context, builder)
    first = builder.add(builder.mul(row.value, builder.extract_value(whole.shape, 1)), start.value)
    if context.enable_boundscheck:
        last = builder.sub(builder.add(first, length.value), first.type(1))
        cgutils.do_boundscheck(context, builder, last, whole.nitems)
    size = context.get_abi_sizeof(context.get_data_type(table.type.dtype))
    data = builder.gep(whole.data, [first], inbounds=True)
    context.populate_array(
        part,
        data=data,
        shape=[length.value],
        strides=[first.type(size)],
        itemsize=size,
        meminfo=None,
    )
    return part._getvalue()


@inlined
def padded_dot(x: Array, y: Array, count: int) -> float:
    """The inner product of padded rows, one of which is zero from `count` on."""
    sums = zeros(x, DOUBLE)
    for i in range(0, count, lanes(sums)):
        sums = fma(load(x, i, sums), load(y, i, sums), sums)
    return total(sums)  # type: ignore[no-any-return]


@inlined
def dot(x: Array, y: Array) -> float:
    """The inner product of rows of any length; `y` may be the longer."""
    wide, narrow = zeros(x, WIDE), zeros(x, NARROW)
    done = 0
    while done + lanes(wide) <= len(x):
        wide = fma(load(x, done, wide), load(y, done, wide), wide)
        done += lanes(wide)
    for i in range(done, len(x), lanes(narrow)):
        left = len(x) - i
        narrow = fma(load_first(x, i, narrow, left), load_first(y, i, narrow, left), narrow)
    return total(narrow) + total(wide) if done else total(narrow)  # type: ignore[no-any-return]


@inlined
def add_scaled(y: Array, factor: float, x: Array, count: int) -> None:
    """y += factor * x, over the first `count` entries."""
    like = zeros(x, NARROW)
    whole = count - count % lanes(like)
    for i in range(0, whole, lanes(like)):
        store(y, i, fma(factor, load(x, i, like), load(y, i, like)))
    for i in range(whole, count):
        y[i] += factor * x[i]


@inlined
def multiply(product: Array, x: Array, y: Array) -> None:
    """product = x * y, over whole padded rows."""
    like = zeros(x, NARROW)
    for i in range(0, len(product), lanes(like)):
        store(product, i, load(x, i, like) * load(y, i, like))


def index_mask(length: int) -> int:
    """The `mask` that `padded_argmin` needs for rows of up to this length."""
    return (1 << (length - 1).bit_length()) - 1


@inlined
def padded_argmin(values: Array, count: int, mask: int) -> int:
    """Where the least of a padded row of magnitudes is, or 0. NaN counts as infinity.

    Values that differ only in the bits of `mask` count as equal, and the first of equals wins.
    """
    floor = zeros(values, WIDE) - _HUGE
    best = floor * 4
    for i in range(0, count, lanes(best)):
        best = greater(tagged(greater(load(values, i, best) * -1, floor), i, mask), best)
    return tag_of(greatest(best), mask)  # type: ignore[no-any-return]


@inlined
def all_finite(values: Array) -> bool:
    """Whether a contiguous array of real numbers holds neither NaN nor infinity."""
    probe = zeros(values, NARROW)
    for i in range(0, values.size, lanes(probe)):
        probe = fma(load_first(values, i, probe, min(values.size - i, 64)), 0, probe)
    return not any_nan(probe)


@inlined
def copy_values(target: Array, to: int, source: Array, start: int, count: int) -> None:
    """Copy between contiguous real arrays that do not overlap, by flat indices."""
    like = zeros(source, NARROW)
    whole = count - count % lanes(like)
    for i in range(0, whole, lanes(like)):
        store(target, to + i, load(source, start + i, like))
    for i in range(whole, count):
        target.flat[to + i] = source.flat[start + i]
