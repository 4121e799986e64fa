"""Maps River's samples, whose features may come and go, to a filter's fixed inputs."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from kafflow.arguments import numbers
from kafflow.errors import UsageError
from kafflow.native import Array

type Sample = Mapping[Hashable, Any]

MAX_FEATURES = 128
# A feature must be present, or absent, in this fraction of recent samples to get an input for it.
_MIN_FRACTION = 0.01


def _compute_mean(name: Hashable, samples: Iterable[Sample]) -> float:
    values = numbers([sample[name] for sample in samples if name in sample], f"feature {name!r}")
    values = values[np.isfinite(values)]
    return float(values.mean()) if len(values) else 0.0


@dataclass(frozen=True)
class FeatureLayout:
    """An input for each of `names`, and then an absence indicator for each key of `fill_values`.

    Absence may mean zero, as in one-hot encoding, or unknown, as for a sensor that is offline. The
    indicator lets the filter learn which.
    """

    names: tuple[Hashable, ...] = ()
    fill_values: Mapping[Hashable, float] = field(default_factory=dict)

    @cached_property
    def name_set(self) -> frozenset[Hashable]:
        """The same names, to compare with a sample's keys."""
        return frozenset(self.names)

    def encode(self, sample: Sample, history: Iterable[Sample]) -> Sequence[Any]:
        """Return the filter's inputs. An absent feature with no indicator takes its recent mean."""
        try:
            values = [sample[name] for name in self.names] if type(sample) is dict else None
        except KeyError:
            values = None
        if values is None:
            values = [
                sample[name] if name in sample else self._get_fill_value(name, history)
                for name in self.names
            ]
        if self.fill_values:
            values += [float(name not in sample) for name in self.fill_values]
        return values

    def encode_all(self, samples: Sequence[Sample]) -> Array:
        """Return the inputs for several samples, as rows."""
        means = {name: self._get_fill_value(name, samples) for name in self.names}
        rows = [
            [sample.get(name, mean) for name, mean in means.items()]
            + [float(name not in sample) for name in self.fill_values]
            for sample in samples
        ]
        return numbers(rows, "x")

    def _get_fill_value(self, name: Hashable, history: Iterable[Sample]) -> float:
        return self.fill_values[name] if name in self.fill_values else _compute_mean(name, history)

    def extend(self, samples: Sequence[Sample], *, add_features: bool) -> Self:
        """Return a layout with the features and indicators that these samples also need."""
        counts = Counter(name for sample in samples for name in sample)
        min_count = math.ceil(_MIN_FRACTION * len(samples))
        names = list(self.names)
        if add_features:
            # The order must not depend on that of a sample's keys.
            for name in sorted(counts.keys() - names, key=lambda name: (-counts[name], repr(name))):
                if len(names) < MAX_FEATURES and counts[name] >= min_count:
                    names += [name] if _is_numeric(name, samples) else []
        fill_values = dict(self.fill_values)
        for name in names:
            if name not in fill_values and len(samples) - counts[name] >= min_count:
                fill_values[name] = _compute_mean(name, samples)
        return type(self)(tuple(names), fill_values)


def _is_numeric(name: Hashable, samples: Iterable[Sample]) -> bool:
    try:
        _compute_mean(name, samples)
    except UsageError:
        return False
    return True
