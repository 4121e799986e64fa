"""Multikernel projections in the space of square-integrable functions."""

import math
from collections.abc import Mapping
from typing import Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from kafflow.filters.parts.dictionary import Dictionary
from kafflow.filters.parts.kernel_sum import SumModel
from kafflow.filters.parts.memory import small_system
from kafflow.filters.parts.model import Start
from kafflow.filters.parts.multikernel import MultikernelFilter, Scales, own_width
from kafflow.filters.parts.setting_types import NormalizedStep, Selection, StepRegularization
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.native.compiler import interpreted
from kafflow.native.exponentials import exp2
from kafflow.native.folds import greatest
from kafflow.native.rows import padded_dot
from kafflow.native.small import SmallSystem, find_largest
from kafflow.native.vectors import WIDE, fma, greater, lanes, load, store, zeros
from kafflow.settings import NonNegative, Positive, Share

# The ratio of two widths to the power of many inputs must stay within float32.
_LARGEST_LOGARITHM = 30


class L2Projection(MultikernelFilter):
    """Gaussians of several widths, corrected by projections in L², a few centres at a time.

    Each centre has one width: the first of the scales at which it is unlike all other centres.
    Ohnishi and Yukawa, EUSIPCO 2017.
    """

    needs_gaussian_kernel = True

    scales: Scales = (1.0, 0.7)
    step_size: NormalizedStep = 0.5
    coherence: Share | tuple[Share, ...] = Field(
        0.8, description="A candidate this like a centre is not added; one number, or one a scale."
    )
    relative_error: NonNegative = Field(
        0.01, description="Later scales are tried only if e² is above this share of f(x)²."
    )
    selection: Selection = 3
    dead_zone: NonNegative = Field(0.0, description="The largest error that teaches nothing.")
    regularization: StepRegularization = 0.01
    jitter: NonNegative = Field(0.01, description="Added to the diagonal of the inner products.")
    max_change: Positive | None = Field(
        2.0, description="The most that a weight moves, in steps times errors; null for no limit."
    )
    offset: NonNegative = Field(
        0.0, description="The scale of the Gaussian whose space gives the inner product; 0 is L²."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.coherence, tuple) and len(self.coherence) != len(self.scales):
            raise ValueError("coherence must be one number, or one for each of the scales")
        if self.offset * self.offset >= 2 * min(self.scales) ** 2:
            raise ValueError("offset must be below √2 times the least of the scales")
        return self

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        return _Model(self, inputs, targets, dtype)


class _Gaussians(Struct):
    """The dictionary's kernel, in which each centre has a width of its own.

    From a centre's squared distance d², its value at the input is 2 ** (rates[0] · d²), and its
    score is the logarithm of that plus offsets[0]. Its coherence with a candidate of scale j has
    the logarithm offsets[1 + j] + rates[1 + j] · d², and `highest[j]` is the most of those.
    """

    rates: Remembered[Array]
    offsets: Remembered[Array]
    distances: Array
    row: Array
    scores: Array
    highest: Array

    def __init__(self, dictionary: Dictionary, scales: int) -> None:
        self.distances, self.row = dictionary.distances, dictionary.row
        self.rates, self.offsets = aligned_zeros((2, 1 + scales, len(self.row)), self.row.dtype)
        self.scores = aligned_zeros(len(self.row), self.row.dtype)
        self.highest = aligned_zeros(scales)

    @compiled
    def fill(self, count: int) -> None:
        distances, row, scores, like = self.distances, self.row, self.scores, zeros(self.row, WIDE)
        rates, offsets = self.rates[0], self.offsets[0]
        for start in range(0, count, lanes(like)):
            exponents = load(rates, start, like) * load(distances, start, like)
            store(scores, start, exponents + load(offsets, start, like))
            store(row, start, exp2(exponents))
        for j in range(len(self.highest)):
            rates, offsets, best = self.rates[1 + j], self.offsets[1 + j], like - math.inf
            for start in range(0, count, lanes(like)):
                rate, offset = load(rates, start, like), load(offsets, start, like)
                best = greater(fma(rate, load(distances, start, like), offset), best)
            self.highest[j] = greatest(best)


