"""A radial kernel with a width for each input."""

import numpy as np
from pydantic import Field, field_validator

from kafflow.errors import UsageError
from kafflow.kernels.base import DirectKernel, Kernel, Width, kernel_field
from kafflow.kernels.parts.measuring import Operands, SquaredGap
from kafflow.native.calls import Entry


class Anisotropic(DirectKernel):
    """A radial kernel with a width for each input. A very large one leaves that input out."""

    widths: tuple[Width, ...] = Field(min_length=1, description="In each input's units.")
    kernel: Kernel = kernel_field("The shape. A width of its own multiplies all the others.")

    @field_validator("kernel")
    @classmethod
    def _check_kernel(cls, kernel: Kernel) -> Kernel:
        if not kernel.radial:
            raise ValueError(f"must fall with distance alone, which {kernel.type_name()} does not")
        return kernel

    def comparison(self, operands: Operands) -> Entry:
        """Measure each input in its own width."""
        if len(self.widths) != len(operands.point):
            raise UsageError(
                f"the kernel has {len(self.widths)} widths, but sees {len(operands.point)} inputs"
            )
        shape = self.kernel.at_unit_width() or self.kernel
        return shape.measuring(operands, SquaredGap(np.array(self.widths)))
