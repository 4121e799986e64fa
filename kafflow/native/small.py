"""Linear systems of a few unknowns, and the choice of those few."""

from kafflow.native.compiler import compiled
from kafflow.native.folds import greatest, tag_of, tagged
from kafflow.native.memory import Array, aligned_zeros
from kafflow.native.structs import Struct
from kafflow.native.vectors import WIDE, greater, lanes, load, splice, store, zeros

_HUGE = 2.0**120


class SmallSystem(Struct):
    """Solves A z = b, for a positive semidefinite A whose lower half the caller puts in `matrix`.

    An unknown whose column the earlier ones explain, to within a share `rounding`, is left at 0.
    """

    matrix: Array
    reciprocals: Array
    rounding: float

    def __init__(self, capacity: int, rounding: float) -> None:
        self.matrix, self.reciprocals = aligned_zeros((capacity, capacity)), aligned_zeros(capacity)
        self.rounding = rounding

    @compiled
    def factor(self, size: int, ridge: float) -> None:
        """Replace A + ridge I with L D Lᵀ: L below the diagonal, and D Lᵀ above."""
        matrix, reciprocals = self.matrix, self.reciprocals
        for i in range(size):
            pivot = diagonal = matrix[i, i] + ridge
            for j in range(i):
                entry = matrix[i, j]
                for k in range(j):
                    entry -= matrix[j, k] * matrix[k, i]
                matrix[j, i], matrix[i, j] = entry, entry * reciprocals[j]
                pivot -= entry * matrix[i, j]
            reciprocals[i] = 1 / pivot if pivot > self.rounding * diagonal else 0.0

    @compiled
    def solve(self, values: Array, size: int) -> None:
        """Replace b with z."""
        matrix = self.matrix
        for i in range(size):
            value = values[i]
            for j in range(i):
                value -= matrix[i, j] * values[j]
            values[i] = value
        for i in range(size - 1, -1, -1):
            value = values[i] * self.reciprocals[i]
            for j in range(i + 1, size):
                value -= matrix[j, i] * values[j]
            values[i] = value


@compiled
def find_largest(values: Array, count: int, mask: int, chosen: Array, keys: Array) -> int:
    """Fill `chosen` with where the largest of a padded row are, best first. Returns how many.

    Each takes a pass with no branch, over the spare row `keys`. Values that differ only in the bits
    of `mask` count as equal.
    """
    found, floor = min(count, len(chosen)), zeros(values, WIDE) - _HUGE
    best = floor * 4
    for start in range(0, count, lanes(floor)):
        some = splice(greater(load(values, start, floor), floor), floor, count - start)
        some = tagged(some, start, mask)
        store(keys, start, some)
        best = greater(some, best)
    for place in range(found):
        if place:
            keys[chosen[place - 1]], best = -4 * _HUGE, floor * 4
            for start in range(0, count, lanes(floor)):
                best = greater(load(keys, start, floor), best)
        chosen[place] = min(tag_of(greatest(best), mask), count - 1)
    return found
