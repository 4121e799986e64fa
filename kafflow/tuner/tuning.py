"""Chooses a filter on the earlier rows, and then tries it on the later ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kafflow.design.search import Trial, front, movable, search
from kafflow.design.widths import median_width
from kafflow.errors import DataError, DivergenceError, KafflowError, UsageError
from kafflow.filters.base import Filter
from kafflow.filters.parts.kernel_filter import KernelFilter
from kafflow.filters.parts.model import as_real
from kafflow.native import Array
from kafflow.tuner.bench import Bench
from kafflow.units import decibels

# The first rows only teach, and the last have no say in the choice.
_WARM_UP, _HELD_OUT = 0.15, 0.25
_LEAST_ROWS = 100
_RIVALS = ("nlms", "rls", "qklms", "krlst", "hybrid")


class Row(NamedTuple):
    """A trial, and its error in decibels on the rows that were held out."""

    trial: Trial
    held_out_db: float


@dataclass(frozen=True)
class Outcome:
    """The graph's own filter, the front from the cheapest on, and the best within the budget."""

    own: Row
    front: list[Row]
    chosen: Row | None
    trials: int
    scored: range
    held_out: range


@dataclass(frozen=True)
class Tuner:
    """`most_cost` is in seconds for each sample. `filters` are other kinds to try."""

    trials: int
    workers: int
    most_cost: float = math.inf
    filters: Sequence[Filter] = ()
    seed: int = 0

    def tune(self, bench: Bench, progress: Callable[[int, int], object]) -> Outcome:
        """Search. Threads suffice to fill the cores, as compiled code releases the GIL."""
        rows = len(bench.tapes["input"].rows())
        if rows < _LEAST_ROWS:
            raise DataError(f"tuning needs at least {_LEAST_ROWS} rows, but there are {rows}")
        scored = range(round(_WARM_UP * rows), round((1 - _HELD_OUT) * rows))
        held_out, earlier, finished = range(scored.stop, rows), bench.first(scored.stop), 0
        pool = ThreadPoolExecutor(self.workers)

        def evaluate(models: Sequence[Filter]) -> Iterator[Trial]:
            nonlocal finished
            for trial in pool.map(partial(_trial, earlier, scored), models):
                finished += 1
                progress(finished, max(self.trials, finished))
                yield trial

        def row(trial: Trial) -> Row:
            return Row(trial, _trial(bench.first(rows), held_out, trial.filter).error_db)

        # A mistake in the graph's own block must be told as such, not counted as a bad trial.
        with suppress(DivergenceError):
            bench.first(1).run(bench.filter)
        try:
            done = search(self._starts(earlier), evaluate, self.trials, self.most_cost, self.seed)
            own, *best = pool.map(row, [done[0], *front(done)])
        finally:
            pool.shutdown(cancel_futures=True)
        if not best:
            raise DataError("no filter gave an error: all diverged, or the rows have no targets")
        affordable = [each for each in best if each.trial.cost <= self.most_cost]
        chosen = affordable[-1] if affordable else None
        return Outcome(own, best, chosen, len(done), scored, held_out)

    def _starts(self, bench: Bench) -> list[Filter]:
        """The graph's filter and its rivals; and those that find their width, also with one."""
        own, rivals = bench.filter, list(self.filters)
        if not rivals and not movable(own):
            rivals = [Filter.model_validate(name) for name in _RIVALS]
        starts = [own, *rivals]
        if own.type_name() == "auto":
            starts.append(own.changed({("light",): not dict(own)["light"]}))
        for model in own, *rivals:
            if isinstance(model, KernelFilter) and model.kernel.at_unit_width():
                with suppress(UsageError):
                    starts.append(model.changed({("kernel", "width"): _typical_distance(bench)}))
        return starts


def _typical_distance(bench: Bench) -> float:
    """Between two inputs of the filter, which in an `identify` block has several lags."""
    lags = dict(bench.block).get("lags", 1)
    distance = median_width(as_real(bench.tapes["input"].rows())) * math.sqrt(lags)
    return float(f"{distance:.2g}")


def _trial(bench: Bench, scored: range, model: Filter) -> Trial:
    try:
        errors, seconds = bench.run(model)
    except KafflowError:
        return Trial(model, math.inf, math.inf)
    return Trial(model, _decibels(errors[scored.start : scored.stop]), seconds / len(errors))


def _decibels(errors: Array) -> float:
    known = np.abs(errors[np.isfinite(errors)]).astype(float)
    with np.errstate(over="ignore"):
        return decibels(float(np.mean(known**2))) if len(known) else math.inf
