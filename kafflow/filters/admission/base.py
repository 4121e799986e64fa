"""What an admission rule is."""

import math
from typing import ClassVar

from kafflow.filters.parts.dictionary import Dictionary
from kafflow.native import Array, Struct, compiled
from kafflow.settings import Settings


class Criterion(Struct):
    """The compiled part of every rule: bounds on a sample's novelty and on its surprise.

    As built, it admits everything, and is not `active`.
    """

    active: bool
    least_squared_distance: float
    least_squared_error: float
    noise: float
    least_surprise: float
    most_surprise: float

    @compiled
    def admits(
        self,
        dictionary: Dictionary,
        nearest: int,
        x: Array,
        targets: Array,
        predictions: Array,
        unexplained: float,
    ) -> bool:
        """Whether to learn a sample. The centres leave `unexplained` of its κ(x, x)."""
        if dictionary.size == 0:
            return True
        squared_error = 0.0
        for i in range(len(targets)):
            squared_error += (targets[i] - predictions[i]) ** 2
        if self.noise:
            variance = self.noise + max(unexplained, 0.0)
            surprise = (math.log(variance) + squared_error / variance) / 2
            return self.least_surprise <= surprise <= self.most_surprise
        return (
            squared_error >= self.least_squared_error
            and dictionary.squared_distance(nearest, x) >= self.least_squared_distance
        )


class Admission(Settings):
    """A gate before a filter. A sample that it rejects changes nothing; the first always passes."""

    package: ClassVar[str] = "kafflow.filters.admission"

    def criterion(self) -> Criterion:
        """The compiled part."""
        raise NotImplementedError
