"""A recurrent kernel adaptive filter."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.errors import UsageError
from kafflow.filters.parts.kernel_sum import SumFilter, SumModel
from kafflow.filters.parts.model import Start
from kafflow.filters.parts.setting_types import NormalizedStep
from kafflow.native import Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.native.folds import total
from kafflow.native.rows import copy_values, dot
from kafflow.native.vectors import WIDE, fma, lanes, lesser, load, zeros
from kafflow.settings import Count, Index, Live, NonNegative, Positive

_MOST_GROWTH = 4.0
_FAR = 1e18


class KAARMA(SumFilter):
    """The kernel adaptive ARMA filter: a kernel sum maps the state and the input to the next state.

    The state's last entries are the predictions. It learns by backpropagation through time.
    Li and Príncipe, IEEE TNNLS 27(2), 2016.
    """

    needs_gaussian_kernel = True
    recurrent = True

    hidden: Index = Field(1, le=1024, description="The state's entries besides the predictions.")
    depth: Count = Field(2, le=1024, description="How many samples back each error is carried.")
    step_size: NormalizedStep = 0.3
    quantization: Live[NonNegative] = Field(
        0.1, description="The distance within which centres merge."
    )
    state_scale: Positive = Field(2.0, ge=1e-6, description="The state's width over the kernel's.")
    initial_weight: NonNegative = Field(
        0.1, description="The spread of the first centre's weights; at 0 no hidden entry moves."
    )
    seed: Index = Field(0, description="Selects the first centre's weights.")

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model with one centre, at the origin."""
        return _Model(self, inputs, targets, dtype)


class _Model(SumModel):
    """f's inputs are the state, divided by its scale, and then x.

    `visited` is a ring of the latest of those, and `jacobians` has (∂ next state / ∂ state)ᵀ there.
    `nearest` has the centre nearest to each, which holds until more than `admitted` have come.
    """

    state: Remembered[Array]
    visited: Remembered[Array]
    jacobians: Remembered[Array]
    nearest: Remembered[Array]
    admitted: Remembered[Array]
    samples: Remembered[int]
    first_carried: int
    carried: Array
    state_scale: float
    curvature: float
    step_size: float
    squared_radius: float

    def __init__(self, settings: KAARMA, inputs: int, targets: int, dtype: DTypeLike) -> None:
        size = settings.hidden + targets
        super().__init__(settings, size + inputs, size, dtype)
        self._targets, dtype = targets, self.f.point.dtype
        self.state, self.carried = aligned_zeros((2, size), dtype)
        self.visited = aligned_zeros((settings.depth, size + inputs), dtype)
        self.jacobians = aligned_zeros((settings.depth, size, size), dtype)
        self.nearest, self.admitted = aligned_zeros((2, settings.depth), int)
        # The first step back carries only the predictions' errors.
        self.first_carried = 0 if settings.depth > 2 else settings.hidden
        self.state_scale, self.step_size = settings.state_scale, settings.step_size
        self.curvature = -2 * math.log(2) * settings.kernel.gaussian_scale() / self.state_scale
        self.squared_radius = settings.quantization * settings.quantization
        first = settings.initial_weight * np.random.default_rng(settings.seed).normal(
            size=(1, size)
        )
        self.f.start_from(Start(settings.kernel, self.visited[:1], first))

    def limits(self) -> Mapping[str, int]:
        return {"nearest": self.f.budget - 1}

    def centers(self) -> Array:
        return np.ascontiguousarray(self.f.centers()[:, len(self.state) :])

    def weights(self) -> Array:
        return np.ascontiguousarray(self.f.weights()[:, -self._targets :])

    def start_from(self, start: Start) -> None:
        raise UsageError("KAARMA cannot start from centres, as its own hold a state too")

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        state, latest = self.state, self.samples % len(self.visited)
        point = self.visited[latest]
        for k in range(len(state)):
            point[k] = state[k] / self.state_scale
        copy_values(point, len(state), x, 0, len(x))
        self._compare(latest, state)
        if len(self.visited) > 1:
            self._differentiate(point, self.jacobians[latest])
        self.samples += 1
        copy_values(predictions, 0, state, len(state) - len(predictions), len(predictions))

    @compiled
    def _compare(self, at: int, state: Array) -> None:
        self.f.expand(self.visited[at], state)
        self.nearest[at], self.admitted[at] = self.f.nearest(), self.f.dictionary.admitted

    @compiled
    def _differentiate(self, point: Array, jacobian: Array) -> None:
        dictionary, zero = self.f.dictionary, zeros(point, WIDE)
        for k in range(len(jacobian)):
            for i in range(self.first_carried, len(jacobian)):
                weights, sums = self.f.coefficients[i], zero
                for start in range(0, dictionary.size, lanes(zero)):
                    # Free slots hold infinity, which their kernel values of 0 would not cancel.
                    centers = load(dictionary.tiles, start * len(point) + k * lanes(zero), zero)
                    pulls = (lesser(centers, _FAR) - point[k]) * load(dictionary.row, start, zero)
                    sums = fma(load(weights, start, zero), pulls, sums)
                jacobian[k, i] = self.curvature * total(sums)

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        gradient, carried, depth = self.f.errors, self.carried, len(self.visited)
        gradient[:] = 0
        for i in range(len(targets)):
            gradient[len(gradient) - len(targets) + i] = targets[i] - predictions[i]
        most = _MOST_GROWTH**2 * dot(gradient, gradient)
        steps = min(depth, self.samples)
        for back in range(steps):
            at = (self.samples - 1 - back) % depth
            self._correct(at, back == 0)
            if back == steps - 1:
                break
            for k in range(len(gradient)):
                carried[k] = dot(self.jacobians[at, k], gradient)
            square = dot(carried, carried)
            clipping = math.sqrt(most / square) if square > most else 1.0
            for k in range(len(gradient)):
                gradient[k] = clipping * carried[k]

    @inlined
    def _correct(self, at: int, compared: bool) -> None:
        """A step of QKLMS at a visited point, with the gradient as its errors.

        Comparing an earlier point again is half of a step's work, so that waits until it is needed.
        """
        f, point = self.f, self.visited[at]
        if self.admitted[at] != f.dictionary.admitted:
            self._compare(at, self.carried[:0])
            compared = True
        slot = self.nearest[at]
        if f.dictionary.squared_distance(slot, point) > self.squared_radius:
            room = f.find_room(f.errors, f.no_errors, self.step_size)
            if room >= 0:
                if not compared:
                    self._compare(at, self.carried[:0])
                slot = room
                f.admit(slot, point)
        f.mark_used(slot)
        for i in range(len(f.errors)):
            f.coefficients[i, slot] += self.step_size * f.errors[i]
