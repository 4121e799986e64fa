"""Reads the lanes of a snapshot."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kafflow.native import Array

_SLOWEST_CLOCKED_RATE = 1e-3


@dataclass
class Lane:
    """One recorded stream of a picture. See `Snapshot` for the fields."""

    role: str
    label: str
    array: Array
    rate: float | None = None
    parts: int = 1
    start: int = 0
    stride: int = 1
    end: int = 0

    @property
    def axis(self) -> str:
        """What `at` measures."""
        return "time (s)" if self._is_clocked else "row"

    @property
    def _is_clocked(self) -> bool:
        return (self.rate or 0) > _SLOWEST_CLOCKED_RATE

    def at(self, rows: Any) -> Array:
        """Where rows lie on the axis."""
        return np.asarray(rows / (self.rate if self._is_clocked else 1.0))

    def starts(self) -> Array:
        """The first row of each slot."""
        return self.start + self.stride * np.arange(len(self.array), dtype=float)

    def middles(self) -> Array:
        """The middle of each slot, on the axis."""
        starts = self.starts()
        return self.at((starts + np.minimum(starts + self.stride, self.end) - 1) / 2)

    def rows(self) -> Array:
        """For excerpts: the row of each value."""
        return self.starts()[:, np.newaxis] + np.arange(self.array.shape[1])


class Picture:
    """One picture of a snapshot. Its settings are read as items."""

    def __init__(self, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
        self._header = header
        self._lanes = [Lane(**lane | {"array": arrays[lane["array"]]}) for lane in header["lanes"]]

    def __getitem__(self, setting: str) -> Any:
        return self._header[setting]

    def lanes(self, role: str = "line") -> list[Lane]:
        """Those in one role."""
        return [lane for lane in self._lanes if lane.role == role]

    @property
    def identity(self) -> tuple[Any, ...]:
        """What must stay the same for its figures to be updated, and not made anew."""
        lanes = [(lane.role, lane.label, lane.rate, lane.array.dtype) for lane in self._lanes]
        return self["block"], self["kind"], self["title"], *lanes


def decibels(power: Array) -> Array:
    """NaN where there is no power to speak of."""
    return np.asarray(10 * np.log10(np.where((power > 0) & np.isfinite(power), power, np.nan)))
