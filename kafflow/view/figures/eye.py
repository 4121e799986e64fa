"""Eye diagrams, as an oscilloscope with persistence shows them."""

from collections.abc import Iterator, Mapping

import numpy as np
from bokeh import palettes
from numpy.lib.stride_tricks import sliding_window_view

from kafflow.native import Array
from kafflow.view.figures.lanes import Picture
from kafflow.view.figures.panel import Columns
from kafflow.view.figures.ports import ImagePanel, image_data

_PHASES, _LEVELS = 96, 200
_REACH, _ROLL_OFF = 8, 0.35
_OUTLIERS, _MARGIN = 0.001, 0.08


def _traces(excerpts: Array) -> Array:
    """Each symbol's waveform up to the next, as (symbols, phases). None is near a gap."""
    slots, length, spacing = excerpts.shape
    samples, span = excerpts.real.reshape(slots, length * spacing), 2 * _REACH + spacing
    windows = sliding_window_view(samples, span, axis=1)[:, -_REACH % spacing :: spacing]
    lags = (np.arange(_PHASES) + 0.5) * spacing / _PHASES - np.arange(span)[:, np.newaxis] + _REACH
    # A raised cosine, in a form that divides by nothing.
    taper = np.sinc(_ROLL_OFF * lags - 0.5) + np.sinc(_ROLL_OFF * lags + 0.5)
    traces = windows.reshape(-1, span) @ (np.pi / 4 * taper * np.sinc(lags))
    return np.asarray(traces[np.isfinite(traces).all(axis=1)])


class EyePanel(ImagePanel):
    """How often the waveform passes each point, over two symbols."""

    def draw(self, picture: Picture) -> None:
        """What is never passed stays white."""
        self.axes("time (symbols)", "value")
        self.add_image(["white", *palettes.Blues256[-32::-1]])

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """The shade is the root of the count, so that rare traces show too."""
        traces = _traces(self.lane(picture).array)
        low, high = np.quantile(traces, [_OUTLIERS, 1 - _OUTLIERS]) if len(traces) else (0, 0)
        margin = _MARGIN * (high - low) or max(abs(high), 1)
        low, height = float(low - margin), float(high - low + 2 * margin)
        levels = np.floor((traces - low) * (_LEVELS / height))
        cells = (levels * _PHASES + np.arange(_PHASES))[(levels >= 0) & (levels < _LEVELS)]
        counts = np.bincount(cells.astype(int), minlength=_LEVELS * _PHASES).reshape(_LEVELS, -1)
        image = np.tile(np.ceil(255 * np.sqrt(counts / counts.max(initial=1))).astype(np.uint8), 2)
        return image_data(image if len(traces) else None, -1.0, low, 2.0, height)

    def remarks(self, picture: Picture) -> Iterator[str]:
        """How much of it was measured."""
        if self.lane(picture).array.shape[2] == 1:
            yield "It has one sample a symbol, and is drawn between them with raised cosines."
