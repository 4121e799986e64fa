"""Multikernel normalised least mean squares."""

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.multikernel import Multikernel, MultikernelFilter
from kafflow.filters.parts.setting_types import NormalizedStep, StepRegularization
from kafflow.native import Array, inlined
from kafflow.native.rows import add_scaled, padded_dot
from kafflow.settings import Live, Share


class MKNLMS(MultikernelFilter):
    """Multikernel NLMS: KNLMS with several widths at each centre, so that none need be right.

    Yukawa, IEEE TSP 60(9), 2012.
    """

    step_size: NormalizedStep = 0.5
    coherence: Live[Share] = Field(
        0.97, description="An input more like a centre, at any width, is not new."
    )
    regularization: StepRegularization = 0.01

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.step_size, model.regularization = self.step_size, self.regularization
        model.coherence, model.widest = self.coherence, self.scales.index(max(self.scales))
        return model


class _Model(Multikernel):
    step_size: float
    coherence: float
    regularization: float
    widest: int

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, rows, widths = self.f, self.rows, len(self.rows)
        for row in range(len(f.errors)):
            f.errors[row] = targets[row // widths] - predictions[row // widths]
        slot = f.nearest()
        if f.dictionary.size == 0 or rows[self.widest, slot] <= self.coherence:
            room = f.find_room(f.errors, f.no_errors, self.step_size / widths)
            if room >= 0:
                slot = room
                self.seat(slot, x)
        f.mark_used(slot)
        power, size = self.regularization, f.dictionary.size
        for j in range(widths):
            power += padded_dot(rows[j], rows[j], size)
        for row in range(len(f.errors)):
            step = self.step_size * f.errors[row] / power
            add_scaled(f.coefficients[row], step, rows[row % widths], size)
