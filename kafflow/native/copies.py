"""Copies between arrays of any types, listed in Python and made in one compiled call."""

from typing import Any

import numpy as np
from numba.core import cgutils, types

from kafflow.native.compiler import compiled
from kafflow.native.memory import Array
from kafflow.native.primitives import Operand, Site, primitive
from kafflow.native.structs import Struct


@primitive(lambda target, source, size: types.none)
def _overwrite(site: Site, target: Operand, source: Operand, size: Operand) -> Any:
    """Copy bytes between addresses, or write zeros if the source is 0."""
    builder = site.builder
    to, start = (builder.inttoptr(each.value, cgutils.voidptr_t) for each in (target, source))
    with builder.if_else(cgutils.is_null(builder, start)) as (zeros, otherwise):
        with zeros:
            cgutils.memset(builder, to, size.value, 0)
        with otherwise:
            cgutils.raw_memcpy(builder, to, start, size.value, 1)


class Copies(Struct):
    """Pairs of a target and its source, of one size. A source of None stands for zeros."""

    spans: Array

    def __init__(self, pairs: list[tuple[Array, Array | None]]) -> None:
        self.pairs = pairs
        spans = [
            (target.ctypes.data, 0 if source is None else source.ctypes.data, target.nbytes)
            for target, source in pairs
        ]
        self.spans = np.array(spans, np.int64).reshape(-1, 3)

    @compiled
    def run(self) -> None:
        """Fill each target from its source."""
        spans = self.spans
        for i in range(len(spans)):
            _overwrite(spans[i, 0], spans[i, 1], spans[i, 2])

    @compiled
    def enter(self, count: int) -> None:
        """The same, for an `Entry`."""
        self.run()
