"""The `kaf` block."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from kafflow.blocks.parts.filter_choice import FilterChoice
from kafflow.blocks.parts.score import Score
from kafflow.blocks.parts.views import dictionary_size, learning_curve
from kafflow.errors import UsageError
from kafflow.filters.base import Filter
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.graph.edges.outputs import final_name
from kafflow.graph.pictures import Picture, Waveform
from kafflow.graph.summary import Figures
from kafflow.native import Remembered, Window, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.native.memory import real_type
from kafflow.native.rows import all_finite
from kafflow.native.structs import AddedInVersion2
from kafflow.settings import Count
from kafflow.units import decibels

# A table's rate is estimated from its timestamps, so two logs of one sensor differ slightly.
_RATE_TOLERANCE = 0.01


class KAF(Block, FilterChoice):
    """An adaptive filter: for each row, it predicts the target from the input, and then learns.

    Where the target is NaN, has ended or is not given, it only predicts. `error` is the target less
    the prediction. `variance` is the expected squared error, from KRLS-T and Hybrid. `linear` is
    what `Auto` predicts without its kernels. The summary reports the error on the rows predicted
    while frozen separately, as the held-out error.
    """

    outputs = ("prediction", "error", "variance", "linear")
    followers = ("target",)
    padding = math.nan
    to_speed_up = "lower its filter's budget, or the rate"

    input: Input
    target: Input | None = Field(None, description="Several channels are several targets.")
    frozen: bool | None = Field(None, description="Never learn. By default, as the filter is.")
    channels: Count = Field(
        1, le=4096, description="Independent filters, each with an equal share of input and target."
    )
    any_rate: bool = Field(
        False, description="Accept a filter trained at another rate, as for a memoryless system."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.save and self.channels > 1:
            raise ValueError("save takes one filter, so channels must be 1")
        return self

    @cached_property
    def template(self) -> Filter:
        """The filter that each channel starts as."""
        return self.chosen() or Filter.model_validate("auto")

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """The filter's own type."""
        return self.template.working_dtype(any(each.dtype.kind == "c" for each in inputs.values()))

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """All outputs are as wide as the target."""
        for port, stream in inputs.items():
            if stream.width % self.channels:
                raise UsageError(f"{port} is {stream.width} wide, not a multiple of channels")
        given = inputs["input"]
        self._check_rate(given)
        self._check_column_order(given)
        if self.target:
            width = inputs["target"].width
        elif self.template.targets:
            width = self.channels * self.template.targets
        else:
            raise UsageError("target is required, as the filter has learnt nothing yet")
        predicted = Stream(given.dtype, width, given.rate)
        variance = Stream(real_type(given.dtype), width, given.rate)
        return dict.fromkeys(self.outputs, predicted) | {"variance": variance}

    def _check_rate(self, stream: Stream) -> None:
        trained_rate = self.template.sample_rate
        if self.any_rate or not (trained_rate and stream.rate):
            return
        if not math.isclose(stream.rate, trained_rate, rel_tol=_RATE_TOLERANCE):
            raise UsageError(
                f"the filter was trained at {trained_rate:g} Hz, but input is at {stream.rate:g}"
                f" Hz; resample input to {trained_rate:g} Hz, or set `any_rate`"
            )

    def _check_column_order(self, stream: Stream) -> None:
        """Another table may have other names, but a known name must keep its index."""
        labels = self.template.input_labels or ()
        if self.channels == 1 and any(
            name in labels and labels[index : index + 1] != (name,)
            for index, name in enumerate(stream.names)
        ):
            raise UsageError(
                f"the filter was trained on the columns {list(labels)}, but input has"
                f" {list(stream.names)}; list them in the filter's order"
            )

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        if "variance" in ports.wanted:
            self.template.require_variance()
        if "linear" in ports.wanted and not self.template.has_linear_part:
            raise UsageError("only the filter auto gives the output linear")
        return _State(self, ports)

    def pictures(self, ports: Ports, state: _State) -> Iterator[Picture]:
        """How it learns, and its last predictions."""
        if self.target:
            errors: dict[str, str | tuple[str, str]] = {"error": "error"}
            if self.template.has_linear_part:
                errors["linear part"] = "target", "linear"
            yield learning_curve(ports, state.score, errors)
        caption = "That of the first channel." * (self.channels > 1)
        yield from dictionary_size(state.runner.models[0], caption)
        yield Waveform("The last rows", {"target": "target", "prediction": "prediction"}, wide=True)


