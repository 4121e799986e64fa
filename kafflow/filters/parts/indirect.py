"""One compiled loop for many filters."""

from numpy.typing import DTypeLike

from kafflow.filters.parts.model import Holder, Model
from kafflow.native import Array, Struct, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.native.memory import real_type
from kafflow.native.rows import copy_values

_PREDICT, _LEARN, _EVALUATE, _ESTIMATE = range(4)


class _Call(Struct):
    model: Model
    x: Array
    targets: Array
    predictions: Array

    def __init__(self, model: Model, x: Array, targets: Array, predictions: Array) -> None:
        self.model, self.x, self.targets, self.predictions = model, x, targets, predictions

    @compiled
    def run(self, method: int) -> None:
        if method == _PREDICT:
            self.model.predict(self.x, self.predictions)
        elif method == _LEARN:
            self.model.learn(self.x, self.targets, self.predictions)
        elif method == _EVALUATE:
            self.model.evaluate(self.x, self.predictions)
        else:
            self.model.estimate_variances(self.targets)


class Indirect(Holder):
    """Any model behind one type, at the price of a call through an address.

    The runner and the search for a width take longer to compile than most steps do. This way they
    compile once for all such models.
    """

    entry: Entry
    x: Array
    targets: Array
    predictions: Array

    def __init__(self, model: Model, inputs: int, targets: int, dtype: DTypeLike) -> None:
        self._model, self.x = model, aligned_zeros(inputs, real_type(dtype))
        self.targets, self.predictions = aligned_zeros((2, targets), real_type(dtype))
        self.entry = Entry(_Call(model, self.x, self.targets, self.predictions).run)

    def held(self) -> Model:
        """The model behind the address."""
        return self._model

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """See `Model.predict`."""
        self._ask(_PREDICT, x, predictions)

    @inlined
    def evaluate(self, x: Array, predictions: Array) -> None:
        """See `Model.evaluate`."""
        self._ask(_EVALUATE, x, predictions)

    @inlined
    def _ask(self, method: int, x: Array, predictions: Array) -> None:
        copy_values(self.x, 0, x, 0, len(x))
        self.entry.call(method)
        for i in range(len(predictions)):
            predictions[i] = self.predictions[i]

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """See `Model.learn`. The input and the predictions are still in place."""
        for i in range(len(targets)):
            self.targets[i] = targets[i]
        self.entry.call(_LEARN)

    @inlined
    def estimate_variances(self, variances: Array) -> None:
        """See `Model.estimate_variances`. Only models of real data give any."""
        self.entry.call(_ESTIMATE)
        for i in range(len(variances)):
            variances[i] = self.targets[i]
