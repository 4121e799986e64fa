"""Calls from compiled code to the functions of C libraries."""

import ctypes
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from kafflow.native.primitives import Operand, Site, primitive


@primitive(lambda address, *arguments: types.int64)
def call_c(site: Site, address: Operand, *arguments: Operand) -> Any:
    """Call the C function at `address`, whose parameters are all integers or pointers.

    If it returns a C `int`, only the low 32 bits of the result are defined.
    """
    values = [site.cast(argument, types.int64) for argument in arguments]
    function_type = ir.FunctionType(cgutils.intp_t, [cgutils.intp_t] * len(values))
    function = site.builder.inttoptr(address.value, function_type.as_pointer())
    return site.builder.call(function, values)


def get_function_address(library: ctypes.CDLL, name: str) -> int:
    """The address of a library's function, for `call_c`."""
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0
