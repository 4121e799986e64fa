"""The Laplacian kernel."""

import math

from kafflow.kernels.base import Profile, RadialKernel
from kafflow.native import inlined
from kafflow.native.exponentials import exp2
from kafflow.native.vectors import Vector, square_root


class _Profile(Profile):
    scale: float

    def __init__(self, width: float) -> None:
        self.scale = -math.log2(math.e) / width

    @inlined
    def apply(self, values: Vector) -> Vector:
        return exp2(self.scale * square_root(values))


class Laplacian(RadialKernel):
    """exp(-‖u - v‖ / width), for functions with corners."""

    def profile(self) -> Profile:
        """The compiled part."""
        return _Profile(self.given_width())
