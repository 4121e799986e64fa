"""The `radio_model` block."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.holding import END, Holding, is_sample
from kafflow.blocks.parts.streams import complex_only, one_channel, single_precision
from kafflow.comms.behavior import MOST_DELAY, Behavior, Kind, find_delay, level
from kafflow.comms.envelope import AHEAD, TAPS
from kafflow.comms.taps import Line
from kafflow.errors import DataError
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.graph.pictures import Picture, Power, Spectrum
from kafflow.native import Array, Remembered, StructList, Window, aligned_zeros, compiled, inlined
from kafflow.settings import Count
from kafflow.units import decibels

_FEWEST_TARGETS = 256
_SETTLING = 4096
_LOUDEST = 8.0
_FAR_BEYOND = 1.25


class RadioModel(Block):
    """Models a power amplifier, or the leak of a transmitter into its receiver, from I/Q samples.

    It is a Hybrid filter on samples turned by their own phase. It predicts each sample and then
    learns it, for as long as the target lasts; only the first 4,096 are learnt beforehand. The
    outputs are aligned with the target, and as long as the input. `error` is the target less the
    prediction. It holds back `warm_up_samples` to find the delay and the levels; afterwards 16,
    and as many more as the target leads the input by.
    """

    outputs = ("prediction", "error")
    followers = ("target",)
    padding = END

    input: Input = Field(description="What was sent.")
    target: Input = Field(description="What was measured, up to 4,096 samples later or earlier.")
    training_samples: Count | None = Field(
        None,
        description="Learn only so many samples of the target, and score the model on the rest.",
    )
    memory_samples: Count | None = Field(
        None, ge=500, description="Follow drift over about so many samples; else assume none."
    )
    warm_up_samples: Count = Field(
        32768,
        ge=_FEWEST_TARGETS,
        le=1 << 22,
        description="How many samples are studied for the delay and the levels.",
    )
    score: Literal["nmse", "cancellation"] = Field(
        "nmse", description="Report the error's power over the target's, or the inverse."
    )
    compare: bool = Field(False, description="Add a Volterra model to the baselines.")

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Single precision."""
        complex_only(inputs, "a radio model needs")
        return single_precision(inputs)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """One complex channel."""
        return dict.fromkeys(self.outputs, one_channel(inputs))

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(self, ports)

    def pictures(self, ports: Ports, state: State) -> Iterator[Picture]:
        """What the model leaves unexplained."""
        caption = "The error's power over the target's, for as long as the target lasts."
        yield Power("Learning curve", {"": "error"}, over="target", caption=caption)
        lines = {"measured": "target", "model": "prediction", "error": "error"}
        yield Spectrum("Spectrum", lines, caption="A good model has the measured shoulders too.")


