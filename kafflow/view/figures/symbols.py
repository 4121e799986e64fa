"""Constellations, and real symbols against time."""

from collections.abc import Iterator, Mapping

import numpy as np
from bokeh import models

from kafflow.view.figures.lanes import Picture
from kafflow.view.figures.panel import Columns, color
from kafflow.view.figures.ports import PortPanel

_HEIGHT = 380


class ConstellationPanel(PortPanel):
    """Symbols from excerpts that are spread evenly over the recording."""

    def draw(self, picture: Picture) -> None:
        """Both axes of a constellation have one scale."""
        self.figure.update(height=_HEIGHT, x_range=models.DataRange1d())
        if np.iscomplexobj(self.lane(picture).array):
            self.axes("in phase", "quadrature")
            self.figure.match_aspect = True
        else:
            self.axes(self.lane(picture).axis, "value at the decision instant")
        dot = models.Scatter(x="x", y="y", size=2.5, fill_color=color(0), fill_alpha=0.45)
        dot.line_color = None
        self.add("line", dot)

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """Real symbols are spread over the stretch that their excerpt stands for."""
        lane = self.lane(picture)
        known, length = np.isfinite(lane.array), lane.array.shape[1]
        values = lane.array[known]
        if np.iscomplexobj(values):
            return {"line": {"x": values.real.astype("f"), "y": values.imag.astype("f")}}
        spans = np.clip(lane.end - lane.starts(), length, lane.stride)[:, np.newaxis]
        rows = lane.starts()[:, np.newaxis] + np.arange(length) * spans / length
        return {"line": {"x": lane.at(rows[known]), "y": values.astype("f")}}

    def remarks(self, picture: Picture) -> Iterator[str]:
        """How many symbols are drawn."""
        lane = self.lane(picture)
        if lane.stride > lane.array.shape[1]:
            drawn = np.count_nonzero(np.isfinite(lane.array))
            yield f"{drawn:,} of {lane.end - lane.start:,} symbols are drawn, evenly spread."
