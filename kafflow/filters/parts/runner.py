"""The loop over samples that serves `update`, `run`, `predict` and the `kaf` block alike."""

import math
from collections.abc import Sequence

from numpy.typing import DTypeLike

from kafflow.errors import DivergenceError
from kafflow.filters.parts.model import Model
from kafflow.filters.parts.survey import Survey
from kafflow.native import Remembered, Struct, StructList, Window, compiled, inlined
from kafflow.native.rewind import memory_of
from kafflow.native.rows import all_finite, section

# A row costs at most a few passes over a model's memory. This much takes a few tenths of a second.
_MAX_BYTES_PER_STEP = 1 << 31


class Runner(Struct):
    """Predicts, then learns, for each row of its windows.

    Each model is one channel, with an equal share of the columns of every window. All windows are
    real. `targets`, `variances` and `linear` may have no rows, if not given or not wanted.

    A row with NaN or infinity in its input predicts NaN, and one with either in its input or its
    targets teaches nothing. Both are counted.
    """

    models: StructList[Model]
    inputs: Window
    targets: Window
    predictions: Window
    variances: Window
    linear: Window
    outputs: int
    survey: Survey
    frozen: Remembered[bool]
    samples: Remembered[int]
    bad_inputs: Remembered[int]
    missing_targets: Remembered[int]

    def __init__(
        self, models: Sequence[Model], inputs: int, targets: int, dtype: DTypeLike
    ) -> None:
        self.models = StructList(models)
        self.inputs = Window(len(models) * inputs, dtype)
        self.targets, self.predictions, self.variances, self.linear = (
            Window(len(models) * targets, dtype) for _ in range(4)
        )
        self.outputs, self.survey = targets, Survey(inputs, dtype)

    @property
    def max_step_rows(self) -> int:
        """The most rows that one `step` should get, so that Ctrl-C is handled promptly."""
        model_bytes = sum(array.nbytes for array in memory_of(self.models[0]))
        return max(_MAX_BYTES_PER_STEP // (model_bytes * len(self.models)), 1)

    def count_training_rows(self) -> int:
        """Return how many rows it has learnt or skipped."""
        return self.samples + self.bad_inputs + self.missing_targets

    @compiled
    def step(self, count: int) -> int:
        """Process the first `count` rows. Returns 1 if the runner is frozen, and otherwise 0."""
        for channel in range(len(self.models)):
            self._run_channel(channel, count)
        return 1 if self.frozen else 0

    @inlined
    def _run_channel(self, channel: int, count: int) -> None:
        model, survey, inputs = self.models[channel], self.survey, self.inputs.samples
        targets, predictions = self.targets.samples, self.predictions.samples
        variances, width, outputs = self.variances.samples, survey.rows.shape[1], self.outputs
        spreads = variances.shape[1] // len(self.models) if len(variances) else 0
        linear = self.linear.samples
        learning = len(targets) > 0 and not self.frozen
        rows, t = (inputs, targets, predictions, channel, learning), -1
        while t + 1 < count:
            # The last row, and any that the survey wants, always go the ordinary way.
            stop = min(count - 1, t + 1 + survey.wait) if learning else count - 1
            done = 0 if spreads else model.run_ahead(rows, t + 1, stop)
            t += done + 1
            if learning:
                self.samples += done
                survey.wait -= done
            x = section(inputs, t, channel * width, width)
            predicted = section(predictions, t, channel * outputs, outputs)
            if not all_finite(x):
                predicted[:] = math.nan
                if spreads:
                    section(variances, t, channel * spreads, spreads)[:] = math.nan
                if len(linear):
                    section(linear, t, channel * outputs, outputs)[:] = math.nan
                self.bad_inputs += len(targets) > 0
                continue
            if learning or spreads:
                model.predict(x, predicted)
            else:
                model.evaluate(x, predicted)
            if not all_finite(predicted):
                raise DivergenceError(
                    "the filter diverged: lower its step_size, or scale its inputs and target"
                )
            if spreads:
                model.estimate_variances(section(variances, t, channel * spreads, spreads))
            if len(linear):
                model.predict_linear(section(linear, t, channel * outputs, outputs))
            if learning:
                wanted = section(targets, t, channel * outputs, outputs)
                if all_finite(wanted):
                    model.learn(x, wanted, predicted)
                    survey.offer(x)
                    self.samples += 1
                else:
                    model.pass_over()
                    self.missing_targets += 1
