"""A series as it was known at each of its recent rows."""

import math

from kafflow.filters.tuning.recent import Recent
from kafflow.native import Array, Struct, aligned_zeros, compiled, inlined
from kafflow.native.selection import select

VALUE, OBSERVED, LAST_OBSERVED, TIME, AGE, MEAN, LOWEST, HIGHEST, SEEN, DOUBTED, DOUBTS = range(11)
"""What is kept of a row. VALUE is OBSERVED, or an estimate where that is NaN. AGE counts intervals
since an observation, and SEEN the observations that MEAN remembers. DOUBTED says whether the latest
value was a glitch, and DOUBTS counts recent ones."""

LAGS = 8
FIRST_ROWS = 16
_WILD_SPANS = 20
DOUBT_FADE = 0.998

_MEAN_MEMORY = 2048
_MOST_DOUBTS = 2.5


@inlined
def is_wild(value: float, low: float, high: float) -> bool:
    """Whether a value is far outside a range. A range of one point says nothing."""
    return high > low and max(low - value, value - high) > _WILD_SPANS * (high - low)


class Past(Struct):
    """The latest rows of a series, from its first observation on."""

    recent: Recent
    row: Array
    first: Array

    def __init__(self, rows: int) -> None:
        self.recent, self.row = Recent(rows, DOUBTS + 1, 0), aligned_zeros(DOUBTS + 1)
        self.first = aligned_zeros(FIRST_ROWS)

    @compiled
    def get(self, back: int, what: int) -> float:
        """A figure of the row that is `back` rows before the next. The first stands for earlier."""
        recent = self.recent
        return float(recent.rows[recent.slot(max(recent.count - back, 0)), what])

    @inlined
    def span(self, back: int) -> float:
        """The range of the values up to that row."""
        return self.get(back, HIGHEST) - self.get(back, LOWEST)

    @inlined
    def has_lags(self, back: int) -> bool:
        """Whether the changes that led to that row are all real, and so fit to learn from."""
        return self.recent.count - back >= LAGS - 1

    @compiled
    def write_lags(self, back: int, x: Array) -> None:
        """Write that row's value, and then the changes that led to it, latest first."""
        x[0] = self.get(back, VALUE)
        for lag in range(1, LAGS):
            x[lag] = self.get(back + lag - 1, VALUE) - self.get(back + lag, VALUE)

    @compiled
    def is_glitch(self, value: float) -> bool:
        """Whether a value is far from all before. One that lasts or keeps coming is believed."""
        believed = self.get(1, DOUBTED) or self.get(1, DOUBTS) > _MOST_DOUBTS
        wild = is_wild(value, self.get(1, LOWEST), self.get(1, HIGHEST))
        return wild and self.get(1, SEEN) >= FIRST_ROWS and not believed

    @compiled
    def began_with_glitch(self) -> bool:
        """Whether up to two of the first rows, which must still be kept, are far from the rest."""
        first, back = self.first, self.recent.count
        for k in range(FIRST_ROWS):
            first[k] = self.get(back - k, VALUE)
        low, high = select(first, FIRST_ROWS, 2), select(first, FIRST_ROWS, FIRST_ROWS - 3)
        back -= FIRST_ROWS - 1
        return is_wild(self.get(back, LOWEST), low, high) or is_wild(
            self.get(back, HIGHEST), low, high
        )

    @compiled
    def push(self, value: float, glitch: bool, estimate: float, time: float, steps: float) -> None:
        """Add a row, `steps` intervals after the last. With no value, the estimate stands in."""
        row, missing = self.row, glitch or math.isnan(value)
        if self.recent.count:
            for what in range(len(row)):
                row[what] = self.get(1, what)
        elif missing:
            return
        else:
            row[:] = 0
            row[LOWEST] = row[HIGHEST] = value
        row[TIME], row[DOUBTS] = time, DOUBT_FADE * row[DOUBTS] + glitch
        if missing:
            row[OBSERVED], row[AGE] = math.nan, row[AGE] + steps
            row[VALUE] = estimate if math.isfinite(estimate) else row[VALUE]
            row[DOUBTED] = max(row[DOUBTED], glitch)
        else:
            row[VALUE] = row[OBSERVED] = row[LAST_OBSERVED] = value
            row[AGE], row[DOUBTED], row[SEEN] = 0, 0, min(row[SEEN] + 1, _MEAN_MEMORY)
            row[MEAN] += (value - row[MEAN]) / row[SEEN]
            row[LOWEST], row[HIGHEST] = min(row[LOWEST], value), max(row[HIGHEST], value)
        self.recent.push(row, row[:0])

    @inlined
    def amend(self, estimate: float) -> None:
        """Give the latest row, which had no value, a better estimate."""
        recent = self.recent
        if math.isfinite(estimate):
            recent.rows[recent.slot(recent.count - 1), VALUE] = estimate
