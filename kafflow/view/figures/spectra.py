"""Spectra and spectrograms, from excerpts."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

import numpy as np
from bokeh import models, palettes

from kafflow.native import Array
from kafflow.view.figures.lanes import Lane, Picture, decibels
from kafflow.view.figures.panel import INK, Columns, Panel, points
from kafflow.view.figures.ports import ImagePanel, image_data

_RANGE_DB = 80
_MOST_BANDS = 256


def _powers(excerpts: Array) -> Array:
    """Each excerpt's power in each band, lowest first. The bands sum to the whole."""
    length = excerpts.shape[1]
    window = np.sin(np.pi * (np.arange(length) + 0.5) / length) ** 2
    frames = excerpts * (window / np.sqrt(length * window @ window))
    if np.iscomplexobj(frames):
        return np.asarray(np.abs(np.fft.fftshift(np.fft.fft(frames), axes=1)) ** 2)
    powers = np.abs(np.fft.rfft(frames)[:, :-1]) ** 2
    powers[:, 1:] *= 2
    return np.asarray(powers)


def _band(lane: Lane) -> tuple[float, float, str]:
    """The lowest and the highest frequency, and the label of their axis."""
    rate = lane.rate or 1.0
    units = [(1e9, "GHz"), (1e6, "MHz"), (1e3, "kHz")]
    scale, unit = next((each for each in units if rate >= 2 * each[0]), (1, "Hz"))
    highest = rate / scale / 2
    label = f"frequency ({unit if lane.rate else 'cycles per sample'})"
    return -highest * np.iscomplexobj(lane.array), highest, label


class SpectrumPanel(Panel):
    """Welch's spectrum, from three frames in each excerpt."""

    def draw(self, picture: Picture) -> None:
        """See `Panel.draw`."""
        self.axes(_band(picture.lanes()[0])[2], "dB per band")
        for index, lane in enumerate(picture.lanes()):
            self.line(index, lane.label, line_width=1.2)

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """Frames with a missing value are left out."""
        data = {}
        for index, lane in enumerate(picture.lanes()):
            quarters = np.split(lane.array, 4, axis=1)
            powers = _powers(np.vstack([np.hstack(pair) for pair in pairwise(quarters)]))
            whole = powers[np.isfinite(powers).all(axis=1)]
            x = np.linspace(*_band(lane)[:2], powers.shape[1], endpoint=False)
            data[f"line {index}"] = points(x, decibels(whole.sum(axis=0) / len(whole)))
        self.fit_decibels(data)
        return data


class SpectrogramPanel(ImagePanel):
    """A column for each excerpt, a byte for each band, from the loudest of all the ports down."""

    def draw(self, picture: Picture) -> None:
        """The bar has a scale of its own, in decibels, as the image has only bytes."""
        lane = self.lane(picture)
        self.axes(lane.axis, _band(lane)[2])
        self.add_image(palettes.Magma256)
        self._scale = models.LinearColorMapper(palette=palettes.Magma256, low=-_RANGE_DB, high=0)
        bar = models.ColorBar(
            color_mapper=self._scale,
            width=8,
            padding=6,
            major_label_text_color=INK,
            formatter=models.PrintfTickFormatter(format="%d dB"),
        )
        self.figure.add_layout(bar, "right")

    def data(self, picture: Picture) -> Mapping[str, Columns]:
        """See `Panel.data`."""
        levels = [_levels(lane) for lane in picture.lanes()]
        top = max(np.nanmax(each, initial=-200) for each in levels)
        top = 10 * float(np.ceil(top / 10 - 0.5))
        self._scale.update(low=top - _RANGE_DB, high=top)
        own, lane = levels[self._index], self.lane(picture)
        shares = np.nan_to_num(np.clip((own - top) / _RANGE_DB + 1, 0, 1))
        lowest, highest, _ = _band(lane)
        image = np.ascontiguousarray((255 * shares).round().astype(np.uint8).T)
        start, length = float(lane.at(lane.start)), float(lane.at(len(own) * lane.stride))
        return image_data(image if len(own) else None, start, lowest, length, highest - lowest)

    def remarks(self, picture: Picture) -> Iterator[str]:
        """How much lies between the columns."""
        lane = self.lane(picture)
        if lane.stride > 4 * (length := lane.array.shape[1]):
            yield f"A column shows {length:,} of every {lane.stride:,} samples."


def _levels(lane: Lane) -> Array:
    """The decibels of each whole excerpt, in at most `_MOST_BANDS` bands."""
    powers = _powers(lane.array[lane.starts() + lane.array.shape[1] <= lane.end])
    pooled = max(powers.shape[1] // _MOST_BANDS, 1)
    return decibels(powers.reshape(len(powers), powers.shape[1] // pooled, pooled).sum(axis=2))
