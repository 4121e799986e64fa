"""The expansion as a part that a filter's step works on."""

from typing import Literal

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.admission.base import Criterion
from kafflow.filters.parts.dictionary import remove_entry
from kafflow.filters.parts.expansion import Expansion, ExpansionFilter
from kafflow.filters.parts.model import Holder
from kafflow.native import Array, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled, padded_dot
from kafflow.native.vectors import NARROW, lanes, load, store, zeros


class SumFilter(ExpansionFilter):
    """A filter whose model works on a `KernelSum`."""

    shares_loop = True


class WindowFilter(SumFilter):
    """A filter whose published form keeps a sliding window of centres."""

    eviction: Literal["merge", "oldest"] = Field(  # type: ignore[assignment]
        "merge",
        description="Merge a light centre into a neighbour, or keep the paper's sliding window.",
    )


class KernelSum(Expansion):
    """f(x) = Σ weight · κ(centre, x). Models hold one, so its methods compile once for all.

    `errors` has an entry for each row of weights, and `point` is room for one input.
    """

    errors: Array
    no_errors: Array
    point: Array

    def __init__(self, settings: ExpansionFilter, inputs: int, rows: int, dtype: DTypeLike) -> None:
        super().__init__(settings, inputs, rows, dtype)
        self.errors, self.no_errors = aligned_zeros((2, rows), self.coefficients.dtype)
        self.point = aligned_zeros(inputs, self.coefficients.dtype)

    @inlined
    def take_errors(self, targets: Array, predictions: Array) -> None:
        """Set `errors`."""
        for i in range(len(targets)):
            self.errors[i] = targets[i] - predictions[i]

    @inlined
    def power(self) -> float:
        """‖k‖², for the kernel values of the latest input."""
        return padded_dot(self.dictionary.row, self.dictionary.row, self.dictionary.size)

    @inlined
    def descend(self, step_size: float) -> None:
        """weights += step_size · errors · k."""
        dictionary = self.dictionary
        for i in range(len(self.errors)):
            change = step_size * self.errors[i]
            add_scaled(self.coefficients[i], change, dictionary.row, dictionary.size)

    @inlined
    def shrink(self, factor: float) -> None:
        """Multiply f by a factor."""
        for i in range(len(self.errors)):
            scale_row(self.coefficients[i], factor, self.dictionary.size)

    @inlined
    def offer(self, x: Array, step_size: float) -> int:
        """Admit the latest input if a weight of step_size · errors earns it a slot; else -1."""
        slot = self.find_room(self.errors, self.no_errors, step_size)
        if slot >= 0:
            self.admit(slot, x)
        return slot

    @inlined
    def offer_if_novel(self, x: Array, squared_coherence: float, step_size: float) -> int:
        """`offer`, unless a centre is more coherent with x than this. It marks a centre as used."""
        closest, slot = most_alike(self), -1
        if self.dictionary.size == 0 or (
            self.dictionary.squared_coherence(closest) <= squared_coherence
        ):
            slot = self.offer(x, step_size)
        self.mark_used(closest if slot < 0 else slot)
        return slot

    @inlined
    def next_in_window(self, kept: int) -> int:
        """The first free slot, or else that of the oldest centre after the first `kept`."""
        if self.dictionary.size < self.budget:
            return self.dictionary.size
        return kept + (self.dictionary.admitted - kept) % (self.budget - kept)

    @inlined
    def sum_errors(self) -> float:
        """Return the sum of the absolute values of `errors`."""
        magnitude = 0.0
        for i in range(len(self.errors)):
            magnitude += abs(self.errors[i])
        return magnitude

    @inlined
    def sum_magnitudes(self, slot: int) -> float:
        """Return the sum of the absolute weights of the centre in `slot`, over all targets."""
        magnitude = 0.0
        for i in range(len(self.errors)):
            magnitude += abs(self.coefficients[i, slot])
        return magnitude

    @inlined
    def is_less_useful(self, slot: int, magnitude: float) -> bool:
        """Whether the centre in `slot` is less useful than a new one of weight `magnitude`."""
        return bool(self.sum_magnitudes(slot) * self.stamps[slot] < magnitude * self.clock)

    @inlined
    def replace(self, slot: int, x: Array) -> None:
        """Put the latest input in a slot, with a weight of 0."""
        for i in range(len(self.errors)):
            self.coefficients[i, slot] = 0
        self.admit(slot, x)

    @compiled
    def remove(self, slot: int) -> None:
        """Drop a centre, and move the last one into its slot."""
        last = self.dictionary.size - 1
        self.dictionary.get(last, self.point)
        self.gaussian.put(slot, self.point, False)
        self.point[:] = np.inf
        self.gaussian.put(last, self.point, False)
        for i in range(len(self.errors)):
            remove_entry(self.coefficients[i], slot, last)
        remove_entry(self.stamps, slot, last)
        self.dictionary.remove(slot)


class SumModel(Holder):
    """A model that predicts with its one sum of kernels, `f`."""

    f: KernelSum

    def __init__(self, settings: ExpansionFilter, inputs: int, rows: int, dtype: DTypeLike) -> None:
        self.f = KernelSum(settings, inputs, rows, dtype)

    def held(self) -> KernelSum:
        """The sum."""
        return self.f

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """Evaluate f at x."""
        self.f.expand(x, predictions)


@inlined
def scale_row(values: Array, factor: float, count: int) -> None:
    """Multiply the start of a padded row by a factor."""
    like = zeros(values, NARROW)
    for i in range(0, count, lanes(like)):
        store(values, i, factor * load(values, i, like))


@inlined
def most_alike(f: Expansion) -> int:
    """The slot of the centre that is most coherent with the latest input."""
    return f.nearest() if f.dictionary.radial else f.dictionary.most_coherent()


@inlined
def passes(criterion: Criterion, f: Expansion, x: Array, targets: Array, outputs: Array) -> bool:
    """Whether a rule admits the latest sample, when one centre has to explain it alone."""
    if not criterion.active:
        return True
    dictionary = f.dictionary
    unexplained = dictionary.norm * (1 - dictionary.squared_coherence(most_alike(f)))
    return criterion.admits(dictionary, f.nearest(), x, targets, outputs, unexplained)
