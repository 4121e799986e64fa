"""The `identify` block."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

from pydantic import Field

from kafflow import storage
from kafflow.blocks.parts.filter_choice import FilterChoice
from kafflow.blocks.parts.keyed import Keyed, KeyedBlock, Member
from kafflow.blocks.parts.verdict import add_verdict
from kafflow.blocks.parts.views import channel_name, learning, with_close_up
from kafflow.errors import UsageError
from kafflow.filters.auto import MOST_DELAY, Auto
from kafflow.filters.base import Filter
from kafflow.graph.block import Input, Ports, Report, State, Stream
from kafflow.graph.edges.outputs import final_name
from kafflow.graph.pictures import Picture, Series
from kafflow.graph.running.schedule import ENDLESS
from kafflow.native import Window, compiled
from kafflow.sensing.identifier import Identifier
from kafflow.sensing.tally import Tally
from kafflow.settings import Count, Index

MOST_FEATURES = 1024


class Identify(KeyedBlock, FilterChoice):
    """Learns a target from other columns and its own past. `error` is the target less `prediction`.

    Where the target is missing, the model feeds its own predictions back, and so runs free. Its
    filter sees all inputs at each lag, newest first, and then the past targets.
    """

    outputs = ("prediction", "error")

    input: Input
    target: Input
    lags: Count = Field(1, description="How many rows of the inputs count, the current one too.")
    target_lags: Index = Field(0, description="How many past targets count.")
    target_delay: Index = Field(
        0, le=MOST_DELAY, description="How many more rows pass before a row's target is known."
    )
    freeze_after: Index | None = Field(None, description="Learn from only so many rows of a key.")
    simulate_after: Index | None = Field(
        None, description="After so many rows, freeze and run free; targets only give the error."
    )

    @cached_property
    def template(self) -> Filter:
        """The filter that each key starts as."""
        steady = (self.freeze_after, self.simulate_after, self.save) != (None, None, None)
        template = self.chosen() or Auto(
            light=self.light, steady=steady, target_delay=self.target_delay
        )
        if self.target_delay != (delay := getattr(template, "target_delay", 0)):
            raise UsageError(f"`target_delay` must be the filter's own delay, which is {delay}")
        if 0 in (self.freeze_after, self.simulate_after) and not template.targets:
            raise UsageError("it would learn nothing; give it a model with `load`")
        return template

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """One number for each row."""
        features = inputs["input"].width * self.lags + self.target_lags
        if not 0 < features <= MOST_FEATURES:
            raise UsageError(
                f"its inputs and lags must make 1 to {MOST_FEATURES:,} features, not {features:,}"
            )
        if set(inputs["target"].names) & set(inputs["input"].names):
            raise UsageError("the target is one of the inputs; use `target_lags` for its past")
        if self.save and "key" in inputs and inputs["key"].names:
            raise UsageError("`save` takes one filter, so there can be no `key`")
        if self.load:
            self._check_layout(self.load, inputs["input"])
        return dict.fromkeys(self.outputs, self.result(inputs, "target"))

    def layout(self, inputs: Stream) -> dict[str, Any]:
        """What the filter's inputs mean. It is saved with the filter."""
        return {"inputs": list(inputs.names), "lags": self.lags, "target_lags": self.target_lags}

    def _check_layout(self, path: Path, inputs: Stream) -> None:
        """Another log may call its columns otherwise, but no name may have changed its place."""
        with storage.opened(path, "filter") as (header, _):
            saved = self.layout(inputs) | header.get("layout", {})
            names = [str(name).casefold() for name in saved["inputs"]]
        given = [name.casefold() for name in inputs.names]
        moved = any(name in names and names.index(name) != k for k, name in enumerate(given))
        if moved or (saved["lags"], saved["target_lags"]) != (self.lags, self.target_lags):
            raise UsageError(
                f"{path} was learnt from {', '.join(names) or 'its inputs'} in that order, with"
                f" `lags` {saved['lags']} and `target_lags` {saved['target_lags']}"
            )

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        return _State(self, ports)

    def pictures(self, ports: Ports, state: _State) -> Iterator[Picture]:
        """The target beside its prediction, and how it learns."""
        lines = {channel_name(ports, "target"): "target", "prediction": "prediction"}
        yield from with_close_up(Series("Prediction", lines, time="time", key="key"))
        member = cast(_Member, state.members[0])
        yield from learning(ports, "target", member.identifier.predictor, member.learning)


class _State(Keyed):
    def __init__(self, block: Identify, ports: Ports) -> None:
        self._save, self._tallies = block.save, {"": Tally(), "frozen_": Tally()}
        self._layout = block.layout(ports.inputs["input"])
        super().__init__(block, ports, lambda now: _Member(now, ports, self._tallies))

    def filter(self) -> Filter:
        """A copy of the first key's filter, with all that it has learnt."""
        return cast(_Member, self.members[0]).identifier.predictor.filter()

    def save_filter(self, path: Path) -> None:
        """Write the filter, and what its inputs mean."""
        if self.count > 1:
            raise UsageError("a file takes one filter, but this block has one for each key")
        header, arrays = self.filter().snapshot()
        storage.save(path, "filter", header | {"layout": self._layout}, arrays)

    def close(self) -> None:
        if self._save:
            self.save_filter(final_name(self._save))

    def report(self) -> Report:
        report = add_verdict(super().report(), self._tallies)
        runners = [cast(_Member, member).identifier.predictor.runner for member in self.members]
        if skipped := sum(runner.bad_inputs for runner in runners):
            report.notes.append(f"rows that lacked an input, and have no prediction: {skipped:,}")
        if complaint := cast(Identify, self._block).template.complaint(runners[0]):
            report.notes.append(complaint)
        return report


class _Member(Member):
    identifier: Identifier
    learning: Tally
    frozen: Tally
    learns_until: int
    feeds_back_until: int
    input: Window
    prediction: Window
    error: Window

    def __init__(self, block: Identify, ports: Ports, tallies: Mapping[str, Tally]) -> None:
        super().__init__(ports.input["target"])
        self.input, (self.prediction, self.error) = ports.input["input"], ports.output.values()
        self.learning, self.frozen = tallies.values()
        width = ports.inputs["input"].width
        self.identifier = Identifier(
            block.template, width, block.lags, block.target_lags, block.target_delay
        )
        frozen, simulated = (
            ENDLESS if rows is None else rows for rows in (block.freeze_after, block.simulate_after)
        )
        self.learns_until, self.feeds_back_until = min(frozen, simulated), simulated

    def inherit(self, other: Self) -> None:
        self.identifier.inherit(other.identifier)

    @compiled
    def take(self, t: int, time: float, steps: float) -> None:
        inputs, target = self.input.samples[t], self.value.samples[t, 0]
        if steps:
            learns, fed_back = self.rows < self.learns_until, self.rows < self.feeds_back_until
            prediction, linear, last = self.identifier.step(inputs, target, learns, fed_back)
            (self.learning if learns else self.frozen).add(target, prediction, linear, last)
        else:
            prediction = self.identifier.guess(inputs)
        error = target - prediction
        self.prediction.samples[t, 0] = prediction
        self.error.samples[t, 0] = error if math.isfinite(error) else math.nan
