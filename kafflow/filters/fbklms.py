"""Fixed-budget kernel LMS."""

from typing import Self

from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from kafflow.filters.parts.kernel_sum import SumFilter, SumModel
from kafflow.filters.parts.setting_types import Coherence, NormalizedStep, StepRegularization
from kafflow.native import Array, inlined
from kafflow.settings import Live, NonNegative

_DEFAULT_COHERENCE = 0.9


class FBKLMS(SumFilter):
    """Fixed-budget KLMS: a normalised step, after which the centre with the least weight goes.

    An input that no one centre approximates becomes a centre, and takes its whole step. Any other
    corrects all weights. `threshold` with `eviction="least_weight"` selects the paper's rule.
    Rzepka, IEEE ETFA 2012.
    """

    step_size: NormalizedStep = 0.5
    coherence: Coherence = _DEFAULT_COHERENCE
    threshold: Live[NonNegative | None] = Field(
        None,
        description="In place of coherence, the paper's rule: the squared residual that makes a"
        " new centre, which shares its step with all others.",
    )
    regularization: StepRegularization = 0.01

    @model_validator(mode="after")
    def _check_admission(self) -> Self:
        if self.threshold is not None and self.coherence != _DEFAULT_COHERENCE:
            raise ValueError(
                f"give either coherence or threshold, got {self.coherence} and {self.threshold}"
            )
        return self

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.step_size = self.step_size
        model.uses_threshold = self.threshold is not None
        model.threshold = self.threshold or 0.0
        model.squared_coherence = self.coherence**2
        model.regularization = self.regularization
        return model


class _Model(SumModel):
    step_size: float
    uses_threshold: bool
    threshold: float
    squared_coherence: float
    regularization: float

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, norm = self.f, self.f.dictionary.norm
        if norm <= 0:
            return
        f.take_errors(targets, predictions)
        power = self.regularization + f.power()
        newcomers_step = self.step_size * norm / (power + norm**2)
        limit = 1 - self.threshold / norm if self.uses_threshold else self.squared_coherence
        slot = f.offer_if_novel(x, limit, newcomers_step)
        if slot >= 0 and not self.uses_threshold:
            for i in range(len(targets)):
                f.coefficients[i, slot] += self.step_size * f.errors[i] / norm
            return
        if slot >= 0:
            power = self.regularization + f.power()
        f.descend(self.step_size / power)
