"""Several widths of one kernel, on one dictionary."""

from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.errors import UsageError
from kafflow.filters.parts.kernel_sum import SumFilter, SumModel
from kafflow.filters.parts.model import Start
from kafflow.native import Array, StructList, aligned_zeros, inlined
from kafflow.native.calls import Entry
from kafflow.native.rows import padded_dot
from kafflow.native.vectors import WIDE, lanes, load, store, zeros
from kafflow.settings import Number

Scales = Annotated[
    tuple[Annotated[Number, Field(ge=1e-6, le=1e6)], ...],
    Field(min_length=1, description="The widths, as multiples of the kernel's."),
]


def own_width(scales: tuple[float, ...]) -> int:
    """Which of the widths is the kernel's."""
    if 1 not in scales:
        raise UsageError("scales must include 1 for the filter to start from centres")
    return scales.index(1)


class MultikernelFilter(SumFilter):
    """The settings of a filter with several widths."""

    needs_radial_kernel = True

    scales: Scales = (0.5, 1.0, 2.0)


class Multikernel(SumModel):
    """Each centre has a weight for each width. f's row for target i and width j is i · widths + j.

    `rows` has each width's kernel values with the latest input, and `outputs` each row's sum.
    """

    kernels: StructList[Entry]
    factors: Array
    scaled: Array
    rows: Array
    outputs: Array

    def __init__(
        self, settings: MultikernelFilter, inputs: int, targets: int, dtype: DTypeLike
    ) -> None:
        self._scales, widths = settings.scales, len(settings.scales)
        super().__init__(settings, inputs, targets * widths, dtype)
        row = self.f.dictionary.row
        self.scaled, self.rows = (
            aligned_zeros(len(row), row.dtype),
            aligned_zeros((widths, len(row)), row.dtype),
        )
        self.factors = np.array(settings.scales, row.dtype) ** -2
        self.kernels = StructList(settings.kernel.entry(self.scaled, each) for each in self.rows)
        self.outputs = aligned_zeros((targets, widths))

    def weights(self) -> Array:
        """The weights, as (centres, widths, targets)."""
        weights = self.f.weights().reshape(self.size(), *self.outputs.shape)
        return np.ascontiguousarray(weights.transpose(0, 2, 1))

    def start_from(self, start: Start) -> None:
        """The weights go to the kernel's own width."""
        weights = np.zeros((len(start.centers), *self.outputs.shape))
        weights[:, :, own_width(self._scales)] = start.weights
        self.f.start_from(start._replace(weights=weights.reshape(len(weights), -1)))

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """Add up all widths."""
        self.expand(x)
        for i in range(len(predictions)):
            predictions[i] = self.outputs[i].sum()

    @inlined
    def expand(self, x: Array) -> None:
        """Set `rows` and `outputs`."""
        dictionary, widths, like = self.f.dictionary, len(self.rows), zeros(self.scaled, WIDE)
        dictionary.compare(x)
        for j in range(widths):
            factor, row = self.factors[j], self.rows[j]
            source, target = (
                (dictionary.row, row) if factor == 1 else (dictionary.distances, self.scaled)
            )
            for start in range(0, dictionary.size, lanes(like)):
                store(target, start, factor * load(source, start, like))
            if factor != 1:
                self.kernels[j].call(dictionary.size)
            for i in range(len(self.outputs)):
                weights = self.f.coefficients[i * widths + j]
                self.outputs[i, j] = padded_dot(weights, row, dictionary.size)

    @inlined
    def seat(self, slot: int, x: Array) -> None:
        """Put the latest input in a slot. Each width inherits what an evicted centre gave there."""
        widths = len(self.rows)
        self.f.dictionary.row[slot] = 1
        self.f.admit(slot, x)
        for j in range(widths):
            for i in range(len(self.outputs)):
                self.f.coefficients[i * widths + j, slot] *= self.rows[j, slot]
            self.rows[j, slot] = 1
