"""Kernel normalised least mean squares."""

from numpy.typing import DTypeLike

from kafflow.filters.parts.expansion import Expansion, ExpansionFilter
from kafflow.filters.parts.setting_types import Coherence, NormalizedStep, StepRegularization
from kafflow.native import Array, inlined
from kafflow.native.rows import add_scaled, padded_dot


class KNLMS(ExpansionFilter):
    """Kernel normalised LMS: corrects every weight, and admits inputs unlike all its centres.

    Richard, Bermudez and Honeine, IEEE TSP 57(3), 2009.
    """

    needs_positive_definite = False

    step_size: NormalizedStep = 0.5
    coherence: Coherence = 0.9
    regularization: StepRegularization = 0.01

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.step_size, model.regularization = self.step_size, self.regularization
        model.squared_coherence = self.coherence**2
        return model


class _Model(Expansion):
    step_size: float
    squared_coherence: float
    regularization: float

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        dictionary = self.dictionary
        if dictionary.norm <= 0:
            return
        slot = self.nearest() if dictionary.radial else dictionary.most_coherent()
        if dictionary.size == 0 or dictionary.squared_coherence(slot) <= self.squared_coherence:
            room = self.find_room(targets, predictions, self.step_size)
            if room >= 0:
                slot = room
                self.admit(slot, x)
        row, size = dictionary.row, dictionary.size
        gain = self.step_size / (self.regularization + padded_dot(row, row, size))
        for i in range(len(targets)):
            add_scaled(self.coefficients[i], gain * (targets[i] - predictions[i]), row, size)
        self.mark_used(slot)
