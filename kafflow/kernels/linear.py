"""The linear kernel."""

from kafflow.kernels.base import Kernel, Profile
from kafflow.kernels.polynomial import Polynomial


class Linear(Kernel):
    """uᵀv, which turns a kernel filter into its linear ancestor."""

    radial = False

    def profile(self) -> Profile:
        """The compiled part."""
        return Polynomial(degree=1, offset=0).profile()