class _State(Holding):
    """Both lines hold NaN where a sample is unknown. A window with one is not learnt from.

    `powers` has a row for the time of learning and one for the time after it. Each holds the count,
    the targets' power, and then each model's squared error. `sums` has the targets' sums.
    """

    predictions: Window
    errors: Window
    sent: Line
    heard: Line
    window: Array
    models: StructList[Behavior]
    training: int
    delay: Remembered[int]
    levels: Remembered[Array]
    settling: Remembered[int]
    rehearsed: Remembered[bool]
    frozen: Remembered[bool]
    taken: Remembered[int]
    length: Remembered[int]
    made: Remembered[int]
    learnt: Remembered[int]
    too_loud: Remembered[int]
    learnt_peak: Remembered[float]
    beyond: Remembered[int]
    gaps: Remembered[int]
    powers: Remembered[Array]
    sums: Remembered[Array]

    def __init__(self, block: RadioModel, ports: Ports) -> None:
        super().__init__(ports.input["input"], block.warm_up_samples, ports.input["target"])
        self.predictions, self.errors = ports.output.values()
        self.sent, self.heard = (Line(2 * (MOST_DELAY + TAPS)) for _ in range(2))
        self.sent.values[:] = self.heard.values[:] = math.nan
        self._kinds: list[Kind] = ["kernel", "linear_rls"]
        if block.compare:
            self._kinds.append("volterra")
        self.window, self._score = aligned_zeros(TAPS + 1, complex), block.score
        self.window[TAPS], self.sums = 1, aligned_zeros((2, 2))
        self.models = StructList(
            Behavior(kind, self.window, block.memory_samples) for kind in self._kinds
        )
        self.training = block.training_samples or np.iinfo(np.int64).max
        self.levels, self.powers = aligned_zeros(2), aligned_zeros((2, 2 + len(self.models)))

    def consistent(self) -> bool:
        return abs(self.delay) <= MOST_DELAY

    def tail(self) -> int:
        return MOST_DELAY + AHEAD

    def study(self) -> None:
        sent, heard = self.rows()[:, 0], self.rows(beside=True)[: self.training, 0]
        heard = heard[: np.count_nonzero(heard.real != END)]
        if len(heard) < _FEWEST_TARGETS:
            raise DataError(
                f"it needs {_FEWEST_TARGETS} samples to learn from, but has {len(heard)}"
            )
        sent, heard = (
            np.where(np.abs(each) < -END, each, 0).astype(complex) for each in (sent, heard)
        )
        self.levels[:] = level(sent), level(heard)
        if not self.levels.all():
            raise DataError(
                f"its input or its target is silent for the first {len(heard):,} samples"
            )
        sent, heard = (
            each / np.maximum(np.abs(each) / _LOUDEST, size)
            for each, size in zip((sent, heard), self.levels, strict=True)
        )
        self.delay, self.settling = find_delay(sent, heard), min(_SETTLING, len(heard) // 2)
        self.wanted = 0

    def report(self) -> Report:
        if self.wanted:
            return Report()
        report = Report({"delay_samples": self.delay, "training_samples": self.learnt})
        is_held_out = bool(self.powers[1, 0])
        count, power, *errors = self.powers[int(is_held_out)]
        # A receiver's offset is no part of the signal, and to remove it is no merit.
        power -= np.sum(self.sums[int(is_held_out)] ** 2) / max(count, 1)
        for kind, error in zip(self._kinds, errors if power > 0 else (), strict=False):
            name = f"{self._score}_db" if kind == "kernel" else f"baseline_{kind}_{self._score}_db"
            report.figures[name] = decibels(error / power) * (1 if self._score == "nmse" else -1)
        when = "after the training" if is_held_out else "each before it was learnt"
        report.figures["scored_on"] = f"{count:,.0f} samples, {when}"
        if self.gaps:
            report.notes.append(
                f"{self.gaps:,} input samples were NaN or infinite, and were taken as 0"
            )
        if self.beyond:
            report.notes.append(
                f"{self.beyond:,} input samples were over {_FAR_BEYOND:g} times the largest that"
                " was learnt from, so their predictions are guesses; train at full drive"
            )
        if self.too_loud:
            report.notes.append(
                f"{self.too_loud:,} input samples were over {_LOUDEST:g} times the level of the"
                " first ones, and were limited to that; if they are no outliers, raise"
                " `warm_up_samples`"
            )
        return report

    @compiled
    def work(self, rows: Array, beside: Array) -> tuple[int, int]:
        lead, made = max(AHEAD - self.delay, 0), 0
        if not self.rehearsed:
            self._rehearse(lead)
        for t in range(len(rows)):
            if made == len(self.predictions.samples):
                return t, made
            self._take(rows[t], beside[t])
            if self.taken > lead and self.made < self.length:
                prediction, measured = self._respond(lead)
                self.predictions.samples[made, 0] = prediction
                self.errors.samples[made, 0] = measured - prediction
                made += 1
        return len(rows), made

    @inlined
    def _rehearse(self, lead: int) -> None:
        """Learn the first samples ahead of their turn, so that their predictions are good too."""
        for t in range(min(self.settling + lead, self.filled)):
            self._take(self.held[t], self.held_beside[t])
            if self.taken > lead:
                self._respond(lead)
        self.sent.values[:] = self.heard.values[:] = math.nan
        self.rehearsed, self.settling = True, self.made
        self.taken = self.length = self.made = self.gaps = self.too_loud = self.beyond = 0

    @compiled
    def _take(self, sent: Array, heard: Array) -> None:
        value = complex(sent[0], sent[1]) / self.levels[0]
        if not (is_sample(sent[0]) and is_sample(sent[1])):
            value = complex(math.nan, math.nan)
            self.gaps += sent[0] != END
        elif abs(value) > _LOUDEST:
            value *= _LOUDEST / abs(value)
            self.too_loud += 1
        self.sent.push(value.real, value.imag, 2)
        is_heard = is_sample(heard[0]) and is_sample(heard[1])
        self.heard.push(heard[0] if is_heard else math.nan, heard[1] if is_heard else math.nan, 2)
        self.taken += 1
        self.length += sent[0] != END

    @compiled
    def _respond(self, lead: int) -> tuple[complex, complex]:
        """The prediction and the target of the sample that lies `lead` before the newest."""
        at, is_whole = self.heard.end - 2 * (lead + 1), True
        measured = complex(self.heard.values[at], self.heard.values[at + 1])
        for i in range(TAPS):
            at = self.sent.end - 2 * (lead + self.delay - AHEAD + i + 1)
            value = complex(self.sent.values[at], self.sent.values[at + 1])
            is_whole &= not math.isnan(value.real)
            self.window[i] = 0j if math.isnan(value.real) else value
        target, is_over = measured / self.levels[1], self.made >= self.training
        is_usable = is_whole and not math.isnan(measured.real)
        is_new = is_usable and (self.made >= self.settling) == self.rehearsed
        is_scored = is_new and self.rehearsed
        is_learnt = is_new and not is_over and not (self.frozen and self.rehearsed)
        powers, own = self.powers[int(is_over)], 0j
        for i in range(len(self.models)):
            prediction = self.models[i].respond(target, is_learnt)
            if is_scored:
                powers[2 + i] += abs(target - prediction) ** 2
            own = own if i else prediction
        if is_scored:
            powers[0] += 1
            powers[1] += abs(target) ** 2
            self.sums[int(is_over), 0] += target.real
            self.sums[int(is_over), 1] += target.imag
        if is_learnt:
            self.learnt_peak = max(self.learnt_peak, abs(self.window[AHEAD]))
        self.beyond += abs(self.window[AHEAD]) > _FAR_BEYOND * self.learnt_peak
        self.learnt += is_learnt
        self.made += 1
        return own * self.levels[1], measured
