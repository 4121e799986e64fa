"""Everything that knows about Numba and LLVM: the compile decorator, structs and vectors."""

from kafflow.native.compiler import compiled, inlined
from kafflow.native.memory import Array, aligned_zeros
from kafflow.native.structs import AddedInVersion2, Remembered, Struct, StructList, Window

__all__ = [
    "AddedInVersion2",
    "Array",
    "Remembered",
    "Struct",
    "StructList",
    "Window",
    "aligned_zeros",
    "compiled",
    "inlined",
]
