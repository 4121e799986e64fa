"""Six-hour gaps in the Intel laboratory's temperatures, and a new mote's first day."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evaluations.series import Row, read, rmse, through

GAP, DAY, MUST = 12, 48, 0.39


def _linear(whole: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Least squares on the four best-correlated motes, fitted to the rows before each gap."""
    filled = np.where(gaps, np.nan, whole)
    for row, mote in np.argwhere(gaps):
        before, present = ~gaps[:row, mote], np.flatnonzero(~gaps[row])
        past, target = whole[:row][before], whole[:row, mote][before]
        best = present[np.argsort(-np.corrcoef(target, past[:, present].T)[0, 1:])[:4]]
        weights = np.linalg.lstsq(np.c_[past[:, best], np.ones(len(past))], target)[0]
        filled[row, mote] = np.r_[whole[row, best], 1] @ weights
    return filled


def _gaps(table: dict[str, np.ndarray]) -> Row:
    """Each mote loses six hours, at a random time after the second day, in each of five runs."""
    whole, rng, errors = np.array(list(table.values())).T, np.random.default_rng(0), []
    for _ in range(5):
        starts = rng.integers(2 * DAY, len(whole) - GAP, len(table))
        since = np.arange(len(whole))[:, np.newaxis] - starts
        gaps = (since >= 0) & (since < GAP)
        out = through("fill-gaps", dict(zip(table, np.where(gaps, np.nan, whole).T, strict=True)))
        held = np.broadcast_to(whole[starts - 1, np.arange(len(table))], whole.shape)
        sides = np.array([out[name] for name in table]).T, _linear(whole, gaps), held
        errors.append([(side - whole)[gaps] for side in sides])
    figures = dict(zip(("kafflow", "linear", "held"), map(rmse, np.hstack(errors)), strict=True))
    return Row("six-hour gaps, RMSE", figures, figures["kafflow"] <= MUST)


def _newcomers(table: dict[str, np.ndarray]) -> Row:
    """Every fifth mote runs for four days; then the four after it join for one."""
    motes, errors = list(table.values()), {"alone": [], "shared": []}
    for first in range(0, len(motes), 5):
        pieces = [
            motes[first][: 4 * DAY],
            *(mote[4 * DAY :] for mote in motes[first + 1 : first + 5]),
        ]
        keys = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))
        log = {"mote": keys, "value": np.concatenate(pieces)}
        for name, found in errors.items():
            out = through("forecast", log, column="value", key="mote", share=name == "shared")
            error = (out["prediction"] - log["value"])[keys > 0]
            found.extend(error[np.isfinite(error)])
    return Row("a new mote's first day, RMSE", {name: rmse(each) for name, each in errors.items()})


def rows(folder: Path, options: Namespace) -> Iterator[Row]:
    """Both figures are in degrees."""
    table = read(folder / "intel_temperature.csv")
    yield _gaps(table)
    yield _newcomers(table)
