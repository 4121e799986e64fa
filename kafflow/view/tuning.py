"""The table that `kafflow tune` prints."""

import math

from kafflow.tuner.rewriting import in_one_line
from kafflow.tuner.tuning import Outcome, Row


def as_table(outcome: Outcome) -> str:
    """Error against cost, from the cheapest filter on, and then the graph's own."""
    marked = [("chosen" if row is outcome.chosen else "", row) for row in outcome.front]
    scored, held_out = outcome.scored, outcome.held_out
    return "\n".join(
        [
            f"{outcome.trials} filters were scored on rows {scored.start + 1:,} to {scored.stop:,}."
            f" Rows {held_out.start + 1:,} to {held_out.stop:,} were held out from the choice.",
            "",
            f"{'':<6} {'µs/sample':>10} {'error, dB':>10} {'held out':>10}  filter",
            *(_line(mark, row) for mark, row in [*marked, ("before", outcome.own)]),
        ]
    )


def _line(mark: str, row: Row) -> str:
    figures = (1e6 * row.trial.cost, row.trial.error_db, row.held_out_db)
    cells = " ".join(f"{each:10.2f}" if math.isfinite(each) else f"{'-':>10}" for each in figures)
    return f"{mark:<6} {cells}  {in_one_line(row.trial.filter)}"
