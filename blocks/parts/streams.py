"""Checks on a block's input streams, and the types in which it takes them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from kafflow.errors import UsageError
from kafflow.graph.block import Stream


def single_precision(inputs: Mapping[str, Stream]) -> np.dtype[Any]:
    """complex64 if any input is complex, and otherwise float32."""
    is_complex = any(stream.dtype.kind == "c" for stream in inputs.values())
    return np.dtype(np.complex64 if is_complex else np.float32)


def real_as(inputs: Mapping[str, Stream], dtype: DTypeLike) -> np.dtype[Any]:
    """The type for a block that takes real numbers only. Complex inputs are refused."""
    for stream in inputs.values():
        stream.real_only()
    return np.dtype(dtype)


def one_channel(inputs: Mapping[str, Stream], *ports: str) -> Stream:
    """The first input, once those at these ports, or else all, are known to be one channel wide."""
    for port, stream in inputs.items():
        if stream.width != 1 and port in (ports or inputs):
            raise UsageError(
                f"{port} must be one channel, but is {stream.width}; add a select block"
            )
    return next(iter(inputs.values()))


def complex_only(inputs: Mapping[str, Stream], why: str) -> None:
    """Refuse real inputs, for a reason such as "a frequency offset needs"."""
    for port, stream in inputs.items():
        if stream.dtype.kind != "c":
            raise UsageError(f"{why} complex I/Q samples, but its {port} is real")
