"""Free-run simulation of the Silverbox circuit, in millivolts."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from evaluations.series import ROOT, Row, read, rmse, through

TRAINING, GIVEN = range(40_650, 105_712), 50
TESTS = {
    "multisine": (range(105_712, 127_400), 0.25),
    "arrow": (range(100, 40_575), 0.50),
    "arrow, within the training range": (range(100, 32_100), 0.25),
}


def rows(folder: Path, options: Namespace) -> Iterator[Row]:
    """The three tests follow the training rows in one table, each with its first outputs given."""
    data, parts = read(folder / "silverbox.csv"), [TRAINING, *(test for test, _ in TESTS.values())]
    order = np.concatenate(parts)
    given = np.concatenate(
        [np.arange(len(p)) < (len(p) if p is TRAINING else GIVEN) for p in parts]
    )
    table = {"u": data["u"][order], "y": np.where(given, data["y"][order], np.nan)}
    out = through(ROOT / "examples/silverbox.yaml", table, training_rows=len(TRAINING))
    errors = np.split(out["prediction"] - data["y"][order], np.cumsum(list(map(len, parts))))
    for (name, (_, must)), error in zip(TESTS.items(), errors[1:], strict=False):
        millivolts = 1000 * rmse(error[GIVEN:])
        yield Row(name, {"mV": millivolts}, millivolts <= must)
