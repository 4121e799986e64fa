"""A run's closing summary, for people and for programs."""

import math
import traceback
from dataclasses import asdict
from typing import Any

from kafflow import plugins
from kafflow.errors import KafflowError
from kafflow.graph.summary import Summary

_UNITS = {"db": "dB", "ms": "ms", "ppm": "ppm", "percent": "%"}


def reading(name: str, value: float | int | str, decimals: int = 1) -> tuple[str, str]:
    """A figure's label, and its value with the unit that ends its name."""
    stem, _, last = name.rpartition("_")
    label, unit = (stem, _UNITS[last]) if last in _UNITS else (name, "")
    number = (
        value if isinstance(value, str) else f"{value:,.{decimals * isinstance(value, float)}f}"
    )
    return label.replace("_", " "), f"{number} {unit}".rstrip()


def figure(name: str, value: float | int | str) -> tuple[str, str]:
    """A figure's label and its value, to the digits that a summary gives."""
    label, text = reading(name.replace("baseline_", "baseline: "), value, decimals=2)
    if name.removesuffix("_low").removesuffix("_high").rpartition("_")[2] in ("ber", "ser"):
        return label, f"{value:.2e}"
    # An error in the data's own units may be of any size.
    return label, f"{value:.4g}" if name.endswith("rmse") else text


def cause(error: Exception) -> str:
    """What went wrong, in words, whether or not the error was foreseen."""
    if isinstance(error, KafflowError | OSError):
        return str(error)
    return plugins.blame(error) or "".join(traceback.format_exception_only(error)).strip()


def outcome(summary: Summary, failed: bool = False) -> str:
    """How the run ended, in a sentence."""
    ending = (
        "Failed after" if failed else "Finished" if summary.complete else "Stopped early, after"
    )
    return f"{ending} {summary.samples:,} samples in {summary.seconds:.3g} s."


def as_text(summary: Summary) -> str:
    """A few lines for each block that has figures, and then the notes."""
    lines = [outcome(summary)]
    width = max(map(len, summary.figures), default=0)
    rows = [
        ("" if index else block, *figure(*item))
        for block, figures in summary.figures.items()
        for index, item in enumerate(figures.items())
    ]
    labels = max([20, *(len(label) for _, label, _ in rows)])
    lines += [f"  {block:<{width}}  {label:<{labels}} {text}" for block, label, text in rows]
    return "\n".join(lines + [f"Note: {note}" for note in summary.notes])


def as_data(summary: Summary) -> dict[str, Any]:
    """The same, as data that JSON can hold. A figure that overflowed is null."""
    data = asdict(summary)
    for figures in data["figures"].values():
        for name, value in figures.items():
            if isinstance(value, float) and not math.isfinite(value):
                figures[name] = None
    return data
