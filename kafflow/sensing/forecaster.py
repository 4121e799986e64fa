"""Forecasts of one series, for one or several horizons."""

import math
from collections.abc import Sequence
from itertools import chain

from kafflow.filters.auto import Auto
from kafflow.native import Array, Remembered, Struct, StructList, aligned_zeros, compiled, inlined
from kafflow.native.rewind import Rewind
from kafflow.native.selection import select
from kafflow.sensing import calendar
from kafflow.sensing.autoregression import Autoregression
from kafflow.sensing.blend import Blend
from kafflow.sensing.calendar import Calendar
from kafflow.sensing.interval import Interval
from kafflow.sensing.past import (
    AGE,
    FIRST_ROWS,
    HIGHEST,
    LAGS,
    LAST_OBSERVED,
    LOWEST,
    MEAN,
    OBSERVED,
    TIME,
    VALUE,
    Past,
)
from kafflow.sensing.predictor import Predictor

_MEDIAN_OF = 5
_RANGE_MARGIN = 0.05


class Forecast(Struct):
    """Predicts each row from what was known `horizon` rows before it.

    `Auto` learns the change since then from that value, the seven changes before it, and the
    calendar. It is blended with a plain autoregression, the last value, the median of the last five
    and the long-run mean. The last two are right when a spike goes as it came.
    """

    predictor: Predictor
    blend: Blend
    interval: Interval
    calendar: Calendar
    horizon: int
    issued: Remembered[Array]
    autoregression: Autoregression
    latest: Array
    prediction: Remembered[float]
    linear: Remembered[float]
    persistence: Remembered[float]
    half_width: Remembered[float]
    stretch: float

    def __init__(self, horizon: int, dated: bool, light: bool, coverage: float) -> None:
        inputs = LAGS + calendar.FEATURES * dated
        self.predictor = Predictor(Auto(light=light, target_delay=horizon - 1), inputs, horizon - 1)
        self.blend, self.interval = Blend(5, horizon - 1), Interval(coverage, horizon)
        self.calendar, self.horizon = Calendar(dated), horizon
        self.issued, self.latest = aligned_zeros((horizon, 3)), aligned_zeros(_MEDIAN_OF)
        self.autoregression, self.stretch = Autoregression(horizon), 1.0
        self.forget_series()

    def forget_series(self) -> None:
        """Keep what was learnt, for another series."""
        self.issued[:] = math.nan
        self.prediction = self.linear = self.persistence = self.half_width = math.nan

    @compiled
    def step(self, past: Past, value: float, time: float, steps: float) -> None:
        """Forecast the next row, which is `steps` intervals on. Its value only teaches."""
        horizon, x = self.horizon, self.predictor.x
        if past.recent.count < horizon:
            return
        issued, known = self.issued[past.recent.count % horizon], past.get(horizon, OBSERVED)
        self._score(issued, known)
        past.write_lags(horizon, x)
        base = x[0]
        if len(x) > LAGS:
            self.calendar.describe(
                past.get(horizon, TIME), base, math.isfinite(known), time, x[LAGS:]
            )
        change, linear_change = self.predictor.step(
            value - base if past.has_lags(horizon) else math.nan
        )
        if math.isnan(change):
            change = linear_change = 0.0
        self._blend(past, base + change, base + linear_change)
        # Errors add up over a gap as a random walk's do, until they span the series.
        stretch = self.stretch = math.sqrt(1 + (past.get(horizon, AGE) + steps - 1) / horizon)
        usual, span = self.interval.half_width(), past.span(horizon)
        self.half_width = usual * stretch if usual * stretch < span else max(usual, span)
        issued[0], issued[1], issued[2] = self.prediction, self.half_width, stretch

    @inlined
    def _score(self, issued: Array, known: float) -> None:
        error, half_width, stretch = abs(known - issued[0]), issued[1], issued[2]
        self.blend.score(known if math.isfinite(error) else math.nan)
        if math.isfinite(error):
            self.interval.learn(error / stretch, half_width / stretch)

    @inlined
    def _blend(self, past: Past, prediction: float, linear: float) -> None:
        horizon = self.horizon
        for lag in range(_MEDIAN_OF):
            self.latest[lag] = past.get(horizon + lag, VALUE)
        median, mean = select(self.latest, _MEDIAN_OF, _MEDIAN_OF // 2), past.get(horizon, MEAN)
        last = self.persistence = past.get(horizon, LAST_OBSERVED)
        low, high = past.get(horizon, LOWEST), past.get(horizon, HIGHEST)
        # A steady climb may pass the record by more than a lone leap may.
        climb = min(abs(self.predictor.x[1]), abs(self.predictor.x[2]))
        margin = horizon * (_RANGE_MARGIN * (high - low) + climb)
        low, high = low - margin, high + margin
        plain = self.autoregression.step(past)
        self.prediction = self.blend.mix(False, (prediction, last, median, mean, plain), low, high)
        self.linear = self.blend.mix(True, (linear, last, median, mean, plain), low, high)


class Forecaster(Struct):
    """A series' past, and a `Forecast` for each horizon. The nearest one bridges gaps.

    A glitch among the first rows has nothing to be told by, and would set every scale. So those
    are looked at once more. If they hold one, all starts again but `Auto`, which sees to itself.
    """

    past: Past
    forecasts: StructList[Forecast]
    nearest: int
    rewind: Rewind
    checked_at: int
    checked: Remembered[bool]
    restarted: bool

    def __init__(
        self, horizons: Sequence[int], *, dated: bool, light: bool, coverage: float = 0.9
    ) -> None:
        self.past, self.nearest = (
            Past(2 * max(horizons) + FIRST_ROWS),
            list(horizons).index(min(horizons)),
        )
        self.forecasts = StructList(Forecast(each, dated, light, coverage) for each in horizons)
        parts = ((f.blend, f.interval, f.calendar, f.autoregression) for f in self.forecasts)
        self.rewind = Rewind(self.past, *chain.from_iterable(parts))
        self.checked_at = FIRST_ROWS + max(horizons) - 1

    def inherit(self, other: Forecaster) -> None:
        """Start from what another series has taught."""
        for own, theirs in zip(self.forecasts, other.forecasts, strict=True):
            own.restore(theirs.snapshot())
            own.forget_series()

    @compiled
    def step(self, value: float, time: float, steps: float) -> None:
        """Forecast a row, and then add it. See `Clock.advance` for `steps`."""
        past, value = self.past, value if math.isfinite(value) else math.nan
        glitch = past.is_glitch(value)
        for forecast in self.forecasts:
            forecast.step(past, math.nan if glitch else value, time, steps)
        self.restarted = False
        if past.recent.count == self.checked_at and not self.checked:
            self.checked, self.restarted = True, past.began_with_glitch()
        if self.restarted:
            self.rewind.run()
            for forecast in self.forecasts:
                forecast.issued[:] = math.nan
        past.push(value, glitch, self.forecasts[self.nearest].prediction, time, steps)
