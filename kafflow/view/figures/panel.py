"""What all figures share: their look, their legend, and their sources of data."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
from bokeh import models
from bokeh.core.properties import value

from kafflow.native import Array
from kafflow.view.figures.lanes import Picture

# Okabe and Ito's colours, which stay distinct for the colour-blind.
COLORS = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
ALARM, INK, FAINT = "#d55e00", "#414b57", "#8b95a1"
_RULE, _FONT, _HEIGHT = "#e6e9ed", "system-ui, sans-serif", 270
_NARROWEST_DB, _WIDEST_DB = 12, 100

Columns = Mapping[str, Any]


def color(index: int) -> str:
    """The colour of a figure's nth line."""
    return COLORS[index % len(COLORS)]


class Panel:
    """One figure. Its `block`, `title` and `caption` are plain text, for the page to set."""

    def __init__(self, picture: Picture) -> None:
        self.block: str = picture["block"]
        self.title: str = picture["title"]
        self.wide: bool = picture["wide"]
        self.caption: str = picture["caption"]
        self._sources: dict[str, models.ColumnDataSource] = {}
        self._legend: list[models.LegendItem] = []
        self.figure = models.Plot(
            height=_HEIGHT,
            sizing_mode="stretch_width",
            title=None,
            outline_line_color=None,
            min_border_left=56,
            min_border_right=14,
            x_range=models.DataRange1d(range_padding=0),
            toolbar=models.Toolbar(
                logo=None,
                autohide=True,
                tools=[models.BoxZoomTool(), models.ResetTool(), models.SaveTool()],
            ),
        )
        self.draw(picture)
        if self._legend:
            self.figure.add_layout(_legend(self._legend), "above")
        self.update(picture)

    @classmethod
    def all_for(cls, picture: Picture) -> Iterator[Self]:
        """The figures of a picture."""
        yield cls(picture)

    def draw(self, picture: Picture) -> None:
        """Add the axes and the glyphs."""
        raise NotImplementedError

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """The columns of each source that `draw` named."""
        raise NotImplementedError

    def remarks(self, picture: Picture) -> Iterator[str]:
        """Sentences for the caption, on how the data was thinned."""
        yield from ()

    def update(self, picture: Picture) -> None:
        """Show a later snapshot of the same picture."""
        with np.errstate(all="ignore"):
            for name, columns in self.data(picture).items():
                self._sources[name].data = dict(columns)
            self.caption = " ".join([picture["caption"], *self.remarks(picture)]).strip()

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing to show."""
        data = [source.data for name, source in self._sources.items() if name.startswith("line")]
        return not any(np.isfinite(columns["y"]).any() for columns in data)

    def fit_decibels(self, data: Mapping[str, Columns]) -> None:
        """Set an axis on which a ripple looks small, and a silence does not flatten the rest."""
        levels = np.concatenate([columns["y"] for columns in data.values()])
        if len(levels := levels[np.isfinite(levels)]):
            top = float(levels.max())
            bottom = max(float(levels.min()), top - _WIDEST_DB)
            margin = max((_NARROWEST_DB - (top - bottom)) / 2, 0.05 * (top - bottom))
            self.figure.y_range.update(start=bottom - margin, end=top + margin)

    def axes(self, x_label: str, y_label: str, dated: bool = False) -> None:
        """Add both axes, with a grid."""
        x_kind = models.DatetimeAxis if dated else models.LinearAxis
        for dimension, (kind, label, side) in enumerate(
            [(x_kind, x_label, "below"), (models.LinearAxis, y_label, "left")]
        ):
            axis = kind(
                # Bokeh would read a plain string between dollar signs as TeX.
                axis_label=models.PlainText(label) if label else None,
                axis_label_text_font=_FONT,
                axis_label_text_font_style="normal",
                axis_label_text_font_size="12px",
                axis_label_text_color=INK,
                major_label_text_font=_FONT,
                major_label_text_color=INK,
                axis_line_color=FAINT,
                major_tick_line_color=FAINT,
                major_tick_in=0,
                minor_tick_line_color=None,
            )
            if label == "row":
                axis.formatter = models.NumeralTickFormatter(format="0,0.[0]")
            self.figure.add_layout(axis, side)
            grid = models.Grid(dimension=dimension, ticker=axis.ticker, grid_line_color=_RULE)
            self.figure.add_layout(grid)

    def add(self, name: str, glyph: models.Glyph, label: str = "") -> models.GlyphRenderer:
        """Draw a glyph from the source of this name. A name that starts `line` is the main data."""
        source = self._sources.setdefault(name, models.ColumnDataSource())
        renderer: models.GlyphRenderer = self.figure.add_glyph(source, glyph)
        if label:
            self._legend.append(models.LegendItem(label=value(label), renderers=[renderer]))
        return renderer

    def line(self, index: int, label: str, **style: Any) -> None:
        """Draw the source `line N`, which has `x` and `y`."""
        look = {"line_color": color(index), "line_width": 1.5, "line_join": "round"} | style
        self.add(f"line {index}", models.Line(x="x", y="y", **look), label)


def points(x: Array, y: Array) -> Columns:
    """The columns of a line."""
    return {"x": np.asarray(x, float), "y": np.where(np.isfinite(y), y, np.nan)}


def _legend(items: list[models.LegendItem]) -> models.Legend:
    return models.Legend(
        items=items,
        location="top_left",
        orientation="horizontal",
        click_policy="hide",
        border_line_color=None,
        padding=0,
        margin=2,
        spacing=12,
        label_text_font=_FONT,
        label_text_font_size="12px",
        label_text_color=INK,
    )
