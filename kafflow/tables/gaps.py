"""Counts a column's missing values, and notices a number that seems to stand for them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from kafflow.native import Array
from kafflow.tables.cells import get_float32_forms

_NINES = [float("9" * whole + "." + "9" * part) for whole in range(2, 8) for part in range(4)]
_SIZES = [*_NINES, 888, 6999, 7999, 8888, 32767, 32768, 65535, 1e20, 1e30, 9.9e37, 9.91e37]
# The default fill value of netCDF, and the largest float32.
_SIZES += [9.96921e36, 3.4028235e38]
# Each form of a sentinel, with the value to list under `missing`.
_SUSPECTS = {
    form: value
    for value in [*_SIZES, *(-size for size in [*_SIZES, 127, 200, 1000])]
    for form in get_float32_forms(value)
}
_OFTEN = 3
_MOST_NAMED = 4


class Gaps:
    """Follows one column. A suspect value counts only while it is the lowest or highest."""

    def __init__(self, label: str) -> None:
        self.label, self.missing = label, 0
        self._suspects: Counter[float] = Counter()
        self._low, self._high = np.inf, -np.inf

    def add(self, values: Array) -> None:
        """Take more of the column."""
        if missing := np.count_nonzero(gaps := np.isnan(values)):
            self.missing += int(missing)
            values = values[~gaps]
        while len(values):
            low, high = float(values.min()), float(values.max())
            if not (suspects := {each for each in (low, high) if each in _SUSPECTS}):
                self._low, self._high = min(self._low, low), max(self._high, high)
                return
            for suspect in suspects:
                others = values[values != suspect]
                self._suspects[_SUSPECTS[suspect]] += len(values) - len(others)
                values = others

    def sentinels(self) -> Iterator[tuple[float, int]]:
        """The suspects that lie far from the other values, and how often each came."""
        spread = self._high - self._low
        for value, count in self._suspects.items():
            distance = max(self._low - value, value - self._high)
            # Among positive readings, a negative one is far off whatever their spread.
            far = value < 0 <= self._low or distance > spread / 2 > 0
            if far and (count >= _OFTEN or distance > 10 * spread > 0):
                yield value, count


def notes_on(columns: Sequence[Gaps]) -> Iterator[str]:
    """What the summary should say about these columns."""
    gappy = [column for column in columns if column.missing]
    if len(gappy) <= _MOST_NAMED:
        yield from (f"{column.label} has {column.missing:,} missing cells" for column in gappy)
    else:
        yield f"{len(gappy)} columns have {sum(each.missing for each in gappy):,} missing cells"
    found = sorted((*each, column.label) for column in columns for each in column.sentinels())
    for value, group in groupby(found, key=lambda each: each[0]):
        _, counts, labels = zip(*group, strict=True)
        where = labels[0] if len(labels) == 1 else f"{len(labels)} columns"
        yield (
            f"{value:.10g} stands in {sum(counts):,} cells of {where}, far from the other values;"
            " if it means no value, list it under `missing`"
        )
