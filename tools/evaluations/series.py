"""Reading the series, running a graph on them, and rows of figures."""

import csv
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import kafflow as kf

ROOT = Path(__file__).resolve().parents[2]

Table = Mapping[str, np.ndarray]


@dataclass
class Row:
    """What was scored, its figures by name, and whether they meet their must."""

    name: str
    figures: Mapping[str, float]
    met: bool = True

    def __str__(self) -> str:
        figures = "  ".join(f"{name} {value:7.3f}" for name, value in self.figures.items())
        return f"{self.name:<46} {figures}{'' if self.met else '  MISSED'}"


def read(path: Path) -> dict[str, np.ndarray]:
    """A clean CSV file's columns, as numbers where they are numbers."""
    with path.open(newline="") as file:
        titles, *rows = csv.reader(file)
    table = {}
    for title, cells in zip(titles, zip(*rows, strict=True), strict=True):
        try:
            table[title] = np.array([float(cell or "nan") for cell in cells])
        except ValueError:
            table[title] = np.array(cells)
    return table


def through(graph: str | Path, table: Table, **params: Any) -> dict[str, np.ndarray]:
    """The table that a graph makes of a table."""
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "in.csv"), Path(folder, "out.csv")
        with given.open("w", newline="") as file:
            columns = (column.tolist() for column in table.values())
            csv.writer(file).writerows([list(table), *zip(*columns, strict=True)])
        kf.Graph.from_yaml(graph, input=given, out=made, **params).run()
        return read(made)


def lagged(values: np.ndarray, lags: int) -> np.ndarray:
    """Each row's value and those before it, with the first standing for earlier ones."""
    padded = np.r_[np.full(lags - 1, values[0]), values]
    return np.lib.stride_tricks.sliding_window_view(padded, lags)[:, ::-1]


def rmse(errors: np.ndarray) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.mean(np.square(errors))))
