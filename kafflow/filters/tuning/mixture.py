"""Shares trust among experts by their recent errors."""

import math
from collections.abc import Mapping

from kafflow.filters.tuning.recent import LARGEST_COUNT
from kafflow.native import (
    AddedInVersion2,
    Array,
    Remembered,
    Struct,
    aligned_zeros,
    compiled,
    inlined,
)

_DISCOUNT = 0.995
_SHARPNESS = 8
_LEAST_LOSS = 1e-200
_LARGEST_LOSS = 1e200
# Squared errors, over their recent mean, that make a surprise and that count at most.
_SURPRISE, _CAP = 16, 64
_LEAST_JUDGED = 16
# So many capped errors in a row are a new scale, and judging starts again.
_NEW_SCALE_SAMPLES = 8
_EARLY_RATE = 4
# An expert that has always abstained has no loss, and counts as so much worse than the first.
_UNPROVEN = 2
_SURPRISE_DISCOUNT = 0.98
_SURPRISE_PRIOR = 0.1
# So many squared errors in a row below this fraction of their mean are a new scale too.
_SMALL_ERROR_COUNT = 32
_SMALL_ERROR_RATIO = 1e-4
_MARGIN_PER_GAIN = 0.02
_MAX_RANGE_MARGIN = 2.0


@inlined
def compute_range_margin(linear_gain: float, min_margin: float) -> float:
    """How far an opinion may exceed the range of the targets, as a fraction of that range.

    `linear_gain` is a baseline's squared error over a linear model's. The higher it is, the safer
    extrapolation is, and the more clipping a new peak would add to the error.
    """
    return min(max(_MARGIN_PER_GAIN * math.sqrt(linear_gain), min_margin), _MAX_RANGE_MARGIN)


