"""Fixed-budget quantised kernel LMS."""

from typing import Literal

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.kernel_sum import SumFilter, SumModel, scale_row
from kafflow.filters.parts.setting_types import NormalizedStep, Quantization
from kafflow.native import Array, Remembered, aligned_zeros, inlined
from kafflow.native.rows import add_scaled, padded_dot
from kafflow.settings import Live, Share


class FBQKLMS(SumFilter):
    """Fixed-budget QKLMS: a new centre takes the place of the least significant.

    A centre's significance is what it has lately added to f: its weight times its kernel values.
    Zhao, Chen, Zhu and Príncipe, Signal Processing 93(9), 2013.
    """

    needs_radial_kernel = True

    step_size: NormalizedStep = 0.5
    quantization: Quantization = 0.1
    forgetting: Live[Share] = Field(
        0.99, description="The share of significance kept at each sample."
    )
    eviction: Literal["merge", "least_useful"] = Field(  # type: ignore[assignment]
        "merge",
        description="With merge, an input less significant than every centre corrects the nearest;"
        " else it always gets in.",
    )

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.step_size, model.forgetting = self.step_size, self.forgetting
        model.squared_radius = self.quantization * self.quantization
        model.always_admits = self.eviction == "least_useful"
        model.hits = aligned_zeros(len(model.f.stamps), model.f.stamps.dtype)
        return model


class _Model(SumModel):
    """f's stamps are the discounted sums of each centre's kernel values with the inputs."""

    step_size: float
    squared_radius: float
    forgetting: float
    always_admits: bool
    hits: Remembered[Array]

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, dictionary, hits = self.f, self.f.dictionary, self.hits
        size, slot = dictionary.size, f.nearest()
        f.take_errors(targets, predictions)
        scale_row(hits, self.forgetting, size)
        scale_row(f.stamps, self.forgetting, size)
        add_scaled(f.stamps, 1.0, dictionary.row, size)
        if size == 0 or dictionary.squared_distance(slot, x) > self.squared_radius:
            new_slot = f.least_useful() if size == f.budget else size
            density = 1 + padded_dot(hits, dictionary.row, size)
            significance = self.step_size * f.sum_errors() * density
            if size < f.budget or self.always_admits or significance > f.usefulness[new_slot]:
                slot = new_slot
                for i in range(len(targets)):
                    f.errors[i] += f.coefficients[i, slot] * dictionary.row[slot]
                f.stamps[slot] = density
                hits[slot] = 0
                f.replace(slot, x)
        hits[slot] += 1
        for i in range(len(targets)):
            f.coefficients[i, slot] += self.step_size * f.errors[i]
