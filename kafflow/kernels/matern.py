"""The Matérn kernel."""

import math

from pydantic import Field, field_validator

from kafflow.kernels.base import Profile, RadialKernel
from kafflow.native import inlined
from kafflow.native.exponentials import exp2
from kafflow.native.vectors import Vector, fma, lesser, square_root
from kafflow.settings import Number

# For each smoothness, the factors of r and r² in the polynomial before exp(-r).
_POLYNOMIALS = {0.5: (0.0, 0.0), 1.5: (1.0, 0.0), 2.5: (1.0, 1 / 3)}
# The exponential is 0 from here on, and an infinite polynomial would make that NaN.
_FAR = 1000.0


class _Profile(Profile):
    scale: float
    linear: float
    quadratic: float

    def __init__(self, width: float, smoothness: float) -> None:
        self.scale = math.sqrt(2 * smoothness) / width
        self.linear, self.quadratic = _POLYNOMIALS[smoothness]

    @inlined
    def apply(self, values: Vector) -> Vector:
        r = lesser(self.scale * square_root(values), _FAR)
        return fma(fma(self.quadratic, r, self.linear), r, 1) * exp2(r * (-1 / math.log(2)))


class Matern(RadialKernel):
    """Between the Laplacian and the Gaussian, for functions with only one or two derivatives.

    With r = √(2 smoothness) ‖u - v‖ / width, it is exp(-r) times 1, 1 + r, or 1 + r + r² / 3.
    """

    smoothness: Number = Field(2.5, description="ν, which is 0.5, 1.5 or 2.5.")

    @field_validator("smoothness")
    @classmethod
    def _check_smoothness(cls, smoothness: float) -> float:
        if smoothness not in _POLYNOMIALS:
            raise ValueError(f"must be 0.5, 1.5 or 2.5, got {smoothness}")
        return smoothness

    def profile(self) -> Profile:
        """The compiled part."""
        return _Profile(self.given_width(), self.smoothness)
