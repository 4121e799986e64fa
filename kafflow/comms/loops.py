"""Timing recovery, carrier recovery and gain control, all steered by one short equalizer."""

import math
from collections.abc import Mapping

import numpy as np

from kafflow.comms.acquisition import Acquired, feedback_length
from kafflow.comms.alphabet import Alphabet
from kafflow.comms.equalizer import Reach
from kafflow.comms.slicing import Points
from kafflow.comms.taps import Line, real_columns
from kafflow.filters.parts.linear import LinearModel
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.rows import dot, section

_GUIDE_STEP = 0.01
_GAIN_SYMBOLS = 4096
_GAIN_RANGE = 1e3
_LOUDEST = 8.0
_MOST_CLOCK_OFFSET = 0.01
_MOST_OVERDUE = 1 << 16  # samples; a capture may lack the training's start


class Loop(Struct):
    """A critically damped second-order loop. Its noise bandwidth is a share of the symbol rate.

    While few symbols have been seen it is wider, as a least-squares line through them would be.
    """

    proportional: float
    rate: Remembered[float]

    def __init__(self, bandwidth: float) -> None:
        self.proportional = 3.2 * bandwidth

    @inlined
    def correction(self, error: float, seen: int) -> float:
        """Update `rate`, and return the step to take beside it."""
        gain = max(self.proportional, 4 / seen) if self.proportional else 0.0
        self.rate += gain**2 / 4 * error
        return gain * error


