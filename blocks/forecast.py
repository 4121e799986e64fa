"""The `forecast` block."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Self, cast

from pydantic import Field

from kafflow.blocks.parts.keyed import Keyed, KeyedBlock, Member, is_dated
from kafflow.blocks.parts.verdict import add_verdict
from kafflow.blocks.parts.views import channel_name, learning, with_close_up
from kafflow.errors import UsageError
from kafflow.filters.auto import MOST_DELAY
from kafflow.graph.block import Input, Ports, Report, State, Stream
from kafflow.graph.pictures import Picture, Series
from kafflow.native import StructList, Window, compiled
from kafflow.sensing.forecaster import Forecaster
from kafflow.sensing.tally import Tally
from kafflow.settings import Count, Live, Number, OneOrMore


class Forecast(KeyedBlock):
    """Predicts each row of a series from the rows at least `horizon` before it, with an interval.

    Each output has a channel for each horizon. Across missing values it runs on its own forecasts.
    """

    outputs = ("prediction", "lower", "upper")

    input: Input
    horizon: OneOrMore[Annotated[Count, Field(le=MOST_DELAY)]] = Field(
        [1], min_length=1, max_length=64, description="How many rows ahead; there may be several."
    )
    coverage: Live[Number] = Field(
        0.9, ge=0.5, lt=1, description="The share of the values that the interval is to hold."
    )

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The channels are named by their horizons."""
        if len(set(self.horizon)) < len(self.horizon):
            raise UsageError("horizon has one number twice")
        names = tuple(map(str, self.horizon))
        stream = replace(self.result(inputs, "input"), width=len(names), names=names)
        return dict.fromkeys(self.outputs, stream)

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(self, ports)

    def pictures(self, ports: Ports, state: _State) -> Iterator[Picture]:
        """The forecast for the first horizon, and how it learns."""
        ahead = f", {self.horizon[0]:,} rows ahead" * (self.horizon[0] > 1)
        yield from with_close_up(
            Series(
                f"Forecast{ahead}",
                {channel_name(ports, "input"): "input", "prediction": "prediction"},
                band=("lower", "upper"),
                band_label=f"{100 * self.coverage:g} % interval",
                time="time",
                key="key",
            )
        )
        member = cast(_Member, state.members[0])
        yield from learning(
            ports, "input", member.forecaster.forecasts[0].predictor, member.tallies[0]
        )


class _State(Keyed):
    def __init__(self, block: Forecast, ports: Ports) -> None:
        several = len(block.horizon) > 1
        self._tallies = {f"horizon_{each}_" * several: Tally() for each in block.horizon}
        super().__init__(block, ports, lambda now: _Member(now, ports, self._tallies))

    def report(self) -> Report:
        return add_verdict(super().report(), self._tallies)


class _Member(Member):
    forecaster: Forecaster
    tallies: StructList[Tally]
    prediction: Window
    lower: Window
    upper: Window

    def __init__(self, block: Forecast, ports: Ports, tallies: Mapping[str, Tally]) -> None:
        super().__init__(ports.input["input"])
        self.prediction, self.lower, self.upper = ports.output.values()
        self.tallies = StructList(tallies.values())
        self.forecaster = Forecaster(
            block.horizon, dated=is_dated(ports), light=block.light, coverage=block.coverage
        )

    def inherit(self, other: Self) -> None:
        self.forecaster.inherit(other.forecaster)

    @compiled
    def take(self, t: int, time: float, steps: float) -> None:
        value = self.value.samples[t, 0] if steps else math.nan
        if steps:
            self.forecaster.step(value, time, steps)
        for k in range(len(self.tallies)):
            forecast, tally = self.forecaster.forecasts[k], self.tallies[k]
            prediction, half_width = forecast.prediction, forecast.half_width
            self.prediction.samples[t, k] = prediction
            self.lower.samples[t, k] = prediction - half_width
            self.upper.samples[t, k] = prediction + half_width
            tally.add(value, prediction, forecast.linear, forecast.persistence)
            tally.add_interval(value - prediction, half_width)
