"""The report's figures as a Bokeh document, with the patch that brings a copy of it up to date."""

import secrets
from typing import Any

from bokeh.core.serialization import Serializer

from kafflow.graph.recording.snapshot import Snapshot
from kafflow.view.figures.gallery import Gallery, document_of
from kafflow.view.figures.panel import Panel

MOST_PICTURES = 24


def _cut(snapshot: Snapshot) -> Snapshot:
    pictures = snapshot.header["pictures"][:MOST_PICTURES]
    return Snapshot(snapshot.header | {"pictures": pictures}, snapshot.arrays)


class Plots:
    """The figures of one layout of a graph. A browser that has another `edition` must draw anew."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.edition, self._gallery = secrets.token_hex(8), Gallery(_cut(snapshot))
        self.left_out = max(len(snapshot.header["pictures"]) - MOST_PICTURES, 0)
        self._drawn = self._with_data()
        self._document = document_of(self._drawn)
        # The last change of each property is kept, so one patch serves every browser, however late.
        self._changes: dict[tuple[str, str], Any] = {}
        self._document.on_change(self._keep)

    def _with_data(self) -> list[Panel]:
        """Bokeh cannot find the ranges of the others."""
        return [panel for panel in self._gallery.panels if not panel.is_empty]

    def _keep(self, event: Any) -> None:
        self._changes[event.model.id, event.attr] = event

    def update(self, snapshot: Snapshot) -> bool:
        """Show a later snapshot, and say whether that could be: not if others are to be drawn."""
        return self._gallery.update(_cut(snapshot)) and self._with_data() == self._drawn

    def for_browser(self, edition: object) -> dict[str, Any]:
        """All that a browser needs that has drawn some edition, or none."""
        panels = [
            {"id": panel.figure.id, "empty": panel not in self._drawn}
            | {key: getattr(panel, key) for key in ("block", "title", "caption", "wide")}
            for panel in self._gallery.panels
        ]
        common = {"edition": self.edition, "panels": panels, "left_out": self.left_out}
        if edition != self.edition:
            return common | {"document": self._document.to_json(deferred=False)}
        serializer = Serializer(references=set(self._document.models), deferred=False)
        return common | {"patch": {"events": serializer.encode(list(self._changes.values()))}}
