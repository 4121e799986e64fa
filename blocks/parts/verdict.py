"""What the summary says of a sensing block's errors."""

import math
from collections.abc import Mapping

from kafflow.graph.block import Report
from kafflow.sensing.tally import Tally
from kafflow.units import decibels

_WORTHWHILE_DB = 0.2
_ENOUGH_ROWS = 100


def add_verdict(report: Report, tallies: Mapping[str, Tally]) -> Report:
    """Add each tally's errors, each after its prefix, and say if the kernels were no use."""
    gains = []
    for prefix, tally in tallies.items():
        if not tally.rows:
            continue
        sums = {
            "rmse": tally.model,
            "baseline_linear_rmse": tally.linear,
            "baseline_persistence_rmse": tally.persistence,
        }
        figures = {key: math.sqrt(total / tally.rows) for key, total in sums.items()}
        if tally.intervals:
            figures["coverage_percent"] = 100 * tally.covered / tally.intervals
        report.figures |= {prefix + key: value for key, value in figures.items() if value >= 0}
        if tally.rows >= _ENOUGH_ROWS and math.isfinite(tally.linear):
            gains.append(decibels(tally.linear) - decibels(tally.model))
    if not any(tally.rows for tally in tallies.values()):
        report.notes.append(
            "no row had both a value and a prediction, so there is no error to give"
        )
    if gains and max(gains) < _WORTHWHILE_DB:
        report.notes.append("the kernels do not help here: the linear part alone does as well")
    return report
