"""Estimates a table's missing cells from their own past and from their neighbours."""

import math

from kafflow.filters.auto import Auto
from kafflow.native import Array, Remembered, Struct, StructList, aligned_zeros, compiled, inlined
from kafflow.sensing import calendar
from kafflow.sensing.forecaster import Forecaster
from kafflow.sensing.past import AGE, LAGS, VALUE
from kafflow.sensing.predictor import Predictor
from kafflow.sensing.tally import Tally

_OWN, _REGRESSED, _CHANGE, _FAR_CHANGE = range(4)
_MEMORY = 600
_LARGEST_RISE = 64
_SHARPNESS = 3


_ROUNDS = 3


class Column(Struct):
    """Two estimates of a column: its forecast, and a regression on the rest of its row.

    Each is weighed by its recent error. Over a gap the forecast's grows: as fast as the column
    strays from where it was, and faster still as the forecast runs on its own mistakes.
    """

    forecaster: Forecaster
    regression: Predictor
    tally: Tally
    alone: bool
    powers: Remembered[Array]
    rows: Remembered[float]
    linear: float
    regressed: float

    def __init__(self, others: int, dated: bool, light: bool, tally: Tally) -> None:
        self.forecaster = Forecaster([1], dated=dated, light=light)
        self.regression = Predictor(Auto(light=light), max(others + calendar.PHASES * dated, 1))
        self.tally, self.alone, self.powers = tally, others == 0, aligned_zeros(4)

    @compiled
    def estimate(self) -> float:
        """Estimate the row that has just been forecast."""
        other, other_linear = self.regression.step(math.nan)
        return self._weigh(other, other_linear)

    @compiled
    def _weigh(self, other: float, other_linear: float) -> float:
        forecast, powers = self.forecaster.forecasts[0], self.powers
        own, own_linear = forecast.prediction, forecast.linear
        if math.isnan(other):
            other, other_linear = own, own_linear
        straying = math.log(powers[_FAR_CHANGE] / powers[_CHANGE]) / math.log(LAGS)
        age = max(self.forecaster.past.get(1, AGE), 1.0)
        growth = age**straying * (2 * age) ** 2
        odds = (growth * powers[_OWN] / powers[_REGRESSED]) ** _SHARPNESS
        share = 1 / (1 + 1 / odds) if odds > 0 else 0.0
        self.linear, self.regressed = own_linear + share * (other_linear - own_linear), other
        return own + share * (other - own)

    @compiled
    def learn(self, value: float) -> None:
        """Take the value of the row that has just been forecast."""
        forecast, past = self.forecaster.forecasts[0], self.forecaster.past
        other, other_linear = self.regression.step(math.nan if self.alone else value)
        estimate = self._weigh(other, other_linear)
        self.tally.add(value, estimate, self.linear, forecast.persistence)
        if math.isfinite(estimate) and past.get(1, AGE) == past.get(2, AGE) == 0:
            self.rows = min(self.rows + 1, _MEMORY)
            self._count(_OWN, value - forecast.prediction)
            self._count(_REGRESSED, value - self.regressed)
            self._count(_CHANGE, value - forecast.persistence)
            self._count(_FAR_CHANGE, value - past.get(1 + LAGS, VALUE))

    @inlined
    def _count(self, which: int, error: float) -> None:
        power = self.powers[which]
        square = min(error**2, _LARGEST_RISE * power) if power > 0 else error**2
        # Later rows count for more, as the first ones show only how little was known then.
        self.powers[which] = power + (square - power) * min(3 / self.rows, 1.0)


class Filler(Struct):
    """A `Column` for each of the first cells of a row. Any further cells only inform them."""

    columns: StructList[Column]
    dated: bool
    row: Remembered[Array]

    def __init__(self, tallies: list[Tally], more: int, *, dated: bool, light: bool) -> None:
        self.dated, self.row = dated, aligned_zeros(len(tallies) + more)
        self.columns = StructList(Column(len(self.row) - 1, dated, light, each) for each in tallies)

    def inherit(self, other: Filler) -> None:
        """Start from what another table has taught."""
        for own, theirs in zip(self.columns, other.columns, strict=True):
            own.forecaster.inherit(theirs.forecaster)
            own.regression.restore(theirs.regression.snapshot())
            own.powers[:], own.rows = theirs.powers, theirs.rows

    @compiled
    def step(self, cells: Array, time: float, steps: float, filled: Array) -> None:
        """Write an estimate for each cell that is NaN. See `Clock.advance` for `steps`."""
        row, columns = self.row, self.columns
        for k in range(len(columns) if steps else 0):
            columns[k].forecaster.step(cells[k], time, steps)
            # That is the forecast, where the cell is missing or a glitch.
            self._set(k, columns[k].forecaster.past.get(1, VALUE))
        for k in range(len(columns) if steps else 0, len(row)):
            self._set(k, cells[k])
        # Cells that are missing together start as their forecasts, and then improve one another.
        for _ in range(_ROUNDS):
            for k in range(len(columns)):
                if math.isnan(cells[k]):
                    self._show_row_to(k, time)
                    filled[k] = columns[k].estimate()
                    self._set(k, filled[k])
        for k in range(len(columns) if steps else 0):
            if math.isnan(cells[k]):
                columns[k].forecaster.past.amend(filled[k])
            else:
                self._show_row_to(k, time)
                columns[k].learn(cells[k])

    @inlined
    def _set(self, column: int, value: float) -> None:
        if math.isfinite(value):
            self.row[column] = value

    @compiled
    def _show_row_to(self, column: int, time: float) -> None:
        row, x = self.row, self.columns[column].regression.x
        for other in range(len(row) - 1):
            x[other] = row[other + (other >= column)]
        if self.dated:
            calendar.write_phases(time, x[len(row) - 1 :])
