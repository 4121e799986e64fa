"""The state of the `equalizer` block: one delay line, and the equalizers that read it."""

import math
from collections.abc import Mapping

import numpy as np

from kafflow.blocks.parts.holding import END, Holding, cleaned, gap_notes, is_sample
from kafflow.comms.alphabet import Alphabet
from kafflow.comms.design import Trainee
from kafflow.comms.dropouts import find_dropouts
from kafflow.comms.equalizer import BIAS_PERIOD, MOST_STUDIED, Equalizer
from kafflow.comms.lesson import Lesson
from kafflow.comms.lock import LAST, SPELL, ends_astray
from kafflow.comms.taps import BATCH, Line, real_columns
from kafflow.errors import DataError
from kafflow.graph.block import Ports, Report
from kafflow.graph.summary import Figures
from kafflow.native import Array, Remembered, StructList, Window, aligned_zeros, compiled, inlined
from kafflow.units import decibels

_FEWEST_STUDIED = 32
_ROWS_AT_A_TIME = 256
_LOUDEST = 8.0
_CLOSED_EYE = 0.1


class Equalizing(Holding):
    """The first equalizer gives the decisions, and any others the baselines."""

    decisions: Window
    estimates: Window
    baselines: Window
    wants_estimates: bool
    equalizers: StructList[Equalizer]
    line: Line
    delay: int
    waiting: Remembered[int]
    means: Remembered[Array]
    scale: Remembered[float]
    values: Array
    center: Array
    spread: float
    indices: Array
    outputs: Array
    expected_errors: Remembered[Array]
    misjudged: Remembered[float]
    gaps: Remembered[int]

    def __init__(
        self, trainees: Mapping[str, Trainee], alphabet: Alphabet, training: Array, ports: Ports
    ) -> None:
        self._trainees, self._alphabet, self._training = trainees, alphabet, training
        self._spacing = ports.inputs["input"].width
        before, after = map(
            max, zip(*(each.design.extent() for each in trainees.values()), strict=True)
        )
        self.delay = self.waiting = after // self._spacing
        super().__init__(ports.input["input"], min(len(training), MOST_STUDIED) + self.delay)
        self.decisions, self.estimates, self.baselines = (
            each.real() for each in ports.output.values()
        )
        self.wants_estimates = "estimates" in ports.wanted
        self.equalizers = StructList(each.equalizer for each in trainees.values())
        width = self.held.shape[1]
        self.line = Line(
            (before // self._spacing + BATCH + self.delay) * width, 4 * _ROWS_AT_A_TIME * width
        )
        self.means, self.expected_errors = (
            aligned_zeros(width, np.float32),
            aligned_zeros(len(trainees)),
        )
        self.values, self.spread = real_columns(alphabet.values), alphabet.scale
        self.center = real_columns(np.array([alphabet.center]))[0]
        self.indices = aligned_zeros(_ROWS_AT_A_TIME, int)
        self.outputs = aligned_zeros((_ROWS_AT_A_TIME, 2), np.float32)

    def limits(self) -> Mapping[str, int]:
        """Only the first rows are waited for."""
        return {**super().limits(), "waiting": self.delay}

    def tail(self) -> int:
        """Enough for the last symbol's windows. One row at least shows that the input has ended."""
        return max(self.delay, 1)

    def study(self) -> None:
        """Train every equalizer."""
        count = min(self.filled, len(self.held) - self.delay)
        if count < _FEWEST_STUDIED:
            raise DataError(f"its input ended after {count} symbols, too few to train on")
        # Rows of zeros stand for symbols sent before the capture began, and must teach nothing.
        missing = int(self.rows().any(axis=1).argmax())
        first = BIAS_PERIOD * min(math.ceil(missing / BIAS_PERIOD), count // 4 // BIAS_PERIOD)
        samples = cleaned(self.rows()[first:].ravel())
        if not samples.std():
            raise DataError("its input is constant during the training")
        self.means[:] = np.resize(real_columns(samples.mean(keepdims=True)), len(self.means))
        self.scale = 1 / samples.std()
        scaled = np.clip(real_columns(self.scale * (samples - samples.mean())), -_LOUDEST, _LOUDEST)
        lesson = Lesson(
            scaled.view(samples.dtype)[:, 0],
            self._spacing,
            self._alphabet.points,
            self._training[first:count],
        )
        lesson = lesson.without(dropouts := find_dropouts(lesson))
        for equalizer in self.equalizers:
            equalizer.dropouts[first:count] = dropouts
        errors, misjudged = zip(
            *(each.train(lesson) for each in self._trainees.values()), strict=True
        )
        if ends_astray(misjudged[0], len(self._alphabet)):
            raise DataError(
                f"its input stops matching the training before symbol {count:,}:"
                f" {misjudged[0][-LAST:].sum()} of the last {LAST} are misjudged; the signal ended,"
                " faded or slipped, or the training is longer than what was sent of it; lower"
                " `training_symbols`"
            )
        self.expected_errors[:], self.misjudged, self.wanted = errors, misjudged[0].mean(), 0

    def report(self) -> Report:
        """The shape that was chosen, the quality of the decisions, and any loss of lock."""
        if self.wanted:
            return Report(notes=["the training has not been completed"])
        own, design = self.equalizers[0], self._trainees[""].design
        figures: Figures = {
            "alphabet_size": len(self._alphabet),
            "linear_taps": own.linear.length // design.parts,
            "feedback_taps": own.feedback.length // own.parts,
        }
        if design.method == "kernel":
            figures["centers"] = own.nonlinear.length
        for name, error in zip(self._trainees, self.expected_errors, strict=True):
            figures[f"baseline_{name}_snr_db" if name else "snr_db"] = -decibels(error)
        if own.lock.symbols:
            errors = own.lock.errors + (0 if own.lock.lost else own.lock.spell)
            figures["evm_percent"] = 100 * math.sqrt(errors / own.lock.symbols)
        return Report(figures, gap_notes(self.gaps) + self._notes(own, design.method == "kernel"))

    def _notes(self, own: Equalizer, has_kernel: bool) -> list[str]:
        notes, known = [], len(self._training)
        if own.lock.lost:
            notes.append(
                f"lock was lost near symbol {known + own.lock.symbols + SPELL // 2:,}: the signal"
                " ended, faded or slipped there, and later decisions cannot be trusted"
            )
        if left_out := np.count_nonzero(own.dropouts):
            notes.append(
                f"the signal dropped out in the training, first near symbol"
                f" {own.dropouts.argmax():,}, so {left_out:,} symbols were not learnt from"
            )
        if self.misjudged > _CLOSED_EYE:
            notes.append(
                f"the eye is closed: even in training it misjudges {self.misjudged:.0%} of the"
                " symbols, so a loss of lock may go unseen"
            )
        if own.symbol < known:
            notes.append(f"its input ended after {own.symbol:,} of the {known:,} training symbols")
        if has_kernel and not own.nonlinear.length:
            notes.append("a kernel did not help in training, and was left out")
        return notes

    @compiled
    def work(self, rows: Array, beside: Array) -> tuple[int, int]:
        """Decide a symbol for each row, once the first `delay` rows are in."""
        if not self.delay and len(rows) and rows[0, 0] == END:
            return len(rows), 0
        room, width = len(self.decisions.samples), rows.shape[1]
        taken = made = 0
        while taken < len(rows) and made < room:
            count = min(len(rows) - taken, room - made + self.waiting, _ROWS_AT_A_TIME)
            self._take(rows[taken : taken + count])
            due = max(count - self.waiting, 0)
            self.waiting -= count - due
            first = self.line.end - (self.delay + due) * width
            for lane in range(len(self.equalizers)):
                self.equalizers[lane].run(
                    self.line.values, first, width, self.indices[:due], self.outputs
                )
                self._give(lane, made, due)
            taken, made = taken + count, made + due
        return taken, made

    @inlined
    def _take(self, rows: Array) -> None:
        line, source = self.line.values[self.line.extend(rows.size) :], rows.flat
        means, scale, gaps = (self.means[0], self.means[-1]), np.float32(self.scale), 0
        for i in range(rows.size):
            value = (source[i] - (means[1] if i & 1 else means[0])) * scale
            value = min(max(value, np.float32(-_LOUDEST)), np.float32(_LOUDEST))
            line[i] = value if is_sample(source[i]) else np.float32(0)
            gaps += (not is_sample(source[i])) & (source[i] != END)
        self.gaps += gaps

    @inlined
    def _give(self, lane: int, start: int, count: int) -> None:
        values, indices, parts = self.values, self.indices, self.values.shape[1]
        sink = self.baselines.samples if lane else self.decisions.samples
        for part in range(parts):
            column = np.uint64(max(lane - 1, 0) * parts + part)
            for t in range(count):
                sink[np.uint64(start + t), column] = values[np.uint64(indices[t]), part]
            for t in range(count if self.wants_estimates and not lane else 0):
                estimate = self.center[part] + self.spread * self.outputs[t, part]
                self.estimates.samples[start + t, part] = estimate
