"""Values against time, with their band, their marks and their gaps."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from bokeh import models

from kafflow.graph.recording.snapshot import COUNT, HIGHEST, LOWEST, ROWS, SUM
from kafflow.native import Array
from kafflow.view.figures.lanes import Lane, Picture
from kafflow.view.figures.panel import ALARM, FAINT, Columns, Panel, color, points


class SeriesPanel(Panel):
    """A point is the mean of its rows. If those are several, the first line's range is shaded."""

    def draw(self, picture: Picture) -> None:
        """The band has the colour of the last line, which it belongs to."""
        lines = picture.lanes()
        self._dated = picture["dated"] and (not len(lines[0].array) or _times(picture) is not None)
        timed = self._dated or _times(picture) is not None
        self.axes("" if self._dated else "time" if timed else lines[0].axis, "", self._dated)
        gaps = self.add("gaps", models.VStrip(x0="left", x1="right", **_shade(FAINT, 0.25, 1)))
        for lower in picture.lanes("band")[:1]:
            band = models.Patch(x="x", y="y", **_shade(color(len(lines) - 1), 0.25))
            self.add("band", band, lower.label)
        self.add("range", models.Patch(x="x", y="y", **_shade(color(0), 0.3, 1)))
        for index, lane in enumerate(lines):
            self.line(index, lane.label, line_width=1.2 if index or len(lines) == 1 else 2.2)
        # A line cannot show a value that has a gap on each side.
        self.add("lone", models.Scatter(x="x", y="y", size=3, **_shade(color(0), 1)))
        for index, lane in enumerate(picture.lanes("mark")):
            dot = models.Scatter(x="x", y="y", size=7, fill_color=ALARM, line_color="white")
            self.add(f"mark {index}", dot, lane.label)
        gaps.level = "underlay"

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """Slots that hold only other keys' rows are passed over."""
        lines, times = picture.lanes(), _times(picture)

        def place(lane: Lane) -> Array:
            if times is None:
                return lane.middles()
            return np.interp(lane.middles(), *times) * (1000 if self._dated else 1)

        def shown(lane: Lane) -> tuple[Array, Array]:
            kept = lane.array[:, ROWS] > 0
            return place(lane)[kept], lane.array[kept]

        data: dict[str, Columns] = {}
        for index, (x, bins) in enumerate(map(shown, lines)):
            data[f"line {index}"] = points(x, _means(bins))
        for index, (x, bins) in enumerate(map(shown, picture.lanes("mark"))):
            data[f"mark {index}"] = points(x, _outlying(bins, *shown(lines[0]), x))
        if band := picture.lanes("band"):
            (x, lower), (upper_x, upper) = map(shown, band)
            highest = np.interp(x, upper_x, upper[:, HIGHEST]) if len(upper) else x * np.nan
            data["band"] = _between(x, lower[:, LOWEST], highest)
        x, bins = shown(lines[0])
        known = np.r_[False, bins[:, COUNT] > 0, False]
        lone = known[1:-1] & ~known[:-2] & ~known[2:]
        spread = slice(None if lines[0].stride > 1 else 0)
        return data | {
            "range": _between(x[spread], bins[spread, LOWEST], bins[spread, HIGHEST]),
            "lone": points(x[lone], _means(bins)[lone]),
            "gaps": _strips(x, bins[:, COUNT] < bins[:, ROWS]),
        }

    def remarks(self, picture: Picture) -> Iterator[str]:
        """The key, the rows in a point, and the gaps."""
        first = picture.lanes()[0]
        if picture["key"] is not None:
            yield f"Only the key {picture['key']} is shown."
        if first.stride > 1:
            yield f"A point is the mean over {first.stride:,} rows, and the shade is their range."
        if missing := int((first.array[:, ROWS] - first.array[:, COUNT]).sum()):
            yield f"Grey strips mark where values are missing, {missing:,} in all."


def marks(picture: Picture) -> int:
    """How many rows a series marks."""
    return sum(int(lane.array[:, ROWS].sum()) for lane in picture.lanes("mark"))


def _shade(fill: str, alpha: float, outline: float = 0) -> dict[str, Any]:
    edge = {"line_color": fill, "line_alpha": alpha} if outline else {"line_color": None}
    return {"fill_color": fill, "fill_alpha": alpha, **edge}


def _means(bins: Array) -> Array:
    return np.asarray(bins[:, SUM] / bins[:, COUNT])


def _outlying(marked: Array, line_x: Array, line: Array, x: Array) -> Array:
    """Of the marked values in each slot, the one furthest from the line."""
    usual = np.interp(x, line_x, _means(line)) if len(line) else x * np.nan
    lowest, highest = marked[:, LOWEST], marked[:, HIGHEST]
    return np.where(usual - lowest > highest - usual, lowest, highest)


def _times(picture: Picture) -> tuple[Array, Array] | None:
    """The time of each slot that has one, if there are times and they run forwards."""
    for lane in picture.lanes("time"):
        known = lane.array[:, COUNT] > 0
        times = _means(lane.array[known])
        if len(times) and (picture["dated"] or (np.diff(times) >= 0).all()):
            return lane.middles()[known], np.maximum.accumulate(times)
    return None


def _runs(flags: Array) -> Array:
    """The start and the end of each run of true flags."""
    return np.flatnonzero(np.diff(np.r_[False, flags, False])).reshape(-1, 2)


def _between(x: Array, lower: Array, upper: Array) -> Columns:
    """The outline of the area between two lines, in a piece for each stretch that has both."""
    runs = [slice(*run) for run in _runs(np.isfinite(lower) & np.isfinite(upper))]
    xs = (np.r_[x[run], x[run][::-1], np.nan] for run in runs)
    ys = (np.r_[lower[run], upper[run][::-1], np.nan] for run in runs)
    return points(np.concatenate([[], *xs]), np.concatenate([[], *ys]))


def _strips(x: Array, flags: Array) -> Columns:
    edges = np.r_[x[:1], (x[1:] + x[:-1]) / 2, x[-1:]]
    starts, ends = _runs(flags).T
    return {"left": edges[starts], "right": edges[ends]}
