"""The latest samples, for filters that reuse them."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field

from kafflow.filters.parts.dictionary import Dictionary
from kafflow.filters.parts.kernel_sum import KernelSum
from kafflow.kernels.base import Kernel
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.memory import precision
from kafflow.native.rows import copy_values, padded_dot
from kafflow.native.small import SmallSystem, find_largest
from kafflow.settings import Count, Number

Length = Annotated[Count, Field(le=4096, description="How many of the latest samples are reused.")]
Extrapolation = Annotated[
    Annotated[Number, Field(ge=1)] | None,
    Field(description="The most that the mean projection is stretched; null for no limit."),
]


def small_system(capacity: int, f: KernelSum) -> SmallSystem:
    """A system whose entries are as precise as f's kernel values."""
    return SmallSystem(capacity, 64 * precision(f.coefficients.dtype))


@inlined
def mean_share(steps: Array, products: Array, count: int, most: float) -> float:
    """Each projection's share in their mean, extrapolated: the more, the more that they cancel.

    Projection t is steps[t] times a direction. The lower half of `products` is their Gram.
    """
    squares = crossed = 0.0
    for t in range(count):
        squares += steps[t] ** 2 * products[t, t]
        for u in range(t):
            crossed += 2 * steps[t] * steps[u] * products[t, u]
    return min(squares / (squares + crossed), most / count) if squares + crossed > 0 else 1 / count


class Memory(Struct):
    """A ring of samples, each with its kernel values over all of f's centres.

    Those are computed once, so reusing a sample costs an inner product and no kernel. `outputs`
    is (targets, samples), and `slots` says which centre a sample became, if it did.
    """

    inputs: Dictionary
    targets: Remembered[Array]
    rows: Remembered[Array]
    slots: Remembered[Array]
    latest: int
    outputs: Array
    best_slot: Array

    def __init__(self, kernel: Kernel, length: int, f: KernelSum) -> None:
        self._budget, dtype = f.budget, f.coefficients.dtype
        self.inputs = Dictionary(kernel, len(f.point), length, dtype)
        self.targets, self.outputs = aligned_zeros((2, len(f.errors), length))
        self.rows = aligned_zeros((length, len(f.dictionary.row)), dtype)
        self.slots = aligned_zeros(length, int)
        self.best_slot = aligned_zeros(1, int)

    def limits(self) -> Mapping[str, int]:
        """Slots index the weights."""
        return {"slots": self._budget - 1}

    @inlined
    def count(self) -> int:
        """How many samples there are."""
        return self.inputs.size

    @inlined
    def has_slot(self, slot: int) -> bool:
        """Whether `slot` is assigned to any of the samples."""
        is_assigned = False
        for t in range(self.count()):
            is_assigned |= self.slots[t] == slot
        return is_assigned

    @compiled
    def find_coherent_slot(self, f: KernelSum, t: int) -> int:
        """Return the slot of the centre of `f` that is most coherent with sample `t`."""
        dictionary = f.dictionary
        row = self.rows[t]
        if dictionary.radial:
            find_largest(row, dictionary.size, dictionary.mask, self.best_slot, f.usefulness)
            return int(self.best_slot[0])
        best_slot = 0
        max_projection = 0.0
        for slot in range(dictionary.size):
            projection = row[slot] / dictionary.norms[slot] * row[slot]
            if projection > max_projection:
                best_slot = slot
                max_projection = projection
        return best_slot

    @compiled
    def push(self, f: KernelSum, x: Array, targets: Array) -> None:
        """Keep the sample that f has just seen, and set `outputs` to f at every sample."""
        inputs, dictionary, rows = self.inputs, f.dictionary, self.rows
        latest = self.latest = inputs.admitted % len(rows)
        inputs.norm = dictionary.norm
        inputs.put(latest, x)
        copy_values(rows[latest], 0, dictionary.row, 0, dictionary.size)
        for i in range(len(targets)):
            self.targets[i, latest] = targets[i]
            for t in range(inputs.size):
                self.outputs[i, t] = padded_dot(f.coefficients[i], rows[t], dictionary.size)

    @compiled
    def follow(self, slot: int, x: Array) -> None:
        """Note that the latest input has become the centre in a slot."""
        self.inputs.compare(x)
        for t in range(self.inputs.size):
            self.rows[t, slot] = self.inputs.row[t]
        self.slots[self.latest] = slot

    @compiled
    def multiply_rows(self, f: KernelSum, matrix: Array) -> None:
        """Fill the lower half of a matrix with the inner products of the rows."""
        for t in range(self.count()):
            for u in range(t + 1):
                matrix[t, u] = padded_dot(self.rows[t], self.rows[u], f.dictionary.size)

    @compiled
    def copy_gram(self, matrix: Array) -> None:
        """The same with the samples' kernel values, if all of them are centres."""
        for t in range(self.count()):
            for u in range(t + 1):
                matrix[t, u] = self.rows[t, self.slots[u]]
