"""From an equalizer's settings to its compiled state, before and after its training."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kafflow.comms import training
from kafflow.comms.alphabet import Alphabet
from kafflow.comms.clusters import cluster_centers, shrunk_points
from kafflow.comms.equalizer import PREVIEWS, Equalizer, Reach, Sight
from kafflow.comms.expansions import Expansion, KernelExpansion, VolterraExpansion
from kafflow.comms.lesson import Lesson
from kafflow.comms.lock import decision_error, unlocked_error
from kafflow.comms.training import Shape
from kafflow.filters.parts.monomials import Monomials, volterra_terms
from kafflow.native import Array

Method = Literal["kernel", "volterra", "linear"]

# Windows to choose from, in symbols. Echoes and slow tails follow a symbol more than they lead it.
_REACHES = ((2, 2), (6, 4), (16, 8), (32, 16), (64, 16), (128, 32))
_MOST_WEIGHTS = 400
_JUDGED = 4096
_FEEDBACKS = (0, 3, 12)
# The features of a kernel rise and fall together, so they take a smaller step for their power.
_NONLINEAR_STEP_SHARE = 0.1


@dataclass(frozen=True)
class Design:
    """An equalizer's settings, for `spacing` samples a symbol of `parts` real numbers each.

    What is None is chosen in training.
    """

    method: Method
    spacing: int
    parts: int
    linear_window: Reach | None
    kernel_window: Reach | None
    feedback: int | None
    budget: int
    step_size: float
    periodic_bias: bool

    def reaches(self) -> list[Reach]:
        """The candidates for the linear window."""
        if self.linear_window:
            return [self.linear_window]
        every = [Reach(self.spacing * before, self.spacing * after) for before, after in _REACHES]
        return [each for each in every if each.length * self.parts <= _MOST_WEIGHTS] or every[:1]

    def feedbacks(self) -> list[int]:
        """The candidates for the number of decisions that are fed back."""
        return list(_FEEDBACKS) if self.feedback is None else [self.feedback]

    def sights(self) -> list[Sight]:
        """The candidates for what the nonlinear part sees."""
        decisions, wide = min(self.feedbacks()[-1], 3), min(self.spacing, 2)
        if self.method == "linear":
            return []
        if self.method == "volterra":
            return [Sight(Reach(5, 5) if self.parts == 1 else Reach(2, 2))]
        if self.kernel_window:
            return [Sight(self.kernel_window, decisions)]
        return [
            Sight(Reach(wide - 1, wide - 1)),
            Sight(Reach(wide, wide), min(decisions, 1)),
            Sight(Reach(2 * wide, 2 * wide), decisions),
            Sight(None, previews=PREVIEWS),
        ]

    def extent(self) -> Reach:
        """The window that holds all the others."""
        windows = [*self.reaches(), *(each.samples for each in self.sights() if each.samples)]
        return Reach(*map(max, zip(*windows, strict=True)))


def _monomials(samples: int, is_complex: bool) -> Monomials:
    """Products of two and of three: the real quadratic ones of all samples, the rest of a few."""
    middle = samples // 2
    three, five = range(middle - 1, middle + 2), range(middle - 2, middle + 3)
    terms = volterra_terms(three if is_complex else range(samples), 2, is_complex)
    return Monomials(samples, terms + volterra_terms(five, 3, is_complex), is_complex)


class Trainee:
    """An equalizer, and what is needed to train it."""

    def __init__(self, design: Design, alphabet: Alphabet, indices: Array) -> None:
        self.design, extent, sights = design, design.extent(), design.sights()
        self._expansion = Expansion()
        if design.method == "kernel":
            lengths = (sum(each.lengths(design.parts, 1 + alphabet.is_complex)) for each in sights)
            self._expansion = KernelExpansion(max(lengths), design.budget)
        elif design.method == "volterra":
            samples = sights[0].lengths(1, 1)[0]
            self._expansion = VolterraExpansion(_monomials(samples, design.parts == 2))
            # Training comes in mid-run, and must not stop to compile.
            self._expansion.monomials.of_rows(np.zeros((0, samples * design.parts)))
        window = extent.before * design.parts, (1 + extent.after) * design.parts
        self.equalizer = Equalizer(
            alphabet, indices, window, design.feedbacks()[-1], self._expansion, design.step_size
        )

    def train(self, lesson: Lesson) -> tuple[float, Array]:
        """Returns the expected squared error, and which of the last known symbols it misjudges."""
        design, expansion = self.design, self._expansion
        candidates = design.reaches(), design.feedbacks(), design.periodic_bias
        shape = training.linear_shape(lesson, *candidates)
        if design.method != "linear":
            lesson = lesson.warped(lesson.as_numbers(shape.estimates))
            shape = training.linear_shape(lesson, *candidates)
        if isinstance(expansion, VolterraExpansion):
            shape = training.volterra_shape(lesson, shape, design.sights()[0], expansion.monomials)
        elif isinstance(expansion, KernelExpansion):
            kernel = training.best(
                training.kernel_shapes(lesson, shape, design.sights(), design.budget)
            )
            shape = kernel if design.kernel_window else training.best([shape, kernel])
            if shape.centers is not None:
                expansion.dictionary.fill(shape.centers)
        self._set_weights(shape, lesson)
        return shape.fit.error, self._set_slicer(shape, lesson)

    def _set_weights(self, shape: Shape, lesson: Lesson) -> None:
        equalizer, parts = self.equalizer, lesson.sample_parts
        lengths = shape.reach.length * parts, shape.decisions * lesson.symbol_parts, shape.period
        ends = np.cumsum(lengths)
        linear, feedback, biases, nonlinear = np.split(shape.fit.weights, ends)
        powers = [
            each.sum() for each in np.split(shape.regression.gram.diagonal() / len(lesson), ends)
        ]
        share = 1 / (powers[0] + powers[1] + 1)
        equalizer.linear.set(linear, share)
        equalizer.feedback.set(feedback, share)
        equalizer.nonlinear.set(nonlinear, _NONLINEAR_STEP_SHARE / (powers[3] + 1))
        equalizer.biases[: shape.period, : lesson.symbol_parts] = biases
        equalizer.bias_mask = shape.period - 1
        equalizer.linear_lead = shape.reach.before * parts
        equalizer.sight[:] = shape.sight.lengths(parts, lesson.symbol_parts)
        equalizer.sight_lead = shape.sight.samples.before * parts if shape.sight.samples else 0
        equalizer.sight_scale = shape.sight_scale
        if shape.preview is not None:
            equalizer.preview.set(shape.preview)

    def _set_slicer(self, shape: Shape, lesson: Lesson) -> Array:
        """A linear equalizer keeps the usual, evenly spaced thresholds."""
        estimates = lesson.as_numbers(shape.estimates)
        points, symbols = lesson.points, lesson.symbols
        locate = shrunk_points if self.design.method == "linear" else cluster_centers
        centers = locate(points, lesson.indices, estimates)
        self.equalizer.points.set(points)
        self.equalizer.centers.set(centers)
        # New symbols err more than those that the weights were fitted to.
        errors = estimates - symbols
        errors *= np.sqrt(shape.fit.error / max(np.mean(np.abs(errors) ** 2), 1e-30))
        expected = (symbols + errors)[-_JUDGED:]
        self.equalizer.lock.expect(
            decision_error(expected, points),
            unlocked_error(points, lesson.sample_parts == 2),
            lesson.samples[lesson.spacing * lesson.rows].real.var(),
        )
        decided = np.abs(expected[:, np.newaxis] - centers).argmin(axis=1)
        return np.asarray(decided != lesson.indices[-_JUDGED:])