class _Model(SumModel):
    """Works with Gaussians of norm 1, whose heights are in units of the first scale's.

    A centre's kind is the position of its scale. Column k of `rates` and `offsets` is what
    `gaussians` needs for a centre of kind k.
    """

    gaussians: _Gaussians
    system: SmallSystem
    kinds: Remembered[Array]
    rates: Array
    offsets: Array
    heights: Array
    ridges: Array
    log_coherences: Array
    chosen: Array
    values: Array
    direction: Array
    keys: Array
    step_size: float
    relative_error: float
    dead_zone: float
    max_change: float
    regularization: float

    def __init__(self, settings: L2Projection, inputs: int, targets: int, dtype: DTypeLike) -> None:
        super().__init__(settings, inputs, targets, dtype)
        self._scales, squares = settings.scales, np.square(settings.scales)
        variances = squares[:, np.newaxis] + squares - settings.offset**2
        own, dictionary = variances.diagonal(), self.f.dictionary

        def power(ratios: Array) -> Array:
            logarithms = inputs / 2 * np.log(ratios)
            return np.asarray(np.exp(logarithms.clip(-_LARGEST_LOGARITHM, _LARGEST_LOGARITHM)))

        self.heights = power(squares[0] / squares * np.sqrt(own / own[0]))
        self.ridges = settings.jitter * power(own / own[0])
        overlaps = inputs / 2 * np.log(np.sqrt(np.outer(own, own)) / variances)
        self.offsets = np.vstack([np.log2(self.heights / self.heights.max()), overlaps])
        self.rates = settings.kernel.gaussian_scale() / np.vstack(
            [squares, variances / math.log(2)]
        )
        self.gaussians = _Gaussians(dictionary, len(squares))
        # A free slot is infinitely far, which a rate of 0 would turn into NaN.
        self.gaussians.rates[:] = -1
        dictionary.kernel = Entry(self.gaussians.fill)
        self.log_coherences = np.log(np.full(len(squares), settings.coherence))
        self.system = small_system(settings.selection, self.f)
        self.kinds = aligned_zeros(settings.budget, int)
        self.chosen = aligned_zeros(settings.selection, int)
        self.values, self.direction = aligned_zeros((2, settings.selection))
        self.keys = aligned_zeros(len(dictionary.row), dictionary.row.dtype)
        self.step_size, self.regularization = settings.step_size, settings.regularization
        self.max_change = settings.max_change or math.inf
        self.relative_error, self.dead_zone = settings.relative_error, settings.dead_zone

    def limits(self) -> Mapping[str, int]:
        return {"kinds": len(self.heights) - 1}

    def weights(self) -> Array:
        weights, kinds = self.f.weights(), self.kinds[self.f.dictionary.oldest_first()]
        has_scale = kinds[:, np.newaxis] == np.arange(len(self.heights))
        return np.asarray(has_scale[:, :, np.newaxis] * weights[:, np.newaxis])

    def start_from(self, start: Start) -> None:
        kind = own_width(self._scales)
        super().start_from(start)
        for slot in range(self.size()):
            interpreted(_Model._set_kind)(self, slot, kind)

    @inlined
    def _set_kind(self, slot: int, kind: int) -> None:
        gaussians, self.kinds[slot] = self.gaussians, kind
        for j in range(len(self.rates)):
            gaussians.rates[j, slot] = self.rates[j, kind]
            gaussians.offsets[j, slot] = self.offsets[j, kind]
        gaussians.scores[slot] = self.offsets[0, kind]

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        dictionary = self.f.dictionary
        dictionary.compare(x)
        for i in range(len(predictions)):
            predictions[i] = padded_dot(self.f.coefficients[i], dictionary.row, dictionary.size)

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        f, squared_error, squared_output = self.f, 0.0, 0.0
        for i in range(len(targets)):
            f.errors[i] = targets[i] - predictions[i]
            squared_error += f.errors[i] ** 2
            squared_output += predictions[i] ** 2
        is_poor = squared_error > self.relative_error * squared_output
        kind = self._novel_kind(len(self.heights) if is_poor else 1)
        slot = f.find_room(f.errors, f.no_errors, self.step_size) if kind >= 0 else -1
        if slot >= 0:
            self._admit(slot, kind, x)
        count, share = self._find_direction()
        f.mark_used(self.chosen[0] if slot < 0 else slot)
        for i in range(len(targets)):
            excess = math.copysign(max(abs(f.errors[i]) - self.dead_zone, 0.0), f.errors[i])
            for j in range(count):
                f.coefficients[i, self.chosen[j]] += share * excess * self.direction[j]

    @inlined
    def _novel_kind(self, tried: int) -> int:
        for j in range(tried):
            if self.gaussians.highest[j] < self.log_coherences[j]:
                return j
        return -1

    @compiled
    def _admit(self, slot: int, kind: int, x: Array) -> None:
        f = self.f
        for i in range(len(f.errors)):
            f.errors[i] += f.coefficients[i, slot] * f.dictionary.row[slot]
        f.replace(slot, x)
        self._set_kind(slot, kind)

    @inlined
    def _find_direction(self) -> tuple[int, float]:
        """Set the change in the chosen weights that is least in L².

        Returns their number, and the share of it that raises f(x) by nearly the step size.
        """
        dictionary, point, kinds = self.f.dictionary, self.f.point, self.kinds
        chosen, direction, matrix = self.chosen, self.direction, self.system.matrix
        scores, values = self.gaussians.scores, self.values
        count = find_largest(scores, dictionary.size, dictionary.mask, chosen, self.keys)
        for j in range(count):
            kind = kinds[chosen[j]]
            if j:
                dictionary.get(chosen[j], point)
            for k in range(j):
                pair, square = (
                    (1 + kind, kinds[chosen[k]]),
                    dictionary.squared_distance(chosen[k], point),
                )
                matrix[j, k] = math.exp(self.offsets[pair] + self.rates[pair] * square)
            matrix[j, j] = 1 + self.ridges[kind]
            direction[j] = values[j] = self.heights[kind] * dictionary.row[chosen[j]]
        self.system.factor(count, 0.0)
        self.system.solve(direction, count)
        gain, largest = self.regularization, 0.0
        for j in range(count):
            gain += direction[j] * values[j]
            direction[j] *= self.heights[kinds[chosen[j]]]
            largest = max(largest, abs(direction[j]))
        # Unchecked, the tail of a narrow Gaussian asks for a weight that ruins its middle.
        return count, self.step_size / max(gain, largest / self.max_change)
