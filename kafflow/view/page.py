"""A run as one HTML page that needs no network. All text goes in through `escape`."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files
from itertools import groupby
from typing import NamedTuple

from bokeh.core.json_encoder import serialize_json
from bokeh.resources import Resources

from kafflow.graph.planning.outline import Outline
from kafflow.graph.recording.snapshot import Snapshot
from kafflow.graph.summary import Summary
from kafflow.view.diagram import as_svg, kind_of
from kafflow.view.figures.gallery import document_of, panels_for, pictures_of
from kafflow.view.figures.lanes import Picture
from kafflow.view.figures.panel import Panel
from kafflow.view.figures.series import marks
from kafflow.view.sound import clips
from kafflow.view.summary import outcome
from kafflow.view.tables import figures_table, times_table

MOST_CARDS = 48
_MOST_MARKED = 6
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline';"
    " img-src data: blob:; media-src data:"
)
_START = """
Bokeh.set_log_level("warn")
const figures = JSON.parse(document.getElementById("figures").textContent)
const places = Object.fromEntries(figures.roots.map(({id}) => [id, id]))
const item = {docid: "figures", roots: places, root_ids: Object.keys(places)}
Bokeh.embed.embed_items({figures}, [item])
"""


class _Card(NamedTuple):
    """Its `content` is HTML, and the rest is text."""

    title: str
    content: str
    caption: str = ""
    wide: bool = False

    def __str__(self) -> str:
        below = f"<figcaption>{escape(self.caption)}</figcaption>" if self.caption else ""
        inside = f"<h3>{escape(self.title)}</h3>{self.content}{below}"
        return f'<figure class="card{" wide" * self.wide}">{inside}</figure>'


def as_html(
    title: str,
    about: Sequence[str],
    summary: Summary,
    outline: Outline,
    snapshot: Snapshot,
    failure: str,
) -> str:
    """The page. `about` has the paragraphs that go under its title; `failure` may be empty."""
    sections = _Sections()
    tables = [_Card(block, figures_table(figures)) for block, figures in summary.figures.items()]
    tables.append(_Card("Time taken by each block", times_table(snapshot.header["seconds"])))
    body = [
        f"<header><h1>{escape(title)}</h1>",
        *(f"<p>{escape(paragraph)}</p>" for paragraph in about if paragraph),
        f'<p class="soft">{outcome(summary, bool(failure))}</p>',
        f'<p class="note failure">{escape(failure)}</p>' if failure else "",
        *(f'<p class="note">{escape(note)}</p>' for note in summary.notes),
        f'</header><div class="card scrolls">{as_svg(outline)}</div>',
        f'<h2>Summary</h2><div class="columns">{"".join(map(str, tables))}</div>',
        *sections.render(pictures_of(snapshot), {box.name: kind_of(box) for box in outline.boxes}),
    ]
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f'<title>{escape(title)}: kafflow report</title><link rel="icon" href="data:,">'
        f"<style>{style}</style></head><body>{''.join(body)}{sections.scripts()}</body></html>\n"
    )


def _worth_showing(pictures: list[Picture]) -> tuple[list[Picture], int]:
    """One block's pictures, and how many that have marks were left out."""
    optional = [each for each in pictures if each["kind"] == "series" and each["only_if_marked"]]
    marked = sorted(filter(marks, optional), key=marks, reverse=True)
    kept = marked[:_MOST_MARKED] or optional[:1]
    shown = [each for each in pictures if each in kept or each not in optional]
    return shown, max(len(marked) - _MOST_MARKED, 0)


def _filling_rows(cards: list[_Card]) -> Iterator[_Card]:
    """The cards, of which any that would be alone in its row is made wide."""
    for wide, run in groupby(cards, lambda card: card.wide):
        *others, last = run
        yield from others
        yield last._replace(wide=wide or len(others) % 2 == 0)


class _Sections:
    """A section for each block that has pictures, and the scripts that then draw them."""

    def __init__(self) -> None:
        self._panels: list[Panel] = []
        self._count = 0

    def render(self, pictures: list[Picture], kinds: Mapping[str, str]) -> Iterator[str]:
        left_out = 0
        for block, group in groupby(pictures, lambda picture: picture["block"]):
            shown, fewer_marks = _worth_showing(list(group))
            cards: list[_Card] = []
            for picture in shown:
                if self._count + len(cards) < MOST_CARDS:
                    cards += self._cards(picture)
                else:
                    left_out += 1
            self._count += len(cards)
            if cards:
                kind = kinds.get(block, "")
                yield f"<h2>{escape(block)} <small>{escape(kind) * (kind != block)}</small></h2>"
                yield f'<div class="grid">{"".join(map(str, _filling_rows(cards)))}</div>'
            if cards and fewer_marks:
                yield f'<p class="soft">Not shown, having fewer marks: {fewer_marks:,} more.</p>'
        if left_out:
            yield f'<p class="note">Not shown, to keep the page small: {left_out:,} more.</p>'

    def _cards(self, picture: Picture) -> Iterator[_Card]:
        for clip in clips(picture) if picture["kind"] == "sound" else ():
            title = f"{picture['title']}: {clip.label}".removesuffix(": ")
            caption = f"{picture['caption']} {clip.remark}".strip()
            yield _Card(title, f'<audio controls src="{clip.url}"></audio>', caption)
        for panel in panels_for(picture):
            if not panel.is_empty:
                self._panels.append(panel)
                place = f'<div class="plot" id="{panel.figure.id}"></div>'
                yield _Card(panel.title, place, panel.caption, panel.wide)

    def scripts(self) -> str:
        if not self._panels:
            return ""
        document = document_of(self._panels)
        # With no "<" left in it, no name can end the element that holds it.
        data = serialize_json(document.to_json(deferred=False)).replace("<", "\\u003c")
        library = Resources("inline", components=["bokeh"]).js_raw[0]
        return (
            f'<script type="application/json" id="figures">{data}</script>'
            f"<script>{library}</script><script>{_START}</script>"
        )
