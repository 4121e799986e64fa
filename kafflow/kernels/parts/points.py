"""Tables of points, for batch work."""

import numpy as np

from kafflow.native import Array


def spread(rows: Array, most: int) -> Array:
    """At most so many rows, evenly spaced from the first to the last."""
    places = np.linspace(0, len(rows) - 1, min(len(rows), most))
    return np.take(rows, places.round().astype(int), axis=0)


def squared_distances(points: Array, others: Array) -> Array:
    """‖point - other‖², as (points, others). Inner products would cancel digits."""
    squares = np.zeros((len(points), len(others)))
    for column, other in zip(points.T, others.T, strict=True):
        squares += np.square(column[:, np.newaxis] - other)
    return squares


def median_distance(points: Array, most: int = 400) -> float:
    """Between two different ones of `most` evenly spread points; 0 if all of those are equal."""
    few = spread(points, most)
    squares = squared_distances(few, few)
    return float(np.median(np.sqrt(squares[squares > 0]))) if squares.any() else 0.0
