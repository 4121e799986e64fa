"""The periodic kernel."""

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.kernels.base import DirectKernel, Width
from kafflow.kernels.gaussian import Gaussian
from kafflow.kernels.parts.measuring import Measure, Operands
from kafflow.native import Array, inlined
from kafflow.native.activations import cosine, cosine_constants
from kafflow.native.calls import Entry
from kafflow.native.vectors import Vector, fma


class _SquaredChord(Measure):
    """The squared distance between two values, once wound round a circle of radius 1."""

    frequency: float
    constants: Array

    def __init__(self, period: float, dtype: DTypeLike) -> None:
        self.frequency, self.constants = 1 / period, cosine_constants(dtype)

    @inlined
    def term(self, index: int, value: float, centers: Vector) -> Vector:
        sine = cosine(fma(value - centers, self.frequency / 2, -0.25), self.constants)
        return 4 * sine * sine


class Periodic(DirectKernel):
    """exp(-2 Σ sin²(π (uᵢ - vᵢ) / period) / width²), for angles and times of day."""

    period: Width = Field(description="In the inputs' units.")
    width: Width = Field(1.0, description="A centre's reach, in radians of the cycle.")

    def comparison(self, operands: Operands) -> Entry:
        """A Gaussian of the chords."""
        chords = _SquaredChord(self.period, operands.row.dtype)
        return Gaussian(width=self.width).measuring(operands, chords)
