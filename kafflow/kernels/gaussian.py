"""The Gaussian kernel."""

import math

from kafflow.kernels.base import Profile, RadialKernel
from kafflow.native import inlined
from kafflow.native.exponentials import exp2
from kafflow.native.vectors import Vector


class _Profile(Profile):
    scale: float

    def __init__(self, scale: float) -> None:
        self.scale = scale

    @inlined
    def apply(self, values: Vector) -> Vector:
        return exp2(self.scale * values)


class Gaussian(RadialKernel):
    """exp(-‖u - v‖² / (2 width²)): the usual choice, for smooth functions."""

    def profile(self) -> Profile:
        """The compiled part."""
        return _Profile(self.gaussian_scale())

    def gaussian_scale(self) -> float:
        """The exponent's factor, in base 2."""
        return -math.log2(math.e) / (2 * self.given_width() ** 2)
