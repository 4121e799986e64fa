"""Recorded audio, as a page plays it."""

import base64
import io
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import soundfile

from kafflow.view.figures.lanes import Picture


class Clip(NamedTuple):
    """One port's audio, as a data URL. The `remark` says if there was more."""

    label: str
    url: str
    remark: str


def clips(picture: Picture) -> Iterator[Clip]:
    """If any is too loud, all are turned down alike, so that they can be compared."""
    lanes = [lane for lane in picture.lanes() if lane.end > lane.start]
    sounds = [
        np.nan_to_num(lane.array[0, : lane.end - lane.start].real, posinf=0, neginf=0)
        for lane in lanes
    ]
    peak = max([1.0, *(float(np.abs(sound).max()) for sound in sounds)])
    for lane, sound in zip(lanes, sounds, strict=True):
        file, rate = io.BytesIO(), round(lane.rate or 0)
        soundfile.write(file, sound / peak, rate, "PCM_16", format="FLAC")
        url = "data:audio/flac;base64," + base64.b64encode(file.getvalue()).decode()
        is_cut = len(sound) < lane.end - lane.start
        yield Clip(lane.label, url, f"The first {len(sound) / rate:.0f} s." * is_cut)
