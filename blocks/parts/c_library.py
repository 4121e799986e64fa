"""Loads the C libraries of the sound systems through ctypes."""

import ctypes
from collections.abc import Mapping
from typing import Any

# For each function's name: its result type, followed by its parameter types.
type Prototypes = Mapping[str, tuple[Any, ...]]


def load_library(file_name: str, prototypes: Prototypes) -> ctypes.CDLL:
    """Load a shared library and declare its functions. Raises `OSError` if it is absent."""
    library = ctypes.CDLL(file_name)
    for name, (result_type, *parameter_types) in prototypes.items():
        function = getattr(library, name)
        function.restype = result_type
        function.argtypes = parameter_types
    return library


def decode_string(value: bytes | None) -> str:
    """The text of a C string, or "" for NULL."""
    return (value or b"").decode(errors="replace")