class Loops(Struct):
    """Resamples, turns and scales a capture so that its symbols stand still.

    A guide, which is a short LMS equalizer, decides each symbol roughly. The loops descend the
    gradient of its error in phase and in timing, as its own weights do, so none of them pulls
    against another. `lead` is how many more samples the interpolator needs for its next output.
    """

    reals: Line
    imaginaries: Line
    phases: Array
    parts: int
    spacing: int
    nominal_period: float
    lead: Remembered[float]
    phase: Remembered[float]
    gain: Remembered[float]
    timing: Loop
    carrier: Loop
    outputs: Line
    made: Remembered[int]
    guide: LinearModel
    slope: LinearModel
    feedback: LinearModel
    feeds_back: Remembered[bool]
    decisions: Line
    guide_delay: int
    bias: Remembered[Array]
    estimate: Array
    step: Array
    nothing: Array
    points: Points
    training: Array

    def __init__(
        self, alphabet: Alphabet, training: Array, rate: float, phases: Array, is_complex: bool
    ) -> None:
        self.phases, self.parts, self.spacing = (
            phases.astype(np.float32),
            1 + is_complex,
            1 + (rate > 1),
        )
        self.guide_delay = min(6, len(training) // 32)
        before = min(12, len(training) // 24)
        self.reach = Reach(before * self.spacing, (self.guide_delay + 1) * self.spacing - 1)
        self.reals, self.imaginaries = Line(phases.shape[1]), Line(phases.shape[1])
        self.outputs = Line(self.reach.length * self.parts)
        dtype = np.complex64 if is_complex else np.float32
        self.guide, self.slope = (LinearModel(self.outputs.keep, self.parts, dtype) for _ in "gs")
        self.decisions = Line(feedback_length(len(training)) * self.parts)
        self.feedback = LinearModel(self.decisions.keep, self.parts, dtype)
        self.bias, self.estimate, self.step, self.nothing = aligned_zeros((4, 2), np.float32)
        self.points, self.training = Points(alphabet.points), training
        self.nominal_period, self.gain = rate, 1.0

    def limits(self) -> Mapping[str, int]:
        """The count indexes the training."""
        return {"made": 1 << 62}

    def consistent(self) -> bool:
        """Time must move on."""
        is_near = -_MOST_OVERDUE < self.lead < math.inf
        return is_near and abs(self.timing.rate) <= _MOST_CLOCK_OFFSET

    def start(self, delay: int, acquired: Acquired) -> None:
        """Begin at a sample, counted from the next to come."""
        self.lead = delay + self.phases.shape[1] // 2 + 1
        offset = acquired.period / self.nominal_period - 1
        self.timing.rate = float(np.clip(offset, -_MOST_CLOCK_OFFSET, _MOST_CLOCK_OFFSET))
        self.phase, self.carrier.rate = acquired.phase, acquired.frequency
        guide = acquired.guide
        self.bias[:], self.feeds_back = (guide.bias.real, guide.bias.imag), len(guide.feedback) > 0
        self.points.set(acquired.points)
        _set_weights(self.guide, guide.weights)
        _set_weights(self.slope, acquired.slope)
        if self.feeds_back:
            missing = self.decisions.keep // self.parts - len(guide.feedback)
            _set_weights(self.feedback, np.pad(guide.feedback, (missing, 0)))

    @inlined
    def take(self, real: float, imaginary: float) -> None:
        """Take a sample, at about unit power. A spike is clipped before it can ring."""
        limit = _LOUDEST / self.gain
        self.reals.push(min(max(real, -limit), limit), 0.0, 1)
        self.imaginaries.push(min(max(imaginary, -limit), limit), 0.0, 1)
        self.lead -= 1

    @compiled
    def make(self) -> bool:
        """Add a sample to `outputs`; `lead` must be below 1. Returns whether it ends a symbol."""
        length, last = self.phases.shape[1], len(self.phases) - 1
        taps = section(self.phases, int(max(self.lead, 0.0) * last + 0.5), 0, length)
        value = complex(dot(taps, self.reals.values[self.reals.end - length :]), 0)
        if self.parts == 2:
            value += 1j * dot(taps, self.imaginaries.values[self.imaginaries.end - length :])
        if self.phase != 0:
            value *= complex(math.cos(self.phase), -math.sin(self.phase))
        value *= self.gain
        self.outputs.push(value.real, value.imag, self.parts)
        change = (1 - value.real**2 - value.imag**2) / (2 * _GAIN_SYMBOLS * self.spacing)
        self.gain = min(max(self.gain * (1 + change), 1 / _GAIN_RANGE), _GAIN_RANGE)
        self.phase += self.carrier.rate / self.spacing
        self.lead += self.nominal_period * (1 + self.timing.rate) / self.spacing
        self.made += 1
        if self.made % self.spacing:
            return False
        symbol = self.made // self.spacing - 1 - self.guide_delay
        if symbol >= 0:
            self._steer(symbol)
        return True

    @inlined
    def _steer(self, symbol: int) -> None:
        outputs, decisions = self.outputs, self.decisions
        window = outputs.values[outputs.end - outputs.keep : outputs.end]
        past = decisions.values[decisions.end - decisions.keep : decisions.end]
        forward = self._output(self.guide, window)
        estimate = forward + self._output(self.feedback, past) + complex(self.bias[0], self.bias[1])
        is_known, points = symbol < len(self.training), self.points
        index = (
            int(self.training[symbol]) if is_known else points.nearest(estimate.real, estimate.imag)
        )
        across, up = points.gap(index, estimate.real, estimate.imag)
        error = complex(min(max(across, -2.0), 2.0), min(max(up, -2.0), 2.0))
        step_size = _GUIDE_STEP * self.parts / len(window)
        self._descend(self.guide, window, step_size * error)
        if self.feeds_back:
            self._descend(self.feedback, past, step_size * error)
            self.decisions.push(points.table[0, index], points.table[1, index], self.parts)
        self.bias[0] += step_size * error.real
        self.bias[1] += step_size * error.imag
        seen = max(symbol, len(self.training))
        if self.parts == 2:
            turn = self.carrier.correction((error.conjugate() * forward).imag, seen)
            self.phase = (self.phase + turn) % (2 * math.pi)
        if self.spacing > 1:
            lateness = (error.conjugate() * self._output(self.slope, window)).real
            shift = self.timing.correction(min(max(lateness, -1.0), 1.0), seen)
            self.lead += self.nominal_period * shift
            self.timing.rate = min(max(self.timing.rate, -_MOST_CLOCK_OFFSET), _MOST_CLOCK_OFFSET)

    @inlined
    def _output(self, model: LinearModel, inputs: Array) -> complex:
        model.predict(inputs, self.estimate[: self.parts])
        return complex(self.estimate[0], self.estimate[1])

    @inlined
    def _descend(self, model: LinearModel, inputs: Array, step: complex) -> None:
        self.step[0], self.step[1] = step.real, step.imag
        model.descend(inputs, self.step[: self.parts], self.nothing, 1.0)


def _set_weights(model: LinearModel, weights: Array) -> None:
    values = real_columns(weights.conj()).ravel()
    model.coefficients[0, : len(values)] = values
