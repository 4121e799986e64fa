"""One-step forecasts of every series, and identification, in decibels against a baseline."""

import re
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import kafflow as kf
from evaluations.series import Row, Table, lagged, read, rmse, through

ROWS, TOLERANCE_DB, COVERAGE = 10_000, 0.3, (0.88, 0.94)
MUSTS = {"santafe y": -21.5, "nyc_taxi value": -5.0, "rf_testbed": -10.3, "airq": -13.3}

_KEYS = ("node", "mote_id")
_TIMES = ("time", "timestamp", "Timestamp", "t_ms")
_NOT_SIGNALS = (*_KEYS, *_TIMES, "seq", "reading", "indoor", "label")


def _series(folder: Path) -> Iterator[tuple[str, Table]]:
    """Each signal of each key, with its time."""
    for path in sorted(folder.rglob("*.csv")):
        table = read(path)
        key = next((table[name] for name in _KEYS if name in table), None)
        groups = {"": slice(None)} if key is None else {f"{k:g} ": key == k for k in np.unique(key)}
        signals = [n for n in table if n not in _NOT_SIGNALS and table[n].dtype == float]
        for label, rows in groups.items():
            for name in signals:
                time = {each: table[each][rows][:ROWS] for each in _TIMES if each in table}
                yield f"{path.stem} {label}{name}", {**time, "value": table[name][rows][:ROWS]}


def _best_rls(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Linear RLS at three memories, on inputs standardised by their first quarter."""
    first = x[: len(x) // 4]
    x = (x - np.nanmean(first, axis=0)) / (np.nanstd(first, axis=0) + 1e-12)
    return [kf.RLS(forgetting=f).run(np.c_[np.ones(len(x)), x], y) for f in (0.99, 0.999, 1)]


def _river(x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """River's forest, tree, nearest neighbours and linear model."""
    from river import forest, linear_model, neighbors, preprocessing, tree

    models = [
        forest.ARFRegressor(n_models=5, seed=0),
        tree.HoeffdingAdaptiveTreeRegressor(seed=0),
        neighbors.KNNRegressor(engine=neighbors.LazySearch(window_size=500)),
        linear_model.LinearRegression(),
    ]
    results = np.full((len(models), len(y)), np.nan)
    for result, model in zip(results, models, strict=True):
        scaled = preprocessing.StandardScaler() | model
        for t in np.flatnonzero(np.isfinite(x).all(axis=1) & np.isfinite(y)):
            sample = dict(enumerate(x[t].tolist()))
            result[t] = scaled.predict_one(sample)
            scaled.learn_one(sample, float(y[t]))
    return list(results)


def _scored(y: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    return np.isfinite(y + prediction) & (np.arange(len(y)) >= min(1000, len(y) // 4))


def _compare(
    x: np.ndarray, y: np.ndarray, ours: np.ndarray, baseline: float, river: bool
) -> dict[str, float]:
    """Each side's error against a constant prediction; for a peer, its best setting's."""
    rows = _scored(y, ours)
    sides = {"kafflow": [ours], "RLS": _best_rls(x, y)} | ({"River": _river(x, y)} if river else {})
    return {
        name: 20 * np.log10(min(rmse((y - p)[rows]) for p in each) / rmse(y[rows] - baseline))
        for name, each in sides.items()
    }


def _forecast(name: str, table: Table, river: bool) -> Row:
    values, out = table["value"], through("forecast", table, column="value")
    held = values[np.maximum.accumulate(np.isfinite(values) * np.arange(len(values)))]
    past = lagged(held, 9)[:, 1:]
    x, last = np.c_[past[:, 0], -np.diff(past)], past[:, 0]
    figures = _compare(x, values - last, out["prediction"] - last, 0, river and name in MUSTS)
    inside = (out["lower"] <= values) & (values <= out["upper"])
    covered = inside[_scored(values, out["prediction"])].mean()
    bound = min(MUSTS.get(name, np.inf), min(figures["RLS"], 0) + TOLERANCE_DB)
    met = figures["kafflow"] <= bound and COVERAGE[0] <= covered <= COVERAGE[1]
    return Row(name, {**figures, "coverage": covered}, met)


def _identify(path: Path, inputs: slice, target: str, lags: int, river: bool) -> Row:
    table = {name: column[:ROWS] for name, column in read(path).items()}
    names, y = list(table)[inputs], table[target]
    ours = through("identify", table, inputs=names, target=target, lags=lags)["prediction"]
    x = np.hstack([lagged(table[name], lags) for name in names])
    figures = _compare(x, y, ours, y[_scored(y, ours)].mean(), river)
    return Row(f"{path.stem}, identify {target}", figures, figures["kafflow"] <= MUSTS[path.stem])


def rows(folder: Path, options: Namespace) -> Iterator[Row]:
    """The two identifications, and then the forecasts."""
    yield _identify(folder / "rf_testbed.csv", slice(1), "y", 4, options.river)
    yield _identify(folder / "airq.csv", slice(1, 9), "CO(GT)", 1, options.river)
    for name, table in _series(folder):
        if re.search(options.series, name):
            yield _forecast(name, table, options.river)
