"""The inverse multiquadric kernel."""

from kafflow.kernels.base import Profile, RadialKernel
from kafflow.native import inlined
from kafflow.native.vectors import Vector, fma, square_root


class _Profile(Profile):
    scale: float

    def __init__(self, width: float) -> None:
        self.scale = width**-2

    @inlined
    def apply(self, values: Vector) -> Vector:
        return 1 / square_root(fma(self.scale, values, 1))


class InverseMultiquadric(RadialKernel):
    """1 / √(1 + ‖u - v‖² / width²): its long tails make the width matter less."""

    def profile(self) -> Profile:
        """The compiled part."""
        return _Profile(self.given_width())
