"""From a rough match of the training to the estimates that a synchronizer's loops start from."""

from typing import NamedTuple

import numpy as np

from kafflow.comms.alphabet import least_distance
from kafflow.comms.clusters import warped_points
from kafflow.comms.equalizer import Reach
from kafflow.comms.lesson import windows
from kafflow.comms.search import Match
from kafflow.native import Array

SPAN = 4096
"""The most symbols that are studied."""

_FIRST_SPAN = 512
_PHASE_SMOOTHING = 129
_MOST_FEEDBACK = 8
_WORTH_FEEDBACK = 0.8
_CLOSING = 0.28
_STEPS = 8
_NUDGE = 0.05
_SIGNIFICANT = 2


class Guide(NamedTuple):
    """A short decision-feedback equalizer. `forward` is its output before feedback and bias."""

    weights: Array
    feedback: Array
    bias: complex
    forward: Array
    errors: Array


class Acquired(NamedTuple):
    """The clock in samples a symbol, the carrier in radians and radians a symbol, and the guide.

    `offset` and `power` are the samples'. `points` are the guide's targets, `slope` gives how its
    output changes with the timing, and `explained` is the share of the symbols that it finds.
    """

    period: float
    phase: float
    frequency: float
    offset: complex
    power: float
    guide: Guide
    points: Array
    slope: Array
    explained: float


def interpolate(samples: Array, times: Array, phases: Array) -> Array:
    """The samples' values at any times, through a table of filters for the fractions."""
    whole = np.floor(times).astype(int)
    half, first = phases.shape[1] // 2, min(int(whole[0]), 0)
    rows = windows(np.pad(samples, (-first, 0)), Reach(half - 1, half), 1, whole[-1] - first + 1)
    filters = phases[((times - whole) * (len(phases) - 1) + 0.5).astype(int)]
    return np.asarray(np.sum(rows[whole - first] * filters, axis=1))


def _centred(values: Array) -> Array:
    return np.asarray(values - values.mean(axis=0))


def _ridge(table: Array, targets: Array) -> Array:
    gram = table.conj().T @ table
    ridge = (1e-4 * np.trace(gram).real / len(gram) + 1e-30) * np.eye(len(gram))
    return np.asarray(np.linalg.solve(gram + ridge, table.conj().T @ targets))


