"""The time, for compiled code."""

import time
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from kafflow.native.primitives import Site, primitive


@primitive(lambda: types.float64)
def monotonic(site: Site) -> Any:
    """Seconds on a clock that never jumps. Reading it takes no lock."""
    builder, real = site.builder, ir.DoubleType()
    moment = cgutils.alloca_once(builder, ir.ArrayType(cgutils.intp_t, 2))
    kind = ir.FunctionType(cgutils.int32_t, [cgutils.int32_t, moment.type])
    read = cgutils.get_or_insert_function(builder.module, kind, "clock_gettime")
    builder.call(read, [cgutils.int32_t(time.CLOCK_MONOTONIC), moment])
    seconds, nanoseconds = (
        builder.sitofp(part, real) for part in cgutils.unpack_tuple(builder, builder.load(moment))
    )
    return builder.fadd(seconds, builder.fmul(nanoseconds, real(1e-9)))
