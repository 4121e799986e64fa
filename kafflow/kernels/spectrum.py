"""The spectrum kernel, for sequences of symbols."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from kafflow.errors import UsageError
from kafflow.kernels.base import DirectKernel
from kafflow.kernels.parts.measuring import Comparison, Operands
from kafflow.native import Array, compiled
from kafflow.native.calls import Entry
from kafflow.native.vectors import WIDE, above, lanes, load, magnitude, store, zeros
from kafflow.settings import Count, Number


class Spectrum(DirectKernel):
    """The number of pairs of equal substrings of one length, wherever they lie in u and in v.

    Each input is a symbol, coded as any number.
    Leslie, Eskin and Noble, Pacific Symposium on Biocomputing, 2002.

    >>> kernel = Spectrum(length=2, padding=0)
    >>> kernel.gram(kernel.encode(["banana", "nab"]))
    array([[9., 2.],
           [2., 2.]])
    """

    length: Count = Field(3, description="The length of the substrings.")
    padding: Number | None = Field(None, description="A code that matches nothing, not itself.")

    def encode(self, texts: Sequence[str], inputs: int | None = None) -> Array:
        """A row of code points for each text, padded to `inputs` or else to the longest text."""
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise UsageError("texts must be a list of strings")
        longest = max(map(len, texts), default=0)
        inputs = longest if inputs is None else inputs
        if longest > inputs:
            raise UsageError(f"a text has {longest} symbols, but there are only {inputs} inputs")
        if self.padding is None and any(len(text) < inputs for text in texts):
            raise UsageError("texts of different lengths need a kernel with padding, such as 0")
        rows = [[*map(ord, text), *[self.padding] * (inputs - len(text))] for text in texts]
        return np.array(rows, np.float64).reshape(len(texts), inputs)

    def comparison(self, operands: Operands) -> Entry:
        """Count runs of matches."""
        if self.length > len(operands.point):
            raise UsageError(
                f"the kernel's length is {self.length}, but it sees {len(operands.point)} symbols"
            )
        counting = _Counting(operands)
        counting.length = self.length
        # The padding is rounded as the symbols are.
        rounded = operands.point.dtype.type
        counting.padding = math.nan if self.padding is None else float(rounded(self.padding))
        return Entry(counting.fill)


class _Counting(Comparison):
    """Slides the point along the centres. A run of matches ends a pair once it is long enough."""

    length: int
    padding: float

    @compiled
    def fill(self, count: int) -> None:
        tiles, point, zero = self.tiles, self.point, zeros(self.row, WIDE)
        symbols = len(point)
        for start in range(0, count, lanes(zero)):
            pairs = zero
            for shift in range(self.length - symbols, symbols - self.length + 1):
                run = zero
                for k in range(max(0, -shift), min(symbols, symbols - shift)):
                    centers = load(tiles, start * symbols + (k + shift) * lanes(zero), zero)
                    matches = 1 - above(magnitude(point[k] - centers), 0)
                    run = zero if point[k] == self.padding else (run + 1) * matches
                    pairs += above(run, self.length - 1)
            store(self.row, start, pairs)
