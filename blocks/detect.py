"""The `detect` block."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Self, cast

import numpy as np
from pydantic import Field, model_validator

from kafflow.blocks.parts.keyed import Keyed, KeyedBlock, Member, is_dated
from kafflow.blocks.parts.verdict import add_verdict
from kafflow.blocks.parts.views import channel_name, learning
from kafflow.graph.block import Input, Ports, Report, State, Stream
from kafflow.graph.pictures import Picture, Series
from kafflow.native import Array, Remembered, Window, compiled
from kafflow.sensing.detector import CAUSES, Detector, Rules
from kafflow.sensing.forecaster import Forecaster
from kafflow.sensing.tally import Tally
from kafflow.settings import Count, Index, Live, NonNegative, Number

_CAUSES = np.array(CAUSES, "S8")


class Detect(KeyedBlock):
    """Scores each row of a series from 0 to 1, and raises an alarm where the score reaches 0.5.

    `cause` is text: `surprise` for a value or a forecast error beyond all before it, `range` or
    `stuck`. A rule that stays broken raises one alarm.
    """

    outputs = ("score", "alarm", "cause", "prediction")

    input: Input
    margin: Live[NonNegative] = Field(
        0.02, description="By what share of its range a record must be broken to surprise."
    )
    low: Live[Number | None] = Field(None, description="A value below this raises an alarm.")
    high: Live[Number | None] = Field(None, description="A value above this raises an alarm.")
    stuck_rows: Count | None = Field(
        None, ge=2, description="So many equal values raise an alarm; by default, an unusual run."
    )
    hold_off_rows: Live[Index] = Field(
        40, description="For so many rows after an alarm, nothing surprises."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rules().low > self.rules().high:
            raise ValueError("low must not be above high")
        return self

    def rules(self) -> Rules:
        """The settings, as the detector takes them."""
        low = -math.inf if self.low is None else self.low
        high = math.inf if self.high is None else self.high
        return Rules(self.margin, low, high, self.stuck_rows or 0, self.hold_off_rows)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """One number or word for each row."""
        stream = self.result(inputs, "input")
        return dict.fromkeys(self.outputs, stream) | {"cause": replace(stream, dtype=_CAUSES.dtype)}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(self, ports)

    def pictures(self, ports: Ports, state: _State) -> Iterator[Picture]:
        """The series with its alarms, and how the forecast behind them learns."""
        lines, alarms = {channel_name(ports, "input"): "input"}, {"alarm": ("input", "alarm")}
        yield Series("Alarms", lines, marks=alarms, time="time", key="key", wide=True)
        caption = "An alarm is raised where it reaches 0.5."
        yield Series("Score", {"": "score"}, time="time", key="key", caption=caption, wide=True)
        member = cast(_Member, state.members[0])
        yield from learning(ports, "input", member.forecaster.forecasts[0].predictor, member.tally)


class _State(Keyed):
    def __init__(self, block: Detect, ports: Ports) -> None:
        self._tally, self._alarms = Tally(), np.zeros(len(CAUSES), int)
        super().__init__(block, ports, lambda now: _Member(now, ports, self._tally, self._alarms))

    def report(self) -> Report:
        report = super().report()
        counts = zip(CAUSES[1:], self._alarms[1:].tolist(), strict=True)
        report.figures |= {f"{cause}_alarms": count for cause, count in counts}
        return add_verdict(report, {"": self._tally})


class _Member(Member):
    forecaster: Forecaster
    detector: Detector
    tally: Tally
    alarms: Remembered[Array]
    words: Array
    score: Window
    alarm: Window
    cause: Window
    prediction: Window

    def __init__(self, block: Detect, ports: Ports, tally: Tally, alarms: Array) -> None:
        super().__init__(ports.input["input"])
        self.score, self.alarm, cause, self.prediction = ports.output.values()
        self.cause, self.words = cause.viewed_as(np.uint64), _CAUSES.view(np.uint64)
        self.forecaster = Forecaster([1], dated=is_dated(ports), light=block.light)
        self.detector, self.tally, self.alarms = Detector(block.rules()), tally, alarms

    def inherit(self, other: Self) -> None:
        self.forecaster.inherit(other.forecaster)

    @compiled
    def take(self, t: int, time: float, steps: float) -> None:
        value, forecast = self.value.samples[t, 0], self.forecaster.forecasts[0]
        if steps:
            self.forecaster.step(value, time, steps)
            self.tally.add(value, forecast.prediction, forecast.linear, forecast.persistence)
        score, cause = 0.0, 0
        if not math.isnan(value):
            # A forecast across a gap is no fair match for the records of those one row ahead.
            error = (value - forecast.prediction) / forecast.stretch if steps else math.nan
            score, cause = self.detector.step(value, error)
        if steps and self.forecaster.restarted:
            self.detector.forget_records()
        self.alarms[cause] += 1
        self.score.samples[t, 0], self.alarm.samples[t, 0] = score, cause > 0
        self.cause.samples[t, 0] = self.words[cause]
        self.prediction.samples[t, 0] = forecast.prediction
