"""The Numenta Anomaly Benchmark's standard score (Lavin and Ahmad, 2015)."""

import json
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evaluations.series import Row, read, through

MUST, FALSE_ALARM = 58, 0.11


def _worth(position: np.ndarray | float) -> np.ndarray:
    """An alarm's worth, by its distance past a window's end in window lengths."""
    return np.where(position < 3, -np.tanh(2.5 * position), -1.0)


def points(alarms: np.ndarray, windows: list[range]) -> float:
    """Up to 1 for the first alarm in each window, -1 for none, and -0.11 for each false one."""
    rows = np.flatnonzero(alarms)
    rows = rows[rows >= min(int(0.15 * len(alarms)), 750)]
    costs, total = np.full(len(rows), -FALSE_ALARM), 0.0
    for window in windows:
        later, inside = rows >= window.stop, (rows >= window.start) & (rows < window.stop)
        costs[later] = FALSE_ALARM * _worth((rows[later] - window[-1]) / (len(window) - 1))
        costs[inside] = 0
        found = rows[inside][:1]
        total += _worth((found[0] - window.stop) / len(window)) / _worth(-1.0) if len(found) else -1
    return float(total + costs.sum())


def rows(folder: Path, options: Namespace) -> Iterator[Row]:
    """The graph's own alarms on all files. Finding nothing scores 0, and all at once 100."""
    labels, total, count = json.loads((folder / "nab/windows.json").read_text()), 0.0, 0
    for path in sorted(folder.glob("nab/*/*.csv")):
        table, windows = read(path), []
        times = table["timestamp"].astype("datetime64[us]")
        for start, end in np.array(labels[f"{path.parent.name}/{path.name}"], "datetime64[us]"):
            within = np.flatnonzero((times >= start) & (times <= end))
            windows.append(range(within[0], within[-1] + 1))
        total += points(through("detect", table, column="value")["alarm"], windows)
        count += len(windows)
    score = 100 * (total + count) / (2 * count)
    yield Row(f"{count} windows", {"standard score": score}, score >= MUST)
