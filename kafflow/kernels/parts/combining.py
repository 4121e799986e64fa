"""What a sum and a product of kernels share."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field, field_validator

from kafflow.kernels.base import DirectKernel, Kernel
from kafflow.kernels.parts.measuring import Comparison, Operands
from kafflow.native import Array, StructList, aligned_zeros, compiled
from kafflow.native.calls import Entry
from kafflow.native.vectors import WIDE, lanes, load, store, zeros

Parts = Annotated[
    tuple[Kernel, ...],
    Field(min_length=1, max_length=64, description="The parts. Each needs its width."),
]


class Combination(DirectKernel):
    """A kernel made of others."""

    kernels: Parts

    @field_validator("kernels")
    @classmethod
    def _check_widths(cls, kernels: tuple[Kernel, ...]) -> tuple[Kernel, ...]:
        for kernel in kernels:
            if kernel.at_unit_width():
                raise ValueError(f"must each have a width, but {kernel.type_name()} has none")
        return kernels

    @property
    def positive_definite(self) -> bool:
        """Sums and products of positive definite kernels are so too."""
        return all(kernel.positive_definite for kernel in self.kernels)


class Combining(Comparison):
    """Each part fills a row of its own. Parts are entries, so this compiles once for all."""

    parts: StructList[Entry]
    rows: Array
    weights: Array
    multiplies: bool

    def __init__(
        self, operands: Operands, kernels: Sequence[Kernel], weights: Array, multiplies: bool
    ) -> None:
        super().__init__(operands)
        self.rows = aligned_zeros((len(kernels), len(self.row)), self.row.dtype)
        self.parts = StructList(
            kernel.comparison(operands._replace(row=row))
            for kernel, row in zip(kernels, self.rows, strict=True)
        )
        self.weights, self.multiplies = weights, multiplies

    @compiled
    def fill(self, count: int) -> None:
        """Compare the point with the first `count` centres."""
        for part in range(len(self.parts)):
            self.parts[part].call(count)
        like = zeros(self.row, WIDE)
        for start in range(0, count, lanes(like)):
            result = self.weights[0] * load(self.rows, start, like)
            for part in range(1, len(self.parts)):
                values = self.weights[part] * load(self.rows[part], start, like)
                result = result * values if self.multiplies else result + values
            store(self.row, start, result)
