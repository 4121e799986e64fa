"""The per-symbol step of a decision-feedback equalizer with a nonlinear part."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kafflow.comms.alphabet import Alphabet
from kafflow.comms.expansions import Expansion
from kafflow.comms.lock import Lock
from kafflow.comms.slicing import Points
from kafflow.comms.taps import BATCH, Line, Taps
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.native.folds import total

BIAS_PERIOD = 16
PREVIEWS = 3
MOST_STUDIED = 16384


class Reach(NamedTuple):
    """A window: how many samples it has before a symbol's own, and how many after."""

    before: int
    after: int

    @property
    def length(self) -> int:
        """All its samples."""
        return self.before + 1 + self.after


class Sight(NamedTuple):
    """What a nonlinear part sees: some samples, the latest decisions, and perhaps previews."""

    samples: Reach | None
    decisions: int = 0
    previews: int = 0

    def lengths(self, sample_parts: int, symbol_parts: int) -> tuple[int, int, int]:
        """How many real numbers there are of each kind."""
        samples = self.samples.length * sample_parts if self.samples else 0
        return samples, self.decisions * symbol_parts, self.previews * symbol_parts


class Equalizer(Struct):
    """estimate = linear · samples + feedback · decisions + nonlinear · φ(z) + bias.

    z is what the `Sight` takes in. A preview is a linear estimate of a symbol, made one symbol
    ahead; the kernel sees three where the channel has smeared the distortion over many samples.
    The bias may repeat every few symbols, as interleaved converters have offsets of their own.
    `points` are the targets that stand for the symbols, and `centers` where their estimates gather.

    Weights are fitted to the training beforehand, and tracked here by LMS. While `training` lasts,
    its symbols stand in for the decisions. The linear weights and the bias take their steps a batch
    at a time, so that the processor need not finish one symbol before it starts the next. While
    it is `frozen`, it learns from the training only.
    """

    linear: Taps
    feedback: Taps
    nonlinear: Taps
    preview: Taps
    biases: Remembered[Array]
    errors: Remembered[Array]
    bias_mask: Remembered[int]
    linear_lead: Remembered[int]
    sight_lead: Remembered[int]
    sight: Remembered[Array]
    sight_scale: Remembered[float]
    expansion: Entry
    seen: Array
    features: Array
    decisions: Line
    previews: Line
    points: Points
    centers: Points
    parts: int
    largest_error: Array
    training: Array
    dropouts: Remembered[Array]
    frozen: Remembered[bool]
    symbol: Remembered[int]
    lock: Lock

    def __init__(
        self,
        alphabet: Alphabet,
        training: Array,
        window: tuple[int, int],
        feedback: int,
        expansion: Expansion,
        step_size: float,
    ) -> None:
        """`window` is the most real numbers before a symbol's own sample, and from it on."""
        self._window, self.parts = window, 1 + alphabet.is_complex
        capacities = sum(window), feedback * self.parts, len(expansion.row), sum(window)
        self.linear, self.feedback, self.nonlinear, self.preview = (
            Taps(capacity, alphabet.is_complex, step_size) for capacity in capacities
        )
        self.biases, self.sight = aligned_zeros((BIAS_PERIOD, 2), np.float32), aligned_zeros(3, int)
        self.errors = aligned_zeros((BATCH, 2), np.float32)
        self.expansion = Entry(expansion.expand)
        self.seen, self.features = expansion.inputs, expansion.row
        self.decisions = Line(max(feedback * self.parts, len(self.seen)))
        self.previews = Line(max(PREVIEWS * self.parts, len(self.seen)))
        self.points, self.centers = Points(alphabet.points), Points(alphabet.points)
        self.largest_error = np.array([alphabet.spacing], np.float32)
        self.training, self.lock = training, Lock()
        self.dropouts = aligned_zeros(min(len(training), MOST_STUDIED), bool)

    def limits(self) -> Mapping[str, int]:
        """All are indices."""
        leads = dict.fromkeys(("linear_lead", "sight_lead"), self._window[0])
        return {"bias_mask": BIAS_PERIOD - 1, "sight": len(self.seen), "symbol": 1 << 62, **leads}

    def consistent(self) -> bool:
        """The windows end within the samples, and the sight fits."""
        longest = max(self.linear.length, self.preview.length)
        ends = longest - self.linear_lead, self.sight[0] - self.sight_lead
        return bool(max(ends) <= self._window[1] and self.sight.sum() <= len(self.seen))

    @compiled
    def run(self, samples: Array, at: int, stride: int, indices: Array, estimates: Array) -> None:
        """Decide a symbol for each place in `indices`. The first one's own sample is `at`.

        The samples of a batch of symbols before it must still be there.
        """
        linear, first = self.linear, 0
        while first < len(indices):
            last = min(first + BATCH - self.symbol % BATCH, len(indices))
            for t in range(first, last):
                sums = linear.weigh(samples, at + t * stride - self.linear_lead, linear.no_sums())
                bias = self.biases[np.uint64((self.symbol + t - first) & self.bias_mask)]
                estimate = estimates[np.uint64(t)]
                estimate[0], estimate[1] = total(sums[0]) + bias[0], total(sums[1]) + bias[1]
            for t in range(first, last):
                indices[np.uint64(t)] = self._decide(
                    samples, at + t * stride, estimates[np.uint64(t)]
                )
            if self.symbol % BATCH == 0 and self._learns(self.symbol - 1):
                self._settle(samples, at + (last - BATCH) * stride - self.linear_lead, stride)
            first = last

    @inlined
    def _learns(self, symbol: int) -> bool:
        return not self.frozen or symbol < len(self.training)

    @inlined
    def _decide(self, samples: Array, own: int, estimate: Array) -> int:
        """Complete the next symbol's estimate, and return its decision."""
        feedback, nonlinear, decisions = self.feedback, self.nonlinear, self.decisions
        symbol, oldest = self.symbol, decisions.end - feedback.length
        is_plain, is_known = not (feedback.length or nonlinear.length), symbol < len(self.training)
        real, imaginary = estimate[0], estimate[1]
        if not is_plain:
            sums = feedback.weigh(decisions.values, oldest, feedback.no_sums())
            if nonlinear.length:
                self._expand(samples, own)
                sums = nonlinear.weigh(self.features, 0, sums)
            real, imaginary = real + total(sums[0]), imaginary + total(sums[1])
            estimate[0], estimate[1] = real, imaginary
        index = int(self.training[symbol]) if is_known else self.centers.nearest(real, imaginary)
        (across, up), limit = self.points.gap(index, real, imaginary), self.largest_error[0]
        # An outlier must neither throw the weights nor pass for a loss of lock.
        across, up = min(max(across, -limit), limit), min(max(up, -limit), limit)
        if symbol < len(self.dropouts) and self.dropouts[np.uint64(symbol)]:
            across = up = np.float32(0)  # type: ignore[assignment]
        error = self.errors[np.uint64(symbol & (BATCH - 1))]
        error[0], error[1] = across, up
        if not is_known:
            self.lock.add(index, across * across + up * up, samples[np.uint64(own)])
        if not is_plain:
            if self._learns(symbol):
                feedback.descend(decisions.values, oldest, across, up)
                nonlinear.descend(self.features, 0, across, up)
            decisions.push(self.points.table[0, index], self.points.table[1, index], self.parts)
        self.symbol = symbol + 1
        return index

    @inlined
    def _settle(self, samples: Array, start: int, stride: int) -> None:
        """Take the steps of the batch just ended. The bias's pattern only moves as a whole."""
        errors, step_size = self.errors, np.float32(self.linear.step_size / BATCH)
        self.linear.descend_batch(samples, start, stride, errors)
        across = up = np.float32(0)
        for i in range(BATCH):
            across, up = across + errors[i, 0], up + errors[i, 1]
        for phase in range(self.bias_mask + 1):
            self.biases[phase, 0] += step_size * across
            self.biases[phase, 1] += step_size * up

    @inlined
    def _expand(self, samples: Array, own: int) -> None:
        """Gather z, and have the features computed."""
        preview, previews, decisions = self.preview, self.previews, self.decisions
        if preview.length:
            sums = preview.weigh(samples, own - self.linear_lead, preview.no_sums())
            previews.push(total(sums[0]), total(sums[1]), self.parts)
        first, second, third = self.sight[0], self.sight[1], self.sight[2]
        self._gather(0, samples, own - self.sight_lead, first)
        self._gather(first, decisions.values, decisions.end - second, second)
        self._gather(first + second, previews.values, previews.end - third, third)
        self.expansion.call(0)

    @inlined
    def _gather(self, to: int, values: Array, start: int, count: int) -> None:
        seen, scale = self.seen, np.float32(self.sight_scale)
        for i in range(count):
            seen[np.uint64(to + i)] = scale * values[np.uint64(start + i)]
