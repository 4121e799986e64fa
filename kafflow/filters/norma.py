"""The naive online regularised risk minimisation algorithm."""

from typing import Self

from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from kafflow.filters.losses.base import Cost
from kafflow.filters.parts.kernel_sum import SumModel, WindowFilter, most_alike
from kafflow.filters.parts.learning import WithLoss
from kafflow.filters.parts.runner import Runner
from kafflow.native import Array, Remembered, inlined
from kafflow.settings import Live, NonNegative, Positive


class NORMA(WithLoss, WindowFilter):
    """NORMA: gradient descent on a regularised loss, in which each sample changes one weight.

    With the hinge loss it is an online support vector classifier.
    Kivinen, Smola and Williamson, IEEE TSP 52(8), 2004.

    >>> import kafflow as kf
    >>> model = kf.NORMA(kernel=kf.Gaussian(width=1.0), loss="hinge")
    >>> _ = model.run([[-1.0], [1.0]], [-1, 1])
    >>> model.predict([[-2.0], [2.0]]) > 0
    array([False,  True])
    """

    needs_positive_definite = False

    step_size: Live[Positive] = Field(0.5, description="The share of each error that is corrected.")
    regularization: Live[NonNegative] = Field(
        1e-3, description="The weight of ‖f‖² / 2 in the loss."
    )
    step_decay: NonNegative = Field(0.0, le=1, description="Step n is divided by n to this power.")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.step_size * self.regularization >= 1:
            raise ValueError("step_size times regularization must be below 1")
        return self

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        model = _Model(self, inputs, targets, dtype)
        model.cost, model.regularization = Cost(self.loss), self.regularization
        model.step_size, model.step_decay = self.step_size, self.step_decay
        return model

    def complaint(self, runner: Runner) -> str | None:
        """Whether the width or the step is far from what the data allow."""
        squared = self.loss.type_name() == "squared" and not self.step_decay
        unstable = runner.survey.step_complaint(self.step_size, self.kernel) if squared else None
        return unstable or super().complaint(runner)


class _Model(SumModel):
    cost: Cost
    step_size: float
    step_decay: float
    regularization: float
    samples: Remembered[float]

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, step_size = self.f, self.step_size
        self.samples += 1
        if self.step_decay:
            step_size /= self.samples**self.step_decay
        f.shrink(1 - step_size * self.regularization)
        if f.dictionary.norm <= 0 or not self.cost.teaches(targets, predictions, f.errors):
            return
        if f.evicts_oldest or f.dictionary.size < f.budget:
            slot = f.next_in_window(0)
            f.replace(slot, x)
        else:
            slot = self._select_center(x, step_size)
            step_size *= f.dictionary.row[slot] / f.dictionary.norms[slot]
        f.mark_used(slot)
        for i in range(len(targets)):
            f.coefficients[i, slot] += step_size * f.errors[i]

    @inlined
    def _select_center(self, x: Array, step_size: float) -> int:
        """Return the slot of a full dictionary that takes the update for `x`.

        `x` replaces one candidate, chosen round-robin, if its weight would be more useful.
        Otherwise the update is projected on the most coherent centre.
        """
        f = self.f
        candidate = int(self.samples) % f.budget
        if not f.is_less_useful(candidate, step_size * f.sum_errors()):
            return most_alike(f)
        f.admit(candidate, x)
        return candidate
