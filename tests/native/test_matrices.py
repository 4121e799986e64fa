import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kafflow.native import aligned_zeros
from kafflow.native.factor import InverseFactor
from kafflow.native.rows import padded_length
from kafflow.native.symmetric import Covariance


def padded(values, capacity):
    row = aligned_zeros(padded_length(capacity + 1))
    row[: len(values)] = values
    return row


@pytest.mark.parametrize("size", [1, 3, 4, 7, 8, 9, 16, 17, 37])
def test_the_fused_update_is_the_sherman_morrison_formula(size, rng):
    covariance, information = Covariance(size), np.eye(size)
    covariance.stored.fill_diagonal(1, size)
    product = padded([], size)
    for x in rng.normal(size=(30, size)):
        covariance.multiply(padded(x, size), product, size)
        assert product[:size] == pytest.approx(np.linalg.solve(information, x), abs=1e-12)
        covariance.subtract_outer(product, 1 / np.sqrt(1 + x @ product[:size]), size)
        information += np.outer(x, x)


@given(st.lists(st.none() | st.integers(0, 100), min_size=20, max_size=60), st.integers(0, 20))
def test_the_inverse_follows_any_order_of_arrivals_and_removals(removals, first):
    rng, capacity = np.random.default_rng(0), 81
    inverse, points, solution = InverseFactor(capacity), [], padded([], capacity)

    def gram(a, b):
        return np.exp(-np.square(np.array(a)[:, None] - np.array(b)).sum(axis=2))

    for removal in [None] * (first + 1) + removals:
        if removal is None or len(points) == 1:
            point = rng.normal(size=3)
            column = gram(points, [point])[:, 0] if points else []
            inverse.append(solution, 1 - inverse.solve(padded(column, capacity), solution))
            points.append(point)
        else:
            slot = removal % len(points)
            inverse.remove(slot)
            points[slot] = points[-1]
            points.pop()
    expected, b = np.linalg.inv(gram(points, points)), rng.normal(size=len(points))
    inverse.solve(padded(b, capacity), solution)
    assert solution[: len(b)] == pytest.approx(expected @ b, rel=1e-7, abs=1e-7)
    assert inverse.diagonal[: len(b)] == pytest.approx(np.diag(expected), rel=1e-7)
