"""A kernel that the user writes."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import Field, field_validator

from kafflow.errors import CompilationError, UsageError
from kafflow.kernels.base import DirectKernel
from kafflow.kernels.parts.measuring import Comparison, Operands
from kafflow.native import Array, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry


class Custom(DirectKernel):
    """Your own function of two inputs, compiled by Numba. It may loop, but not make arrays.

    In a graph file, write `function: !python module:name` and pass `--allow-python`. A saved filter
    holds only the function's name, and opens with `kafflow.load(path, kernel=...)`.

    >>> def overlap(u, v):
    ...     total = 0.0
    ...     for i in range(len(u)):
    ...         total += min(u[i], v[i])
    ...     return total
    >>> Custom(overlap).gram([[1, 2]], [[3, 1]])
    array([[2.]])
    """

    function: Callable[[Any, Any], float] = Field(description="κ(u, v), of two arrays.")
    assume_definite: bool = Field(False, description="Your word that it is positive definite.")

    @field_validator("function", mode="before")
    @classmethod
    def _check_function(cls, function: Any) -> Any:
        if isinstance(function, str):
            raise ValueError(
                f"is only the name {function!r}, which is never imported; tag it !python in a"
                " graph, or give kafflow.load the kernel"
            )
        source = getattr(function, "py_func", function)
        if not inspect.isfunction(source):
            raise ValueError(f"must be a Python or Numba function, got {function!r}")
        return source

    @property
    def positive_definite(self) -> bool:
        """No finite test can prove it. `is_mercer` tries it on your data."""
        return self.assume_definite

    def comparison(self, operands: Operands) -> Entry:
        """Compile the function now, so that its mistakes are told as such."""
        try:
            return Entry(_calling(self.function)(operands).fill).link()
        except CompilationError as error:
            raise UsageError(
                f"the kernel {self.function.__name__} must take two arrays, create none, and return"
                f" a number: {error}"
            ) from None


@cache
def _calling(function: Callable[[Any, Any], float]) -> Any:
    kernel = inlined(function)

    class Calling(Comparison):
        # This keeps it out of the disk cache, whose key does not cover the function.
        __module__ = "user"

        center: Array

        def __init__(self, operands: Operands) -> None:
            super().__init__(operands)
            self.center = aligned_zeros(len(self.point), self.point.dtype)

        @compiled
        def fill(self, count: int) -> None:
            for slot in range(count):
                tile, lane = divmod(slot, self.tiles.shape[2])
                for k in range(len(self.center)):
                    self.center[k] = self.tiles[tile, k, lane]
                self.row[slot] = kernel(self.point, self.center)

    return Calling
