"""The data that a design tool is given."""

import numpy as np
from numpy.typing import ArrayLike

from kafflow.arguments import check_lengths, real_rows
from kafflow.errors import UsageError
from kafflow.kernels.parts.points import spread
from kafflow.native import Array


def whole_inputs(X: ArrayLike, most: int | None = None) -> Array:
    """The rows that have nothing missing; if they are too many, `most` of them, evenly spread."""
    rows = real_rows(X, "X")
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < 2:
        raise UsageError(f"at least 2 rows with nothing missing are needed, got {len(rows)}")
    return spread(rows, most or len(rows))


def pairs(X: ArrayLike, y: ArrayLike) -> Array:
    """Each row's inputs, and then its one target."""
    inputs, targets = real_rows(X, "X"), real_rows(y, "y", 1)
    check_lengths(inputs, targets)
    return np.hstack([inputs, targets])


def whole_pairs(X: ArrayLike, y: ArrayLike, most: int | None = None) -> tuple[Array, Array]:
    """Like `whole_inputs`, with the target of each row."""
    rows = whole_inputs(pairs(X, y), most)
    return rows[:, :-1], rows[:, -1]
