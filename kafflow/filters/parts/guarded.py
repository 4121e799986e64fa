"""A loss and an admission rule in front of a plain gradient filter."""

from kafflow.filters.admission.base import Criterion
from kafflow.filters.losses.base import Cost
from kafflow.filters.parts.expansion import Expansion
from kafflow.filters.parts.kernel_sum import passes
from kafflow.filters.parts.model import Holder
from kafflow.native import Array, aligned_zeros, inlined


class Guarded(Holder):
    """Shows its model only the samples admitted, with each error replaced by the loss's slope."""

    model: Expansion
    cost: Cost
    criterion: Criterion
    softened: Array

    def __init__(self, model: Expansion, cost: Cost, criterion: Criterion) -> None:
        self.model, self.cost, self.criterion = model, cost, criterion
        self.softened = aligned_zeros(len(model.coefficients), model.coefficients.dtype)

    def held(self) -> Expansion:
        """The gradient filter."""
        return self.model

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """The model's prediction."""
        self.model.predict(x, predictions)

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """Pass the sample on, with targets that make the model's errors what they should be."""
        softened = self.softened
        if not passes(self.criterion, self.model, x, targets, predictions):
            return
        if self.cost.teaches(targets, predictions, softened):
            for i in range(len(targets)):
                softened[i] += predictions[i]
            self.model.learn(x, softened, predictions)
