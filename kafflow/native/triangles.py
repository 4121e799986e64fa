"""The packed storage of lower triangles.

Rows follow one another, each padded to the end of the 8 x 8 block that holds its diagonal. So every
row starts on a cache line, and a matrix grows without moving. Entries out of use are zero.
"""

from kafflow.native.compiler import inlined
from kafflow.native.memory import Array, aligned_zeros, round_up
from kafflow.native.vectors import NARROW, prefetch

BLOCK = 8
BLOCK_BITS = 64 * BLOCK


def packed_zeros(capacity: int) -> Array:
    """Storage for a triangle of up to `capacity` rows, and a block's worth to read past its end."""
    rows = round_up(capacity, BLOCK)
    return aligned_zeros(rows * (rows + BLOCK) // 2 + BLOCK)


@inlined
def row_length(row: int) -> int:
    """How many entries a row stores."""
    return (row | (BLOCK - 1)) + 1


@inlined
def row_start(row: int) -> int:
    """Where a row begins."""
    return ((row | (BLOCK - 1)) + 1) * (((row & -BLOCK) >> 1) + (row & (BLOCK - 1)))


@inlined
def fetch_next_four(packed: Array, start: int, length: int, column: int) -> None:
    """While four rows are walked by `NARROW` vectors, fetch the next four at the same pace.

    Rows are too short for the processor to notice the pattern in time by itself.
    """
    for line in range(0, NARROW // 16, BLOCK):
        prefetch(packed, start + 4 * (length + column) + line)
