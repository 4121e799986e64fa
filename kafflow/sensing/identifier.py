"""Learns a target from other columns and from its own past."""

import math

from kafflow.filters.base import Filter
from kafflow.filters.tuning.recent import Recent
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.rows import all_finite
from kafflow.sensing.blend import Blend
from kafflow.sensing.predictor import Predictor

_FED_BACK, _MEASURED, _LAST_MEASURED, _RESIDUAL, _LINEAR_RESIDUAL = range(5)


class Identifier(Struct):
    """A filter on `lags` rows of the inputs, newest first, and then on `target_lags` past targets.

    A target is known `late` rows after its own. Where one is missing or withheld, the prediction is
    fed back in its place, so that the model runs free. While it learns and its filter is a mixture
    anyway, it is blended with the last target, and with itself corrected by its last error. Until
    it has learnt anything, it predicts the last target.
    """

    predictor: Predictor
    blend: Blend
    past: Recent
    reach: int
    recurrent: bool
    carries_state: bool
    late: int
    blends: bool
    window: Remembered[Array]
    row: Array

    def __init__(
        self, template: Filter, inputs: int, lags: int, target_lags: int, late: int
    ) -> None:
        self.predictor = Predictor(template, inputs * lags + target_lags, late)
        self.blend, self.blends = Blend(3, late), template.has_linear_part and not template.frozen
        self.past, self.row = Recent(late + target_lags + 1, 5, 0), aligned_zeros(5)
        self.late, self.window, self.recurrent = late, aligned_zeros(inputs * lags), target_lags > 0
        self.carries_state = template.recurrent
        self.reach = max(lags - 1, late + target_lags if target_lags else 0)
        self.past.rows[:] = self.window[:] = math.nan

    def inherit(self, other: Identifier) -> None:
        """Start from what another series has taught."""
        self.predictor.restore(other.predictor.snapshot())

    @compiled
    def step(
        self, inputs: Array, target: float, learns: bool, fed_back: bool
    ) -> tuple[float, float, float]:
        """The prediction, that of the linear part, and the last target known."""
        past, row = self.past, self.row
        target = target if math.isfinite(target) else math.nan
        known = past.rows[past.slot(past.count - 1 - self.late)]
        self._fill(inputs)
        # Rows whose lags reach back before the start would teach a false relation.
        rooted = past.count >= self.reach and (
            not self.recurrent or math.isfinite(known[_LAST_MEASURED])
        )
        prediction, linear = self.predictor.step(target if learns and rooted else math.nan)
        row[_RESIDUAL], row[_LINEAR_RESIDUAL] = target - prediction, target - linear
        self.blend.score(known[_MEASURED] if math.isfinite(known[_RESIDUAL]) else math.nan)
        last = known[_LAST_MEASURED]
        if self.blends and learns and math.isfinite(prediction):
            corrected = prediction + known[_RESIDUAL], linear + known[_LINEAR_RESIDUAL]
            recent = known[_MEASURED]
            prediction = self.blend.mix(
                False, (prediction, corrected[0], recent), -math.inf, math.inf
            )
            linear = self.blend.mix(True, (linear, corrected[1], recent), -math.inf, math.inf)
        elif all_finite(inputs) and math.isnan(prediction):
            prediction = linear = last
        before = past.rows[past.slot(past.count - 1)]
        measured = math.isfinite(target)
        estimate = prediction if math.isfinite(prediction) else before[_FED_BACK]
        row[_FED_BACK] = target if measured and fed_back else estimate
        row[_MEASURED], row[_LAST_MEASURED] = target, target if measured else before[_LAST_MEASURED]
        past.push(row, row[:0])
        return prediction, linear, last

    @compiled
    def guess(self, inputs: Array) -> float:
        """A prediction for a row out of turn, from its own inputs and the latest row's past."""
        # A recurrent filter would take the row for the next one, and move its state on.
        if self.carries_state:
            return math.nan
        x = self.predictor.x
        for k in range(len(inputs)):
            x[k] = inputs[k]
        return self.predictor.step(math.nan)[0]

    @inlined
    def _fill(self, inputs: Array) -> None:
        """Set the filter's inputs. A gap spoils its own row only; the first stands for earlier.

        Before the first target, the system is taken to be at 0.
        """
        window, x, past, width = self.window, self.predictor.x, self.past, len(inputs)
        for k in range(len(window) - 1, width - 1, -1):
            window[k] = window[k - width]
        for k in range(width):
            window[k] = inputs[k] if math.isfinite(inputs[k]) else window[k]
        for k in range(len(window)):
            x[k] = window[k] = (
                window[k - width] if k >= width and math.isnan(window[k]) else window[k]
            )
        value = 0.0
        for lag in range(len(x) - len(window)):
            earlier = past.rows[past.slot(past.count - 1 - self.late - lag), _FED_BACK]
            x[len(window) + lag] = value = earlier if math.isfinite(earlier) else value
        if not all_finite(inputs):
            x[0] = math.nan
