"""All the figures of a snapshot."""

from collections.abc import Iterable

from bokeh.document import Document

from kafflow.graph.recording.snapshot import Snapshot
from kafflow.view.figures.eye import EyePanel
from kafflow.view.figures.lanes import Picture
from kafflow.view.figures.lines import CurvePanel, PowerPanel, TrendPanel, WaveformPanel
from kafflow.view.figures.panel import Panel
from kafflow.view.figures.series import SeriesPanel
from kafflow.view.figures.spectra import SpectrogramPanel, SpectrumPanel
from kafflow.view.figures.symbols import ConstellationPanel

_PANELS: dict[str, type[Panel]] = {
    "series": SeriesPanel,
    "waveform": WaveformPanel,
    "power": PowerPanel,
    "trend": TrendPanel,
    "curve": CurvePanel,
    "spectrum": SpectrumPanel,
    "spectrogram": SpectrogramPanel,
    "constellation": ConstellationPanel,
    "eye": EyePanel,
}


def pictures_of(snapshot: Snapshot) -> list[Picture]:
    """Its pictures, in the order of their blocks."""
    return [Picture(header, snapshot.arrays) for header in snapshot.header["pictures"]]


def panels_for(picture: Picture) -> list[Panel]:
    """A picture's figures. Sound has none."""
    return list(_PANELS[picture["kind"]].all_for(picture)) if picture["kind"] in _PANELS else []


def document_of(panels: Iterable[Panel]) -> Document:
    """A Bokeh document with some figures."""
    document = Document()
    with document.models.freeze():
        for panel in panels:
            document.add_root(panel.figure)
    return document


class Gallery:
    """The `panels` of a snapshot, which can show later snapshots of the same graph."""

    def __init__(self, snapshot: Snapshot) -> None:
        pictures = pictures_of(snapshot)
        self._identities = [picture.identity for picture in pictures]
        self._groups = [panels_for(picture) for picture in pictures]
        self.panels = [panel for group in self._groups for panel in group]

    def update(self, snapshot: Snapshot) -> bool:
        """Show a later snapshot, and say whether that could be: not if it has other pictures."""
        pictures = pictures_of(snapshot)
        if [picture.identity for picture in pictures] != self._identities:
            return False
        for picture, group in zip(pictures, self._groups, strict=True):
            for panel in group:
                panel.update(picture)
        return True
