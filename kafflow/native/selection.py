"""Order statistics, without allocating."""

from kafflow.native.compiler import compiled
from kafflow.native.memory import Array


@compiled
def select(values: Array, count: int, rank: int) -> float:
    """What sorting the first `count` values would put at `rank`. It reorders them (Hoare)."""
    first, last = 0, count - 1
    while first < last:
        pivot, i, j = values[rank], first, last
        while i <= j:
            while values[i] < pivot:
                i += 1
            while values[j] > pivot:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        if j < rank:
            first = i
        if i > rank:
            last = j
    return float(values[rank])
