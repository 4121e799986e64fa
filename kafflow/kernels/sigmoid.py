"""The sigmoid kernel."""

from pydantic import Field

from kafflow.kernels.base import Kernel, Profile
from kafflow.native import inlined
from kafflow.native.activations import logistic
from kafflow.native.vectors import Vector, fma
from kafflow.settings import NonNegative, Positive


class _Profile(Profile):
    slope: float
    offset: float

    def __init__(self, slope: float, offset: float) -> None:
        self.slope, self.offset = slope, offset

    @inlined
    def apply(self, values: Vector) -> Vector:
        return 2 * logistic(2 * fma(self.slope, values, self.offset)) - 1


class Sigmoid(Kernel):
    """tanh(slope · uᵀv + offset): a perceptron's hidden unit. It is not positive definite."""

    radial = False

    slope: Positive = Field(1.0, description="The factor of the inner product.")
    offset: NonNegative = Field(0.0, description="Not negative, as filters divide by κ(x, x).")

    @property
    def positive_definite(self) -> bool:
        """Its Gram matrices have negative eigenvalues, whatever the settings."""
        return False

    def profile(self) -> Profile:
        """The compiled part."""
        return _Profile(self.slope, self.offset)