def feedback_length(symbols: int) -> int:
    """How many decisions a guide feeds back, if it has so many symbols to learn from."""
    return min(_MOST_FEEDBACK, symbols // 32)


def _guide(rows: Array, known: Array, decisions: int) -> Guide:
    """The least-squares guide. Feedback spreads errors, so it is used only where it gains much."""
    past = windows(known, Reach(decisions, 0), 1, len(known))[:, :-1]

    def fitted(table: Array) -> Guide:
        weights = _ridge(_centred(table), known)
        forward, feedback = np.split(weights, [rows.shape[1]])
        errors = known - table @ weights
        return Guide(forward, feedback, errors.mean(), rows @ forward, _centred(errors))

    linear, fed_back = fitted(rows), fitted(np.hstack([rows, past]))
    return fed_back if fed_back.errors.var() < _WORTH_FEEDBACK * linear.errors.var() else linear


def _trend(errors: Array, direction: Array) -> float:
    """The rate at which errors grow along a direction, or 0 if that could be chance."""
    ramp = (np.arange(len(errors)) - len(errors) / 2) * direction
    norm = max(float(np.linalg.norm(ramp)), 1e-30)
    along = np.vdot(ramp, errors).real / norm
    return float(along / norm) if abs(along) > _SIGNIFICANT * errors.std() else 0.0


class Rehearsal:
    """The capture as the loops would give it, for the present estimates.

    That is two samples a symbol, or one if that is all there is. Then the timing cannot be moved.
    """

    def __init__(
        self, samples: Array, match: Match, rate: float, phases: Array, reach: Reach
    ) -> None:
        self._samples, self._delay, self._phases, self.reach = samples, match.delay, phases, reach
        self.symbols = min(SPAN, int((len(samples) - match.delay) / rate))
        self.spacing, self.is_complex = 1 + (rate > 1), np.iscomplexobj(samples)
        self.period, self.frequency, self.offset = rate, 2 * np.pi * match.frequency, 0.0

    def rows(self, count: int, lateness: float = 0.0, constant: bool = False) -> Array:
        """The guide's window for each symbol: of the capture, or of a `constant` 1 in its place."""
        times = np.arange(count * self.spacing + self.reach.after) / self.spacing
        places = self._delay + (times + lateness) * self.period
        values = (
            np.ones(len(times))
            if constant
            else interpolate(self._samples, places, self._phases) - self.offset
        )
        turned = values * np.exp(-1j * self.frequency * times) if self.is_complex else values
        return windows(turned, self.reach, self.spacing, count)

    def refine(self, known: Array) -> tuple[Guide, Array]:
        """Take a Gauss-Newton step. Returns the guide before it, and its slopes in time."""
        count = len(known)
        guide = _guide(self.rows(count), known, feedback_length(count))
        change = self.rows(count, _NUDGE) - self.rows(count, -_NUDGE)
        slopes, errors = change @ guide.weights / (2 * _NUDGE), guide.errors
        if self.is_complex:
            # Part of the samples' mean is the symbols' own. Turned, its excess would be a tone.
            tone = _centred(self.rows(count, constant=True) @ guide.weights)
            doubt = count * errors.var() / max(self._samples.var(), 1e-300)
            self.offset -= np.vdot(tone, errors) / (np.vdot(tone, tone).real + doubt + 1e-300)
            self.frequency -= _trend(errors, 1j * guide.forward)
        if self.spacing > 1:
            self.period *= 1 + _trend(errors, slopes)
        return guide, slopes


def acquire(rehearsal: Rehearsal, points: Array, training: Array) -> Acquired:
    """Refine the clock and the carrier on ever more of the training, and then fit the guide."""
    for step in range(_STEPS):
        indices = training[: min(_FIRST_SPAN << step // 2, rehearsal.symbols)]
        guide, slopes = rehearsal.refine(points[indices])
    known, rows, phase = points[indices], rehearsal.rows(len(indices)), 0.0
    own = rows[:, rehearsal.reach.before :][:, : rehearsal.spacing]
    power = max(float(np.mean(np.abs(own) ** 2)), 1e-300)
    if rehearsal.is_complex:
        # The guide must not average over the wandering that the carrier loop will take out.
        turns = guide.forward * (guide.forward + guide.errors).conj()
        smoothed = np.convolve(turns, np.hanning(_PHASE_SMOOTHING))
        wander = np.angle(smoothed[_PHASE_SMOOTHING // 2 :][: len(known)])
        wander += np.angle(np.vdot(known, own[:, 0] * np.exp(-1j * wander)))
        rows, phase = rows * np.exp(-1j * wander)[:, np.newaxis], wander[0]
    elif np.dot(known, own[:, 0]) < 0:
        rows, phase = -rows, np.pi
    rows = rows / np.sqrt(power)
    # Bursts of wrong decisions upset the loops more than a half-closed eye does.
    deviation = _guide(rows, known, 0).errors.real.std()
    decisions = feedback_length(len(known)) if deviation > _CLOSING * least_distance(points) else 0
    points = warped_points(points, indices, known - _guide(rows, known, decisions).errors)
    guide = _guide(rows, points[indices], decisions)
    slope = _ridge(_centred(rows), slopes) / max(float(np.mean(np.abs(slopes) ** 2)), 0.1)
    # The last half shows a wrong clock most.
    explained = 1 - guide.errors[len(known) // 2 :].var() / max(known.var(), 1e-30)
    carrier = phase, rehearsal.frequency
    return Acquired(
        rehearsal.period, *carrier, rehearsal.offset, power, guide, points, slope, float(explained)
    )
