"""Kernel least mean squares."""

from typing import Literal, Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, model_validator

from kafflow.filters.parts.holomorphic import HolomorphicKLMS
from kafflow.filters.parts.merging import MergingFilter
from kafflow.filters.parts.model import Model
from kafflow.filters.qklms import QKLMSModel


class KLMS(MergingFilter):
    """Kernel LMS: every input becomes a centre, weighted by its error.

    On complex data the real kernel is applied to both parts. The other form, the complex Gaussian
    kernel, learns only holomorphic functions, and needs a width well above the inputs' size.
    Liu, Pokharel and Príncipe, IEEE TSP 56(2), 2008.
    Bouboulis and Theodoridis, IEEE TSP 59(3), 2011.
    """

    needs_positive_definite = False

    complex_form: Literal["complexified", "complex_gaussian"] = Field(
        "complexified", description="The kernel that complex data get."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        is_holomorphic = self.complex_form == "complex_gaussian"
        if is_holomorphic and (self.kernel.at_unit_width() or not self.kernel.gaussian_scale()):
            raise ValueError("complex_form complex_gaussian needs a Gaussian kernel with a width")
        if is_holomorphic and self.admission:
            raise ValueError("complex_form complex_gaussian takes no admission rule")
        return self

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> Model:
        """QKLMS with a radius that no input is within, unless the kernel itself is complex."""
        if self.complex_form == "complex_gaussian" and np.dtype(dtype).kind == "c":
            return HolomorphicKLMS(self, inputs, targets, dtype)
        model = QKLMSModel(self, inputs, targets, dtype)
        model.squared_radius = -1.0
        return model