class _State(State):
    """The runner is reached through an entry, so this step compiles once for all filters."""

    run: Entry
    targets: Window
    predictions: Window
    linear: Window
    errors: Window
    score: Score
    held_out_rows: AddedInVersion2[Remembered[int]]
    held_out_squared_error: AddedInVersion2[Remembered[float]]

    def __init__(self, block: KAF, ports: Ports) -> None:
        self._block, self._predicted = block, ports.outputs["prediction"]
        self._input_stream = ports.inputs["input"]
        inputs = self._input_stream.width // block.channels
        self._layout = (inputs, self._predicted.width // block.channels, self._predicted.dtype)
        runner = self.runner = block.template.runner(*self._layout, block.channels)
        runner.frozen = runner.frozen if block.frozen is None else block.frozen
        runner.inputs = ports.input["input"].real()
        runner.targets = self.targets = ports.input.get("target", runner.targets).real()
        runner.predictions = self.predictions = ports.output["prediction"].real()
        if "variance" in ports.wanted:
            runner.variances = ports.output["variance"]
        if block.template.has_linear_part:
            runner.linear = ports.output["linear"].real()
        self.linear = runner.linear
        self.errors, self.score = ports.output["error"].real(), Score(self.targets.samples.shape[1])
        self.run = Entry(runner.step)

    def filter(self, channel: int = 0) -> Filter:
        """A copy of one channel's filter, with all that it has learnt."""
        template = self._block.template
        input_count = self._layout[0]
        names = self._input_stream.names[channel * input_count : (channel + 1) * input_count]
        is_unchanged = self.runner.frozen and not self.runner.samples
        return template.taught_as(
            self.runner.models[channel],
            *self._layout,
            input_labels=names if len(names) == input_count and not is_unchanged else None,
            sample_rate=None if is_unchanged else self._input_stream.rate,
        )

    def save_filter(self, path: Path) -> None:
        """Write the filter, with all that it has learnt."""
        if self._block.channels > 1:
            raise UsageError("a file takes one filter, but this block has several channels")
        self.filter().save(path)

    def close(self) -> None:
        if self._block.save:
            self.save_filter(final_name(self._block.save))

    def report(self) -> Report:
        runner, report = self.runner, Report(self.score.figures(self._predicted.width))
        report.figures.update(self._compute_held_out_figures())
        if centers := sum(model.size() for model in runner.models):
            report.figures["centers"] = centers
        if runner.bad_inputs:
            report.notes.append(
                f"{runner.bad_inputs:,} rows had a missing input, and no prediction"
            )
        if runner.missing_targets:
            report.notes.append(
                f"{runner.missing_targets:,} rows had no target, and taught nothing"
            )
        if complaint := self._block.template.complaint(runner):
            report.notes.append(complaint)
        return report

    def _compute_held_out_figures(self) -> Figures:
        if not self.held_out_rows:
            return {}
        width = self._predicted.width
        figures: Figures = {
            "held_out_error_db": decibels(
                self.held_out_squared_error / (self.held_out_rows * width)
            ),
            "held_out_rows": self.held_out_rows,
        }
        if (training_rows := self.score.rows - self.held_out_rows) > 0:
            squared_error = max(self.score.errors - self.held_out_squared_error, 0.0)
            figures["training_error_db"] = decibels(squared_error / (training_rows * width))
        return figures

    @inlined
    def _add_held_out_rows(self, count: int) -> None:
        errors = self.errors.samples
        row_count = self.held_out_rows
        total = self.held_out_squared_error
        are_all_finite = all_finite(errors)
        for t in range(count):
            if are_all_finite or all_finite(errors[t]):
                row_count += 1
                for i in range(errors.shape[1]):
                    total += (1.0 * errors[t, i]) ** 2
        self.held_out_rows = row_count
        self.held_out_squared_error = total

    @compiled
    def step(self, count: int) -> None:
        is_frozen = self.run.call(count)[0]
        targets, predictions = self.targets.samples, self.predictions.samples.flat
        errors = self.errors.samples
        if len(targets) == 0:
            errors[:] = math.nan
            return
        for i in range(errors.size):
            error = targets.flat[i] - predictions[i]
            errors.flat[i] = error if math.isfinite(error) else math.nan
        self.score.add(targets, errors, self.linear.samples, count)
        if is_frozen:
            self._add_held_out_rows(count)
