"""The `cauchy` kernel."""

from kafflow.kernels.base import Profile, RadialKernel
from kafflow.native import inlined
from kafflow.native.vectors import Vector


class Cauchy(RadialKernel):
    """1 / (1 + ‖u - v‖² / width²)."""

    def profile(self) -> Profile:
        """The compiled part."""
        profile = _Profile()
        profile.scale = self.given_width() ** -2
        return profile


class _Profile(Profile):
    scale: float

    @inlined
    def apply(self, values: Vector) -> Vector:
        return 1 / (1 + self.scale * values)
