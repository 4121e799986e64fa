"""What an experiment gives, and what all experiments share."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kafflow.native import Array

EXACT = 1e-8


class Check(NamedTuple):
    """A figure, and the range that it must lie in. With no range, it is only reported.

    One that is not `binding` is shown to differ from its range, but fails nothing.
    """

    name: str
    value: float
    low: float = -math.inf
    high: float = math.inf
    reference: float = math.nan
    binding: bool = True

    @classmethod
    def near(cls, name: str, value: float, reference: float, tolerance: float) -> Check:
        """A figure that must be within a tolerance of a reference."""
        return cls(name, value, reference - tolerance, reference + tolerance, reference)

    @property
    def inside(self) -> bool:
        """Whether the figure is in its range."""
        return bool(self.low <= self.value <= self.high)

    @property
    def missed(self) -> bool:
        """Whether the experiment fails on this figure."""
        return self.binding and not self.inside

    def __str__(self) -> str:
        reference = "" if math.isnan(self.reference) else f"{self.reference:.6g}"
        if math.isfinite(self.high - self.low):
            allowed = f"{(self.low + self.high) / 2:.6g} ± {(self.high - self.low) / 2:.2g}"
        else:
            allowed = f"≤ {self.high:.6g}" if math.isfinite(self.high) else ""
        verdict = "MISSED" if self.missed else "differs" if not self.inside else allowed and "met"
        return f"| {self.name} | {self.value:.6g} | {reference} | {allowed} | {verdict} |"


@dataclass
class Result:
    """An experiment's checks, and for each panel its curves: samples against decibels."""

    title: str
    checks: list[Check] = field(default_factory=list)
    panels: dict[str, dict[str, tuple[Array, Array]]] = field(default_factory=dict)

    def draw(self, panel: str, label: str, samples: Array, squares: Array) -> None:
        """Add a curve of mean squared errors."""
        self.panels.setdefault(panel, {})[label] = samples, 10 * np.log10(squares)

    def draw_blocks(self, panel: str, label: str, squares: Array, length: int) -> None:
        """Add a curve with a point for each block of squared errors."""
        means = block_means(squares, length)
        self.draw(panel, label, length * np.arange(1, len(means) + 1), means)

    def table(self) -> str:
        """The checks, as Markdown."""
        head = ["| Figure | kafflow | Reference | Allowed | |", "|---|---|---|---|---|"]
        return "\n".join([f"## {self.title}", "", *head, *map(str, self.checks)])


class Setting(NamedTuple):
    """The evaluation data's folder, and how many fresh realisations to average."""

    data: Path
    runs: int

    def table(self, name: str) -> Array:
        """The numbers of a file in papers/."""
        skipped = int(name.endswith(".csv"))
        return np.loadtxt(self.data / "papers" / name, delimiter=",", skiprows=skipped, ndmin=2)

    def expected(self, experiment: str) -> dict[str, Any]:
        """The toolbox's results, by filter."""
        return json.loads((self.data / "papers/expected.json").read_text())[experiment]

    def statistical(self, name: str, value: float, mean: float, spread: float, runs: int) -> Check:
        """Two means must agree within three deviations of their difference."""
        check = Check.near(name, value, mean, 3 * spread * math.sqrt(1 / runs + 1 / self.runs))
        # The toolbox's NORMA takes its error after shrinking, so a true step may do better.
        return check._replace(low=-math.inf) if name.startswith("norma") else check


def block_means(values: Array, length: int) -> Array:
    """The mean of each whole block."""
    return values[: len(values) // length * length].reshape(-1, length).mean(axis=1)


def taps(signal: Array, length: int) -> Array:
    """The latest samples at each time, newest first, with zeros before the start."""
    padded = np.r_[np.zeros(length - 1), signal]
    return np.lib.stride_tricks.sliding_window_view(padded, length)[:, ::-1]


def one_step_ahead(series: Array, length: int) -> tuple[Array, Array]:
    """The latest samples, and the next."""
    return taps(series, length)[:-1], series[1:]


def decibels(errors: Array) -> float:
    """The mean square, in decibels."""
    return float(10 * np.log10(np.mean(np.square(errors))))
