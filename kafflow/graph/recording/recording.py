"""One picture's tapes, and what they hold as plain data."""

import itertools
import math
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kafflow.graph import pictures
from kafflow.graph.block import Stream
from kafflow.graph.recording.bins import Bins
from kafflow.graph.recording.lanes import Lane
from kafflow.graph.recording.snapshot import Bookmark, Snapshot
from kafflow.graph.recording.tapes import Tape
from kafflow.native import Array


@dataclass
class Recording:
    """A block's picture, with its lanes and the streams of the block's ports."""

    block: str
    picture: pictures.Picture
    lanes: list[Lane]
    streams: Mapping[str, Stream]
    # A bookmark from another life or layout of the graph must match none of its lanes.
    name: str = field(default_factory=lambda: secrets.token_hex(8))

    def tapes(self) -> dict[tuple[Any, ...], Tape]:
        """Its tapes, under names that last through a reload."""
        name = self.block, type(self.picture), self.picture.title
        return {(*name, i, lane.label, lane.rate): lane.tape for i, lane in enumerate(self.lanes)}

    def read(self, known: Mapping[str, Bookmark]) -> Snapshot:
        """A snapshot of this picture alone, less what the `known` bookmarks cover."""
        lanes, arrays, omitted = [], {}, {}
        for array, lane in _contents(self, known):
            if slots := lane.pop("omitted", 0):
                omitted[lane["array"]] = slots
            lanes.append(lane)
            arrays[lane["array"]] = array
        common = {key: getattr(self.picture, key) for key in ("title", "caption", "wide")}
        kind = type(self.picture).__name__.lower()
        picture = {"block": self.block, "kind": kind, **common, **_settings(self), "lanes": lanes}
        return Snapshot({"pictures": [picture], "omitted": omitted}, arrays)


def _contents(
    recording: Recording, known: Mapping[str, Bookmark]
) -> Iterator[tuple[Array, dict[str, Any]]]:
    names = (f"{recording.name}.{number}" for number in itertools.count())
    if isinstance(picture := recording.picture, pictures.Curve):
        x, lines = picture.read()
        for label, y in lines.items():
            role = "guide" if label == picture.guide else "line"
            lane = {"array": next(names), "role": role, "label": label}
            yield np.column_stack([x, y]).astype(float), lane
    for role, label, tape, rate, parts in recording.lanes:
        lane = {"array": next(names), "role": role, "label": label}
        array, where = tape.read(known.get(lane["array"]))
        yield array, {**lane, "rate": rate, "parts": parts, **where}


def _settings(recording: Recording) -> dict[str, Any]:
    match picture := recording.picture:
        case pictures.Series():
            time = recording.streams.get(picture.time or "")
            return {
                "dated": bool(time and time.dated),
                "key": _shown_key(
                    recording.lanes[0].tape, recording.streams.get(picture.key or "")
                ),
                "only_if_marked": picture.only_if_marked,
            }
        case pictures.Power():
            levels = {
                key: db if math.isfinite(db) else None for key, db in picture.levels().items()
            }
            return {"levels": levels, "smoothing_s": picture.smoothing_s}
        case pictures.Trend():
            return {"unit": picture.unit}
        case pictures.Curve():
            return {"x_label": picture.x_label, "y_label": picture.y_label}
    return {}


def _shown_key(tape: Tape, stream: Stream | None) -> str | None:
    """The key that a series shows, if it has left other keys out."""
    if not (stream and isinstance(tape, Bins) and tape.other_rows):
        return None
    cells = tape.first_key.view(stream.dtype).tolist()
    return ", ".join(x.decode(errors="replace") if stream.is_text else f"{x:g}" for x in cells)
