"""What a filter's compiled state must offer."""

import math
from typing import NamedTuple

from kafflow.errors import UsageError
from kafflow.kernels.base import Kernel
from kafflow.native import Array, Struct, inlined
from kafflow.native.gauges import Gauge

Rows = tuple[Array, Array, Array, int, bool]
"""Inputs, targets and predictions; the model's channel in them; whether to learn."""


class Start(NamedTuple):
    """Σ weight · κ(centre, x), in real numbers: (centres, inputs) and (centres, targets)."""

    kernel: Kernel
    centers: Array
    weights: Array

    def at(self, points: Array) -> Array:
        """The function's values, as (points, targets)."""
        return self.kernel.gram(points, self.centers) @ self.weights


class Model(Struct):
    """One channel of one filter: its state, and its per-sample step.

    A model sees only finite real numbers. `x` has an entry for each input, and the other arguments
    one for each target. A complex number arrives as its real part, then its imaginary part.
    """

    def predict(self, x: Array, predictions: Array) -> None:
        """Fill in the predictions, and keep whatever `learn` can reuse."""
        raise NotImplementedError

    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """Learn from the sample that `predict` has just seen."""
        raise NotImplementedError

    @inlined
    def pass_over(self) -> None:
        """Called in place of `learn` for a sample whose target is missing or set aside."""

    @inlined
    def run_ahead(self, rows: Rows, start: int, stop: int) -> int:
        """A chance to do several rows at once, faster than one by one and with the same result.

        Returns how many rows from `start` on are done, which may be none. No row has been checked
        for NaN; stop before any that is out of the ordinary.
        """
        return 0

    @inlined
    def evaluate(self, x: Array, predictions: Array) -> None:
        """Like `predict`, when neither `learn` nor `estimate_variances` follows."""
        self.predict(x, predictions)

    @inlined
    def estimate_variances(self, variances: Array) -> None:
        """Fill in the expected squared errors of the predictions just made; one if complex."""
        variances[:] = math.nan

    @inlined
    def predict_linear(self, predictions: Array) -> None:
        """Fill in what the predictions just made would have been with no kernel."""
        predictions[:] = math.nan

    def centers(self) -> Array | None:
        """The dictionary, oldest first, as (centres, inputs). A linear filter has none."""
        return None

    def weights(self) -> Array:
        """The coefficients, as (centres or inputs, targets)."""
        raise NotImplementedError

    def linear_weights(self) -> Array:
        """For a hybrid, the bias and each input's weight, as (1 + inputs, targets)."""
        raise NotImplementedError

    def kernel_columns(self) -> Array | slice:
        """The inputs that the kernel sees."""
        return slice(None)

    def size(self) -> int:
        """The number of centres."""
        return int(self.size_gauge().now())

    def size_gauge(self) -> Gauge:
        """The same, in a form that can be recorded as the filter runs."""
        return Gauge.total()

    def start_from(self, start: Start) -> None:
        """Have a new model predict as this function does."""
        raise UsageError("this filter cannot start from centres and weights")


class Holder(Model):
    """A model whose centres and weights are those of another, which it holds."""

    def held(self) -> Model:
        """That other."""
        raise NotImplementedError

    def size_gauge(self) -> Gauge:
        """The number of centres."""
        return self.held().size_gauge()

    def centers(self) -> Array | None:
        """The dictionary, oldest first."""
        return self.held().centers()

    def weights(self) -> Array:
        """The coefficients."""
        return self.held().weights()

    def start_from(self, start: Start) -> None:
        """See `Model.start_from`."""
        self.held().start_from(start)


def as_real(array: Array) -> Array:
    """A view of a contiguous array in which each complex number is two real ones."""
    return array.view(array.real.dtype)
