"""Draws a graph's outline as SVG, from left to right."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from html import escape
from itertools import pairwise
from statistics import fmean

from kafflow.graph.planning.outline import Arrow, Box, Outline

MOST_BOXES = 200
_LETTER, _PADDING, _MOST_LETTERS = 7.8, 20, 26
_BOX_HEIGHT, _ROW_GAP, _COLUMN_GAP, _MARGIN = 42, 14, 92, 6
_LOOP_DROP, _MOST_LABEL_LETTERS = 30, 14
_SMALLEST_SCALE = 0.7
_HEAD = (
    '<defs><marker id="head" viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6"'
    ' orient="auto"><path d="M0 0L8 4L0 8z"/></marker></defs>'
)

_Pair = tuple[str, str]


def as_svg(outline: Outline) -> str:
    """An `svg` element for `page.css` to style. Past `MOST_BOXES`, a sentence instead."""
    if len(outline.boxes) > MOST_BOXES:
        return f"<p>Its {len(outline.boxes):,} blocks are too many to draw.</p>"
    layout = _Layout(outline)
    parts = [*layout.arrows(), *layout.labels(), *map(layout.box, outline.boxes)]
    size = f'viewBox="0 0 {layout.width:.0f} {layout.height:.0f}" width="{layout.width:.0f}"'
    size += f' style="min-width:{_SMALLEST_SCALE * layout.width:.0f}px"'
    return f'<svg class="diagram" role="img" {size}>{_HEAD}{"".join(parts)}</svg>'


def _shortened(text: str, most: int = _MOST_LETTERS) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def kind_of(box: Box) -> str:
    """A block's type, with its filter and its node."""
    return ": ".join(filter(None, (box.type, box.filter))) + f" @ {box.node}" * bool(box.node)


class _Layout:
    """An arrow that skips columns has a place of its own in each, and so crosses no box."""

    def __init__(self, outline: Outline) -> None:
        self._bundles: dict[_Pair, list[Arrow]] = defaultdict(list)
        for arrow in outline.arrows:
            self._bundles[arrow.source, arrow.target].append(arrow)
        self._column: dict[Hashable, int] = {box.name: box.column for box in outline.boxes}
        self._routes: dict[_Pair, list[Hashable]] = {}
        for (source, target), bundle in self._bundles.items():
            if not bundle[0].feedback:
                between = range(self._column[source] + 1, self._column[target])
                self._column |= {(source, target, column): column for column in between}
                self._routes[source, target] = [
                    source,
                    *((source, target, x) for x in between),
                    target,
                ]
        self._widths = [0.0] * (max(self._column.values()) + 1)
        for box in outline.boxes:
            letters = max(len(_shortened(box.name)), 0.85 * len(_shortened(kind_of(box))))
            self._widths[box.column] = max(self._widths[box.column], letters * _LETTER + _PADDING)
        self._y = self._heights()
        self._floor = max(self._y.values()) + _BOX_HEIGHT / 2
        self.width = self._left(len(self._widths)) - _COLUMN_GAP + _MARGIN
        self.height = self._floor + _MARGIN + _LOOP_DROP * (len(self._routes) < len(self._bundles))

    def _heights(self) -> dict[Hashable, float]:
        """Each place is as near as it can be to the mean of those that feed it."""
        feeding: dict[Hashable, list[Hashable]] = defaultdict(list)
        for route in self._routes.values():
            for earlier, later in pairwise(route):
                feeding[later].append(earlier)
        y: dict[Hashable, float] = {}
        for column in range(len(self._widths)):
            places = (place for place, at in self._column.items() if at == column)
            wish = {place: fmean([y[each] for each in feeding[place]] or [0]) for place in places}
            bottom = 0.0
            for place in sorted(wish, key=wish.__getitem__):
                height = _BOX_HEIGHT if isinstance(place, str) else 0
                y[place], bottom = bottom + height / 2, bottom + height + _ROW_GAP
            shift = fmean([wish[place] - y[place] for place in wish] or [0])
            y |= {place: y[place] + shift for place in wish}
        top = min(y.values()) - _BOX_HEIGHT / 2 - _MARGIN
        return {place: height - top for place, height in y.items()}

    def _left(self, column: int) -> float:
        return _MARGIN + sum(self._widths[:column]) + column * _COLUMN_GAP

    def _sides(self, place: Hashable) -> tuple[float, float]:
        left = self._left(self._column[place])
        return left, left + self._widths[self._column[place]]

    def box(self, box: Box) -> str:
        (left, right), y = self._sides(box.name), self._y[box.name]
        top, middle = y - _BOX_HEIGHT / 2, (left + right) / 2
        return (
            f'<g class="box"><title>{escape(box.name)}</title>'
            f'<rect x="{left:.0f}" y="{top:.0f}" width="{right - left:.0f}" height="{_BOX_HEIGHT}"'
            f' rx="6"/><text x="{middle:.0f}" y="{y - 2:.0f}">{escape(_shortened(box.name))}</text>'
            f'<text class="kind" x="{middle:.0f}" y="{y + 13:.0f}">'
            f"{escape(_shortened(kind_of(box)))}</text></g>"
        )

    def arrows(self) -> Iterator[str]:
        for pair, bundle in self._bundles.items():
            tip = "\n".join(f"{arrow.label} {arrow.stream}".strip() for arrow in bundle)
            kind, path = (
                ("arrow", self._onward(pair))
                if pair in self._routes
                else ("arrow loop", self._back(pair))
            )
            yield f'<path class="{kind}" d="{path}"><title>{escape(tip)}</title></path>'

    def _onward(self, pair: _Pair) -> str:
        steps: list[str] = []
        for earlier, later in pairwise(self._routes[pair]):
            x, y = self._sides(earlier)[1], self._y[earlier]
            end, to = self._sides(later)[0], self._y[later]
            bend, verb = (x + end) / 2, "L" if steps else "M"
            steps.append(
                f"{verb}{x:.0f} {y:.0f}C{bend:.0f} {y:.0f} {bend:.0f} {to:.0f} {end:.0f} {to:.0f}"
            )
        return "".join(steps)

    def _back(self, pair: _Pair) -> str:
        """Feedback goes round underneath."""
        start, end = (f"{fmean(self._sides(name)):.0f}" for name in pair)
        top, to = (self._y[name] + _BOX_HEIGHT / 2 for name in pair)
        low = self._floor + 1.25 * _LOOP_DROP
        return f"M{start} {top:.0f}C{start} {low:.0f} {end} {low:.0f} {end} {to:.0f}"

    def labels(self) -> Iterator[str]:
        """The ports of each arrow, where they say more than its boxes do."""
        for pair, route in self._routes.items():
            bundle = self._bundles[pair]
            names = dict.fromkeys(arrow.output or arrow.input for arrow in bundle)
            text = ", ".join(name for name in names if name not in ("", *pair))
            if len(text) > _MOST_LABEL_LETTERS and len(bundle) > 1:
                text = f"{len(bundle)} streams"
            # An arrow that skips a column has a level stretch there, with room to spare.
            x, y = fmean(self._sides(route[1])), self._y[route[1]] + _LETTER * 1.5
            if len(route) == 2:
                x, y = (
                    self._sides(route[1])[0] - _COLUMN_GAP / 2,
                    fmean(map(self._y.__getitem__, route)) - 4,
                )
            if text := escape(_shortened(text, _MOST_LABEL_LETTERS)):
                yield f'<text class="label" x="{x:.0f}" y="{y:.0f}">{text}</text>'
