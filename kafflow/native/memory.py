"""Allocation of the arrays that compiled code works on."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kafflow.errors import MemoryLimitError

type Array = NDArray[Any]

_CACHE_LINE = 64
_allowance: ContextVar[list[int]] = ContextVar("allowance")


def _usable_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2


@contextmanager
def memory_limit(spent: int = 0) -> Iterator[None]:
    """Refuse allocations that, with the bytes `spent`, together pass half of the machine's memory.

    The system hands out untouched pages freely, so without this the failure would be the
    out-of-memory killer, hours into a run.
    """
    token = _allowance.set(_allowance.get([_usable_bytes() - spent]))
    try:
        yield
    finally:
        _allowance.reset(token)


def aligned_zeros(shape: int | tuple[int, ...], dtype: DTypeLike = np.float64) -> Array:
    """A zeroed array that starts on a cache line, charged to the enclosing `memory_limit`."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    allowance = _allowance.get([_usable_bytes()])
    if size > allowance[0]:
        raise MemoryLimitError(
            f"would not fit in memory: it needs at least {size / 2**30:,.1f} GiB, and"
            f" {allowance[0] / 2**30:,.1f} GiB are left of the half that kafflow may use"
        )
    allowance[0] -= size
    spare = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -spare.ctypes.data % _CACHE_LINE
    return spare[start : start + size].view(dtype).reshape(shape)


def real_type(dtype: DTypeLike) -> np.dtype[Any]:
    """The type itself, or that of the parts of a complex one."""
    return np.zeros(0, dtype).real.dtype


def precision(dtype: DTypeLike) -> float:
    """The relative spacing of a floating-point type's numbers."""
    return float(np.spacing(np.ones(1, dtype))[0])


def round_up(count: int, multiple: int) -> int:
    """The least multiple of `multiple` that is at least `count`."""
    return -(-count // multiple) * multiple
