"""The figures that are a few plain lines."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from bokeh import models

from kafflow.graph.recording.snapshot import COUNT, SQUARES
from kafflow.native import Array
from kafflow.view.figures.lanes import Lane, Picture, decibels
from kafflow.view.figures.panel import FAINT, INK, Columns, Panel, points

_SMOOTHED_SHARE = 1 / 64
_FEWEST_SMOOTHED_ROWS = 16
_DASHES: tuple[Any, ...] = ([6, 4], [2, 3], [8, 3, 2, 3])


class _Lines(Panel):
    def lines(self, picture: Picture, **style: Any) -> None:
        for index, lane in enumerate(picture.lanes()):
            self.line(index, lane.label, **style)


class PowerPanel(_Lines):
    """Moving means of power."""

    def draw(self, picture: Picture) -> None:
        """See `Panel.draw`."""
        self.axes(picture.lanes()[0].axis, "dB")
        for index, lane in enumerate(picture.lanes()):
            # Where lines agree, the first still shows.
            self.line(index, lane.label, line_width=1.1 if index else 1.9)
        self._levels = list(picture["levels"])
        for index, label in enumerate(self._levels):
            dash = _DASHES[index % len(_DASHES)]
            self.add(
                f"level {index}", models.Line(x="x", y="y", line_color=INK, line_dash=dash), label
            )

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """See `Panel.data`."""
        data = {}
        for index, lane in enumerate(picture.lanes()):
            x, y = lane.middles(), _smoothed(lane, picture["smoothing_s"])
            for over in picture.lanes("over"):
                below = _smoothed(over, picture["smoothing_s"])
                y -= np.interp(x, over.middles(), below, right=np.nan) if len(below) else np.nan
            data[f"line {index}"] = points(x, y)
        ends = np.r_[x[:1], x[-1:]]
        for index, label in enumerate(self._levels):
            level = np.full(len(ends), picture["levels"].get(label), float)
            data[f"level {index}"] = points(ends, level)
        self.fit_decibels(data)
        return data


def _smoothed(lane: Lane, seconds: float) -> Array:
    """Decibels. Near the start the window narrows, where a learning curve falls fastest."""
    count, rows = len(lane.array), max(_FEWEST_SMOOTHED_ROWS, seconds * (lane.rate or 0))
    least, widest = rows / lane.stride, 0 if seconds else count * _SMOOTHED_SHARE
    middles = np.arange(count)
    half = (np.maximum(np.minimum(middles / 4, widest), least) / 2).clip(0, count).astype(int)
    edges = np.column_stack([middles - half, middles + half + 1]).clip(0, count).ravel()
    bins = np.vstack([lane.array[:, [SQUARES, COUNT]], [0, 0]])
    bins[~np.isfinite(bins[:, 0])] = 0
    # Each window is summed by itself, as a running sum would lose the quiet that follows a peak.
    squares, values = np.add.reduceat(bins, edges)[::2].T
    return decibels(np.where(bins[:-1, 1] > 0, lane.parts * squares / values, np.nan))


class TrendPanel(_Lines):
    """Readings of a block's state."""

    def draw(self, picture: Picture) -> None:
        """The axis includes zero, unless it is in decibels."""
        self.axes(picture.lanes()[0].axis, picture["unit"])
        self.lines(picture, line_width=2)
        self.add("zero", models.Line(x="x", y="y", line_color=None))

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """Slots that one step crossed share its reading."""
        data = {}
        for index, lane in enumerate(picture.lanes()):
            rows, firsts = np.unique(lane.array[:, 0], return_index=True)
            data[f"line {index}"] = points(lane.at(rows), lane.array[firsts, 1])
        if picture["unit"] == "dB":
            self.fit_decibels(data)
        return data | {"zero": points(lane.at(np.r_[lane.start, lane.end]), np.zeros(2))}


class WaveformPanel(_Lines):
    """The last rows, one by one."""

    def draw(self, picture: Picture) -> None:
        """See `Panel.draw`."""
        self.axes(picture.lanes()[0].axis, "")
        self.lines(picture, line_width=1.2)

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """See `Panel.data`."""
        data = {}
        for index, lane in enumerate(picture.lanes()):
            kept = lane.rows() < lane.end
            data[f"line {index}"] = points(lane.at(lane.rows()[kept]), lane.array.real[kept])
        return data

    def remarks(self, picture: Picture) -> Iterator[str]:
        """Which part of a complex value is drawn."""
        if any(np.iscomplexobj(lane.array) for lane in picture.lanes()):
            yield "The real part is shown."


class CurvePanel(_Lines):
    """A function that a block has learnt."""

    def draw(self, picture: Picture) -> None:
        """See `Panel.draw`."""
        self.axes(picture["x_label"], picture["y_label"])
        for index, lane in enumerate(picture.lanes()):
            self.line(index, lane.label, line_width=2)
        for lane in picture.lanes("guide"):
            guide = models.Line(x="x", y="y", line_color=FAINT, line_dash=_DASHES[0])
            self.add("guide 0", guide, lane.label)

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """See `Panel.data`."""
        return {
            f"{role} {index}": points(*lane.array.T)
            for role in ("line", "guide")
            for index, lane in enumerate(picture.lanes(role))
        }
