"""A predictor's error, beside those of simpler predictors."""

from kafflow.graph.summary import Figures
from kafflow.native import Array, Remembered, Struct, aligned_zeros, inlined
from kafflow.native.rows import all_finite
from kafflow.units import decibels


class Score(Struct):
    """Squared errors of a filter, its linear part, the targets' mean, and the previous target."""

    rows: Remembered[int]
    origins: Remembered[Array]
    previous: Remembered[Array]
    sums: Remembered[Array]
    squares: Remembered[float]
    errors: Remembered[float]
    changes: Remembered[float]
    linear_errors: Remembered[float]

    def __init__(self, width: int) -> None:
        self.origins, self.previous, self.sums = aligned_zeros((3, width))

    def figures(self, targets: int) -> Figures:
        """Mean squared errors for each of `targets` targets, in decibels."""
        if not self.rows:
            return {}
        count = self.rows * targets
        spread = self.squares - float(self.sums @ self.sums) / self.rows
        linear = {"baseline_linear_db": decibels(self.linear_errors / count)}
        return {
            "error_db": decibels(self.errors / count),
            **(linear if self.linear_errors else {}),
            "baseline_mean_db": decibels(spread / count),
            "baseline_persistence_db": decibels(self.changes / count),
        }

    @inlined
    def add(self, targets: Array, errors: Array, linear: Array, count: int) -> None:
        """Count each row whose errors are all known. `linear` may have no rows."""
        origins, previous, sums = self.origins, self.previous, self.sums
        rows, squares, total, changes = self.rows, self.squares, self.errors, self.changes
        clean = all_finite(errors)
        for t in range(count):
            if not clean and not all_finite(errors[t]):
                continue
            for i in range(len(sums)):
                target = 1.0 * targets[t, i]
                if rows == 0:
                    # Measuring from the first target keeps a large offset from costing digits.
                    origins[i] = previous[i] = target
                total += (1.0 * errors[t, i]) ** 2
                if len(linear):
                    self.linear_errors += (target - linear[t, i]) ** 2
                changes += (target - previous[i]) ** 2
                squares += (target - origins[i]) ** 2
                sums[i] += target - origins[i]
                previous[i] = target
            rows += 1
        self.rows, self.squares, self.errors, self.changes = rows, squares, total, changes