class Mixture(Struct):
    """Weighs each expert by (least loss / its loss)⁸, a loss being a discounted squared error.

    Who is right just after a surprise, as when a spike may stay or go, has little to do with who
    is right otherwise. So those samples have losses of their own, raised to `after_surprise`.

    The caller fills `opinions`, as (experts, targets). Any but the first may abstain with NaN, and
    keeps its standing. Targets follow their opinions by `delay` calls of `score`.

    If `is_stationary`, the discount tends to 1 and no sample is a surprise, so that the weights do
    not depend on the last few samples. With `detects_drops`, the losses are forgotten when the
    errors fall by orders of magnitude, as they would otherwise fix the weights for thousands of
    samples.
    """

    opinions: Array
    issued: Remembered[Array]
    contexts: Remembered[Array]
    losses: Remembered[Array]
    weights: Remembered[Array]
    power: Remembered[float]
    surprised: Remembered[bool]
    scored: Remembered[int]
    judged: Remembered[float]
    capped: Remembered[int]
    errors: Array
    after_surprise: int
    is_stationary: bool
    small_error_count: AddedInVersion2[Remembered[int]]
    detects_drops: bool
    sample_weight: float

    def __init__(
        self, experts: int, targets: int, delay: int, after_surprise: int = _SHARPNESS
    ) -> None:
        self.sample_weight = 1.0
        self.opinions = aligned_zeros((experts, targets))
        # The last row of each is the mixture's own prediction.
        self.issued = aligned_zeros((delay + 1, experts + 1, targets))
        self.contexts, self.errors = aligned_zeros(delay + 1), aligned_zeros(experts + 1)
        self.losses, self.weights = aligned_zeros((2, experts)), aligned_zeros(experts)
        self.weights[0], self.after_surprise = 1, after_surprise

    def limits(self) -> Mapping[str, int]:
        """The count must not be negative."""
        return {"scored": LARGEST_COUNT}

    @inlined
    def confine(self, target: int, low: float, high: float) -> None:
        """Bring every opinion of a target within a range."""
        opinions = self.opinions
        for expert in range(len(opinions)):
            if opinions[expert, target] < low or opinions[expert, target] > high:
                opinions[expert, target] = min(max(opinions[expert, target], low), high)

    @compiled
    def combine(self, experts: int, predictions: Array) -> None:
        """The weighted mean of the first few opinions."""
        for i in range(len(predictions)):
            total = weight = 0.0
            for expert in range(experts):
                if not math.isnan(self.opinions[expert, i]):
                    total += self.weights[expert] * self.opinions[expert, i]
                    weight += self.weights[expert]
            predictions[i] = total / weight

    @inlined
    def issue(self, predictions: Array) -> None:
        """Record the opinions and their mixture, to be scored when their targets are known."""
        slot, opinions = self.scored % len(self.issued), self.opinions
        self.contexts[slot] = self.surprised
        for i in range(len(predictions)):
            self.issued[slot, len(opinions), i] = predictions[i]
            for expert in range(len(opinions)):
                self.issued[slot, expert, i] = opinions[expert, i]

    @inlined
    def pass_over(self) -> None:
        """In place of `score`, for opinions whose targets will not be known."""
        self.scored += 1

    @compiled
    def score(self, targets: Array) -> None:
        """Judge the experts by the targets that have just become known."""
        self.scored += 1
        self.judged += self.sample_weight
        # The first errors show only how little was known, and may be a million times the later.
        least_rate = 0.0 if self.is_stationary else 1 - _DISCOUNT
        rate = min(max(_EARLY_RATE * self.sample_weight / self.judged, least_rate), 0.5)
        slot, errors, experts = self.scored % len(self.issued), self.errors, len(self.weights)
        for expert in range(experts + 1):
            errors[expert] = 0
            for i in range(len(targets)):
                errors[expert] += (targets[i] - self.issued[slot, expert, i]) ** 2
            errors[expert] = min(errors[expert], _LARGEST_LOSS)
        own, known = errors[experts], self.judged > _LEAST_JUDGED and self.power > 0
        cap = _CAP * self.power if known else math.inf
        self.surprised = known and not self.is_stationary and own > _SURPRISE * self.power
        self.power += (min(own, cap) - self.power) * rate
        self.capped = self.capped + 1 if own > cap else 0
        if self.capped >= _NEW_SCALE_SAMPLES and not self.is_stationary:
            self.judged, self.capped = 0.0, 0
        if self.detects_drops:
            self._reset_after_drop(own)
        if self.contexts[slot]:
            self._add(self.losses[1], _SURPRISE_DISCOUNT, 1.0)
        else:
            share = cap / own if own > cap else 1.0
            self._add(self.losses[0], 1 - rate, self.sample_weight * share)
        self._reweigh()

    @inlined
    def _reset_after_drop(self, own_error: float) -> None:
        is_small = own_error < _SMALL_ERROR_RATIO * self.power
        # An exact opinion means a constant stretch, which is no change of scale.
        for error in self.errors:
            is_small &= error != 0
        self.small_error_count = self.small_error_count + 1 if is_small else 0
        if self.small_error_count >= _SMALL_ERROR_COUNT:
            self.small_error_count = 0
            self.judged = 0.0
            self.power = own_error
            self.losses[:] = 0

    @inlined
    def measure_gain(self, expert: int, baseline: int) -> float:
        """The loss of `baseline` over that of `expert`, or 1 until that has one."""
        losses = self.losses[0]
        return float(losses[baseline] / losses[expert]) if losses[expert] else 1.0

    @compiled
    def _add(self, losses: Array, discount: float, share: float) -> None:
        errors, before, after, unproven = self.errors, math.inf, math.inf, _UNPROVEN * losses[0]
        for expert in range(len(losses)):
            if not math.isnan(errors[expert]):
                loss = losses[expert] if losses[expert] else unproven
                losses[expert] = discount * loss + share * errors[expert] + _LEAST_LOSS
                before, after = min(before, loss), min(after, losses[expert])
        for expert in range(len(losses)):
            if math.isnan(errors[expert]) and losses[expert] and before:
                losses[expert] = after * max(losses[expert] / before, 1.0)

    @inlined
    def _reweigh(self) -> None:
        weights, losses, least = self.weights, self.losses, math.inf
        unproven = _UNPROVEN * losses[0, 0], _UNPROVEN * losses[1, 0]
        for expert in range(len(weights)):
            loss = losses[0, expert] if losses[0, expert] else unproven[0]
            if self.surprised:
                loss *= _SURPRISE_PRIOR
                loss += losses[1, expert] if losses[1, expert] else unproven[1]
            weights[expert], least = loss, min(least, loss)
        sharpness = self.after_surprise if self.surprised else _SHARPNESS
        for expert in range(len(weights)):
            weights[expert] = max(least / weights[expert], 1e-30) ** sharpness
