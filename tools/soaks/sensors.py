"""A plant that is logged ten times a second."""

from pathlib import Path

import numpy as np
from scipy import signal

from tools.soaks.harness import CALM, Arrays, Scene, SoakError, decibels

_TOLERANCE = 0.1


class _Plant(Scene):
    """`u` drives `y` through a lag and a saturation; `z` is a second sensor beside `y`."""

    rate, rows, cycles_a_day, unit = 10, 36_000, 24, "rows at 10 Hz"
    is_dated = True

    def truth(self, cycle: int) -> dict[str, np.ndarray]:
        """What sound sensors would read."""
        rng = np.random.default_rng(cycle)
        shocks = rng.normal(size=self.rows)
        # One rare excursion can double a stretch's error, so every cycle is scored on the same one.
        calm = shocks[self.span(CALM)]
        calm[:] = np.random.default_rng(0).normal(size=len(calm))
        drive = signal.lfilter([0.124], [1, -1.8, 0.9], shocks)
        u = drive * self.levels(10)
        y = signal.lfilter([0.5, 0.3, 0.2], 1, u + np.tanh(2 * u))
        noise = 0.01 * rng.normal(size=(2, self.rows)) * (self.levels(1) > 0)
        return {"u": u, "y": y + noise[0], "z": 20 + 0.5 * y + noise[1]}

    def readings(self, cycle: int) -> dict[str, np.ndarray]:
        """What is logged."""
        columns = self.truth(cycle)
        return columns | {"y": self.with_gap(self.clipped(columns["y"], 0.5))}

    def inputs(self, cycle: int) -> Arrays:
        """One table, whose time runs on."""
        columns = {name: values.round(4) for name, values in self.readings(cycle).items()}
        steps = (cycle * self.rows + np.arange(self.rows)) * np.timedelta64(100, "ms")
        if self.is_dated:
            columns["time"] = (np.datetime64("2024-03-15") + steps).astype(str)
        return {"in.csv": np.rec.fromarrays(list(columns.values()), names=list(columns))}

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """The predictions' error, against the power of `y`."""
        calm = self.span(CALM)
        y = given["in.csv"]["y"][calm]
        return decibels(made["out.csv"]["prediction"][calm] - y) - decibels(y)


class Forecast(_Plant):
    """Persistence would reach about -9 dB."""

    graph, options, ceiling_db = "forecast", "--input in.csv --column y --out out.csv", -15.0

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """The intervals must stay true as well."""
        rows = made["out.csv"][self.span(CALM)]
        held = np.mean((rows["lower"] <= rows["value"]) & (rows["value"] <= rows["upper"]))
        if not 0.87 < held < 0.93:
            raise SoakError(f"in cycle {cycle}, the 90 % intervals hold {held:.1%}")
        return super().error_db(cycle, given, made)


class Detect(_Plant):
    """Its predictions are what it scores by."""

    graph, options, ceiling_db = "detect", Forecast.options, -15.0


class Identify(_Plant):
    """A linear model would reach about -15 dB."""

    graph, ceiling_db = "identify", -30.0
    options = "--input in.csv --inputs u --target y --lags 3 --out out.csv"


class Track(_Plant):
    """KRLS-T, with its published pruning."""

    graph, ceiling_db, is_dated = "track", -22.0, False
    options = "--input in.csv --lags 3 --width 1.5 --out out.csv"


class FillGaps(_Plant):
    """Every tenth `y` of the calm stretch is missing too."""

    graph, options, ceiling_db = "fill-gaps", "--input in.csv --out out.csv", -22.0

    def readings(self, cycle: int) -> dict[str, np.ndarray]:
        """With those cells missing."""
        columns = super().readings(cycle)
        columns["y"][self.span(CALM)][::10] = np.nan
        return columns

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """The error of the filled cells."""
        filled, y = (
            each["y"][self.span(CALM)][::10] for each in (made["out.csv"], self.truth(cycle))
        )
        return decibels(filled - y) - decibels(y)


class Network(_Plant):
    """A node, and a hub that keeps state."""

    graph, measure, ceiling_db = "sensor-node", "share sent to a sensor-hub", -1.0

    def commands(self, cycles: int) -> list[str]:
        """The hub ends with its one node."""
        address = f"ipc://{Path('hub').absolute()}"
        return [
            f"sensor-hub --listen {address} --senders 1 --out out.csv --state state",
            f"sensor-node --input in.csv --column y --hub {address} --name a"
            f" --tolerance {_TOLERANCE}",
        ]

    def error_db(self, cycle: int, given: Arrays, made: Arrays) -> float:
        """Every row must be there, and within the tolerance."""
        rows, y = made["out.csv"], given["in.csv"]["y"]
        if not np.array_equal(rows["index"], cycle * self.rows + np.arange(self.rows)):
            raise SoakError(f"cycle {cycle} has rows missing or out of order")
        if not np.allclose(rows["value"], y, rtol=1e-12, atol=_TOLERANCE, equal_nan=True):
            raise SoakError(f"cycle {cycle} has values beyond the tolerance")
        return decibels(rows["sent"][self.span(CALM)])


SCENES = [Forecast, Detect, Identify, Track, FillGaps, Network]
