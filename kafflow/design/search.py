"""An evolutionary search of filter settings, for the least error at each cost."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from kafflow.errors import UsageError
from kafflow.filters.base import Filter

# How each kind of setting moves: by how many octaves at a typical step.
_OCTAVES = {
    **dict.fromkeys(("width", "widths", "step_size", "quantization", "input_scale"), 1.0),
    **dict.fromkeys(("budget", "units", "memory"), 1.0),
    **dict.fromkeys(("noise", "regularization", "threshold", "drift", "linear_prior"), 3.0),
    **dict.fromkeys(("forgetting", "coherence"), 2.0),
}
_SHORT_OF_ONE = ("forgetting", "coherence")
_LEAST_SHORTFALL = 1e-4
_LARGEST_COUNT = 1024
_GENERATION = 8
_ATTEMPTS = 50
_NEGLIGIBLE_DB = 0.05


class Trial(NamedTuple):
    """A filter's error in decibels, infinite if it failed, and its seconds for each sample."""

    filter: Filter
    error_db: float
    cost: float


def movable(model: Filter) -> dict[tuple[str, ...], Any]:
    """The numbers, and lists of them, that the search may move. One that is 0 or None is off."""
    named = ((place, value) for place, value in model.walk() if place[-1] in _OCTAVES)
    return {place: value for place, value in named if value and np.ndim(value) < 2}


def search(
    starts: Sequence[Filter],
    evaluate: Callable[[Sequence[Filter]], Iterable[Trial]],
    trials: int,
    most_cost: float = math.inf,
    seed: int = 0,
) -> list[Trial]:
    """Try the starts, and then generations of variants of the best, up to so many trials."""
    random, done = np.random.default_rng(seed), list(evaluate(starts))
    while len(done) < trials and (parents := _parents(done, most_cost)):
        tried, generation = [trial.filter.describe() for trial in done], list[Filter]()
        for _ in range(_ATTEMPTS * _GENERATION):
            parent = parents[int(len(parents) * random.random() ** 3)]
            # A variant may be out of range, or the same as an earlier one.
            with suppress(UsageError):
                child = _variant(parent.filter, random, shrink=parent.cost > most_cost)
                if child.describe() not in tried:
                    tried.append(child.describe())
                    generation.append(child)
            if len(generation) == min(_GENERATION, trials - len(done)):
                break
        if not generation:
            break
        done += evaluate(generation)
    return done


def front(trials: Iterable[Trial]) -> list[Trial]:
    """From the cheapest on, each trial that is noticeably better than all cheaper ones."""
    kept: list[Trial] = []
    for trial in sorted(trials, key=lambda trial: trial.cost):
        if trial.error_db < (kept[-1].error_db - _NEGLIGIBLE_DB if kept else math.inf):
            kept.append(trial)
    return kept


def _parents(trials: Sequence[Trial], most_cost: float) -> list[Trial]:
    """The best of each kind of filter, best first, and then the rest of the front."""
    ranked = sorted(
        (trial for trial in trials if movable(trial.filter)),
        key=lambda trial: (math.isinf(trial.error_db), max(trial.cost, most_cost), trial.error_db),
    )
    leaders: dict[type, Trial] = {}
    for trial in ranked:
        leaders.setdefault(type(trial.filter), trial)
    return [*leaders.values(), *(trial for trial in front(ranked)[::-1] if trial.cost <= most_cost)]


def _variant(model: Filter, random: np.random.Generator, shrink: bool) -> Filter:
    """Move about two settings. With `shrink`, also halve the sizes."""
    settings, changes = movable(model), dict[tuple[str, ...], Any]()
    for place, value in settings.items():
        if shrink and isinstance(value, int):
            changes[place] = max(value // 2, 1)
        elif random.random() < 2 / len(settings):
            changes[place] = _moved(place[-1], value, random)
    return model.changed(changes)


def _moved(name: str, value: Any, random: np.random.Generator) -> Any:
    if isinstance(value, tuple):
        return [_moved(name, each, random) for each in value]
    factor = 2 ** random.normal(scale=_OCTAVES[name])
    if isinstance(value, int):
        return min(max(round(value * factor), 1), max(value, _LARGEST_COUNT))
    if name in _SHORT_OF_ONE:
        return round(1 - _rounded(max(1 - value, _LEAST_SHORTFALL) * factor), 12)
    return _rounded(value * factor)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
