"""The multiquadric kernel."""

import numpy as np
from pydantic import Field

from kafflow.kernels.base import DirectKernel, Profile, Width
from kafflow.kernels.parts.measuring import Operands, SquaredGap
from kafflow.native import inlined
from kafflow.native.calls import Entry
from kafflow.native.vectors import Vector, square_root


class _Profile(Profile):
    @inlined
    def apply(self, values: Vector) -> Vector:
        return square_root(values + 1)


class Multiquadric(DirectKernel):
    """√(1 + ‖u - v‖² / width²): Hardy's basis for interpolation. It is not positive definite."""

    width: Width = Field(description="Where it turns from a parabola into a cone.")

    @property
    def positive_definite(self) -> bool:
        """Its Gram matrices have only one positive eigenvalue."""
        return False

    def profile(self) -> Profile:
        """The compiled part, of the squared distance in widths."""
        return _Profile()

    def comparison(self, operands: Operands) -> Entry:
        """Measure distances in widths."""
        return self.measuring(operands, SquaredGap(np.full(len(operands.point), self.width)))
