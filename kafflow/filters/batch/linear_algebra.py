"""Large dense problems as many short NumPy calls, as Ctrl-C cannot interrupt one LAPACK call."""

from collections.abc import Iterator

import numpy as np

from kafflow.native import Array

# Up to this size, one LAPACK call takes a few tenths of a second.
MAX_DIRECT_SIZE = 1280
_BLOCK_SIZE = 512
_MAX_PRODUCTS_PER_CALL = 1 << 31
_MAX_ITERATIONS = 100
_RESIDUAL_TOLERANCE = 1e-10


def split_range(start: int, stop: int, size: int = _BLOCK_SIZE) -> Iterator[slice]:
    """Yield consecutive slices of at most `size` that cover the range."""
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))


def multiply_matrices(left: Array, right: Array) -> Array:
    """Return `left @ right`, for matrices."""
    product = np.empty((len(left), right.shape[1]), np.result_type(left, right))
    row_count = max(_MAX_PRODUCTS_PER_CALL // max(right.size, 1), 1)
    for rows in split_range(0, len(left), row_count):
        product[rows] = left[rows] @ right
    return product


def solve_upper_triangular(matrix: Array, right: Array) -> Array:
    """Solve by back substitution. Blocks below the diagonal blocks are not read."""
    solution = np.array(right, np.result_type(matrix, right))
    for rows in reversed(list(split_range(0, len(matrix)))):
        solution[rows] -= matrix[rows, rows.stop :] @ solution[rows.stop :]
        solution[rows] = np.linalg.solve(matrix[rows, rows], solution[rows])
    return solution


def solve_positive_definite(matrix: Array, right: Array) -> Array:
    """Solve a symmetric system. A large `matrix` is overwritten by its Cholesky factor."""
    size = len(matrix)
    if size <= MAX_DIRECT_SIZE:
        return np.linalg.solve(matrix, right)
    solution = np.array(right, np.result_type(matrix, right))
    for columns in split_range(0, size):
        done = slice(0, columns.start)
        for rows in split_range(columns.start, size):
            block = matrix[rows, columns] - matrix[rows, done] @ matrix[columns, done].T
            if rows == columns:
                matrix[rows, columns] = np.linalg.cholesky(block)
            else:
                matrix[rows, columns] = np.linalg.solve(matrix[columns, columns], block.T).T
        solution[columns] -= matrix[columns, done] @ solution[done]
        solution[columns] = np.linalg.solve(matrix[columns, columns], solution[columns])
    return solve_upper_triangular(matrix.T, solution)


def find_leading_eigenpairs(matrix: Array, count: int) -> tuple[Array, Array]:
    """Like `np.linalg.eigh` for a Gram matrix, but it may omit all but the `count` largest."""
    if len(matrix) <= max(MAX_DIRECT_SIZE, 4 * count):
        return tuple(np.linalg.eigh(matrix))  # type: ignore[return-value]
    # Subspace iteration. The extra vectors speed up its convergence.
    image = np.random.default_rng(0).normal(size=(len(matrix), 2 * count + 16))
    for _ in range(_MAX_ITERATIONS):
        basis = np.linalg.qr(image).Q
        image = multiply_matrices(matrix, basis)
        values, rotation = np.linalg.eigh(basis.T @ image)
        vectors = basis @ rotation
        residuals = (image @ rotation - vectors * values)[:, -count:]
        if np.abs(residuals).max() <= _RESIDUAL_TOLERANCE * values[-1]:
            break
    return values, vectors
