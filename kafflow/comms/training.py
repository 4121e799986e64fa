"""Chooses an equalizer's shape and weights from its training symbols.

The weights are the regularised least-squares fit, at which RLS would arrive symbol by symbol.
Solving for them at once allows a choice among shapes, by the error that each can expect.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from kafflow.comms.equalizer import BIAS_PERIOD, Reach, Sight
from kafflow.comms.lesson import Lesson
from kafflow.comms.regression import Fit, Regression
from kafflow.filters.parts.monomials import Monomials
from kafflow.native import Array

_BIAS_PERIODS = (1, 4, BIAS_PERIOD)
_WIDTHS = (0.6, 1.2)
_NONLINEAR_PRIORS = (1.0, 3e1, 1e3, 3e4)
# This ridge, for each symbol, keeps the weights small enough for float32.
_ROUNDING = 1e-7
_STIFFNESS = 1e2
_SLOPE_SYMBOLS = 4096
_NUDGE = 1e-3
# A later, costlier candidate must lower the error to this share.
_WORTHWHILE = 0.99
# Feedback spreads wrong decisions, which the training's error does not show.
_FEEDBACK_HANDICAP = 1.02
_BLIND = Sight(None)


@dataclass(frozen=True)
class Shape:
    """A fitted equalizer. Its features are the window, decisions, phases and nonlinear ones."""

    reach: Reach
    decisions: int
    period: int
    regression: Regression
    penalty: Array
    fit: Fit
    sight: Sight = _BLIND
    sight_scale: float = 1.0
    centers: Array | None = None
    preview: Array | None = None

    @property
    def estimates(self) -> Array:
        """What it makes of the training, with a column for each part."""
        return self.regression.predict(self.fit.weights)

    @property
    def cost(self) -> float:
        """What shapes are compared by."""
        return self.fit.error * (_FEEDBACK_HANDICAP if self.decisions else 1.0)


def best(shapes: Iterable[Shape]) -> Shape:
    """The least costly of shapes that come simplest first."""
    remaining = iter(shapes)
    chosen = next(remaining)
    for shape in remaining:
        chosen = shape if shape.cost < _WORTHWHILE * chosen.cost else chosen
    return chosen


def _ridge(regression: Regression) -> tuple[Array, Fit]:
    """A fit whose weights are expected to have a total power of 1, if that is better than none."""
    identity = np.eye(len(regression.gram))
    least = _ROUNDING * len(regression.targets) * identity
    free = regression.solve(least)
    penalty = least + free.error * len(identity) / regression.targets.shape[1] * identity
    shrunk = regression.solve(penalty)
    return (penalty, shrunk) if shrunk.error < free.error else (least, free)


def linear_shape(
    lesson: Lesson, reaches: Sequence[Reach], feedbacks: Sequence[int], periodic: bool
) -> Shape:
    """The best of some windows and lengths of feedback, each in rising order."""
    parts, symbol_parts = lesson.sample_parts, lesson.symbol_parts
    learnable = [each for each in reaches if each.length * parts <= lesson.most_weights]
    reaches = learnable or reaches[:1]
    widest, most = reaches[-1], feedbacks[-1]
    whole = Regression.of(
        np.hstack([lesson.window(widest), lesson.decisions(most), lesson.phases(1)]), lesson.targets
    )

    def shaped(reach: Reach, decisions: int) -> Shape:
        window = (widest.before - reach.before) * parts + np.arange(reach.length * parts)
        rest = np.arange(len(whole.gram))[-1 - decisions * symbol_parts :]
        regression = whole.only(np.r_[window, rest])
        return Shape(reach, decisions, 1, regression, *_ridge(regression))

    plain = best(shaped(reach, count) for reach, count in product(reaches, feedbacks))
    unbiased = plain.regression.only(np.arange(len(plain.penalty) - 1)).compacted()

    def with_period(period: int) -> Shape:
        regression = unbiased.beside(lesson.phases(period))
        return Shape(plain.reach, plain.decisions, period, regression, *_ridge(regression))

    # A sequence that repeats could be told by its place in the period.
    usable = periodic and lesson.most_weights >= len(lesson) // 4
    return best(map(with_period, _BIAS_PERIODS if usable else [1]))


def _extended(linear: Shape, features: Array, roughness: Array, flattening: Array) -> Shape:
    """The linear shape with more features, whose prior is inverse to `roughness`.

    `flattening` has a column for each target. No weights may point along it.
    """
    regression, size = linear.regression.beside(features), len(linear.penalty)
    rounding = _ROUNDING * len(features) * np.eye(len(roughness))
    forbidden = _STIFFNESS * len(features) * flattening @ flattening.T

    def penalised(more: Array) -> Shape:
        penalty = np.pad(linear.penalty, (0, len(more)))
        penalty[size:, size:] = more
        return replace(
            linear, regression=regression, penalty=penalty, fit=regression.solve(penalty)
        )

    def with_prior(prior: float) -> Shape:
        free = penalised(roughness / prior + rounding)
        flattens = np.sum(flattening * free.fit.weights[size:]) > 0
        return penalised(roughness / prior + rounding + forbidden) if flattens else free

    return min(map(with_prior, _NONLINEAR_PRIORS), key=lambda shape: shape.cost)


def _expanded(lesson: Lesson, seen: Array, expand: Callable[[Array], Array]) -> tuple[Array, Array]:
    """The features of what is seen, and how much a weight on each would flatten the estimates.

    Least squares gains by making estimates flat around each symbol, as a slicer does. That hides
    the noise from the error, and makes the decisions worse. It shows as a slope, where the samples
    lie, that is less than the slope from one symbol to another.
    """
    features, targets = expand(seen), lesson.targets - lesson.targets.mean(axis=0)
    regress = np.linalg.pinv(targets)
    some = seen[:_SLOPE_SYMBOLS]
    local = [
        (expand(some + _NUDGE * pulse) - features[:_SLOPE_SYMBOLS]).mean(axis=0) / _NUDGE
        for pulse in regress @ seen
    ]
    return features, (regress @ features - local).T


def _gaussian(points: Array, centers: Array) -> Array:
    halves = np.sum(points**2, axis=1, keepdims=True) / 2, np.sum(centers**2, axis=1) / 2
    return np.asarray(np.exp(points @ centers.T - halves[0] - halves[1]))


def kernel_shapes(
    lesson: Lesson, linear: Shape, sights: Sequence[Sight], budget: int
) -> Iterator[Shape]:
    """The linear shape with a kernel, for each sight and a few widths."""
    window = linear.regression.only(np.arange(linear.reach.length * lesson.sample_parts))
    following = np.pad(lesson.targets[1:], ((0, 1), (0, 0)))
    preview = _ridge(window.towards(following))[1].weights
    previews = window.predict(preview)
    # Consecutive symbols hold every pattern of a repeating sequence, where a stride may not.
    count = max(min(budget, lesson.most_weights), 1)
    chosen = (len(lesson) - count) // 2 + np.arange(count)
    for sight in sights:
        seen = lesson.seen(sight, previews)
        typical_distance = max(float(np.sqrt(2 * seen.var(axis=0).sum())), 1e-6)
        for width in _WIDTHS:
            scale = 1 / (width * typical_distance)
            centers = scale * seen[chosen]
            features, flattening = _expanded(
                lesson, scale * seen, partial(_gaussian, centers=centers)
            )
            shape = _extended(linear, features, _gaussian(centers, centers), flattening)
            used = preview if sight.previews else None
            yield replace(shape, sight=sight, sight_scale=scale, centers=centers, preview=used)


def volterra_shape(lesson: Lesson, linear: Shape, sight: Sight, monomials: Monomials) -> Shape:
    """The linear shape with products of the samples in sight."""
    features, flattening = _expanded(lesson, lesson.seen(sight, lesson.targets), monomials.of_rows)
    shape = _extended(linear, features, 1e3 * np.eye(features.shape[1]), flattening)
    return replace(shape, sight=sight)
