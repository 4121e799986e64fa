"""What a filter's class says of its algorithm."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import Field, field_validator

from kafflow.errors import UsageError
from kafflow.filters.parts.model import Model
from kafflow.filters.parts.runner import Runner
from kafflow.native.memory import real_type
from kafflow.settings import Settings


class Algorithm(Settings):
    """The side of `Filter` that each filter overrides: what it can do, and how its model is built.

    It holds nothing that was learnt.
    """

    needs_float64: ClassVar[bool] = False
    has_variance: ClassVar[bool] = False
    has_linear_part: ClassVar[bool] = False
    recurrent: ClassVar[bool] = False
    takes_complex: ClassVar[bool] = True
    # Sharing costs a few nanoseconds a sample, and `run_ahead`; it saves seconds of compiling.
    shares_loop: ClassVar[bool] = False

    dtype: Literal["float32", "float64", "complex64", "complex128"] | None = Field(
        None, description="By default float64, or complex128 for complex data."
    )

    @field_validator("dtype", mode="before")
    @classmethod
    def _name_numpy_types(cls, dtype: Any) -> Any:
        return np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else dtype

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> Model:
        """A model that has learnt nothing. A complex input or target is counted as two."""
        raise NotImplementedError

    def model(self, inputs: int, targets: int, dtype: DTypeLike) -> Model:
        """What `build` gives, inside whatever finds the settings that were left open."""
        if (sized := self.with_unit_scale()) is None:
            return self.assemble(inputs, targets, dtype)
        from kafflow.filters.parts.comparison import WIDTH_IN_MEDIAN_DISTANCES
        from kafflow.filters.tuning.scales import Scales
        from kafflow.filters.tuning.self_scaling import SelfScaling

        def build(scales: Scales) -> Model:
            scales.labels = self.takes_labels()
            return sized.assemble(inputs, targets, dtype)

        return SelfScaling(
            build,
            inputs,
            targets,
            real_type(dtype),
            width_share=WIDTH_IN_MEDIAN_DISTANCES,
        )

    def with_unit_scale(self) -> Self | None:
        """This filter for standardised samples, if it was left to find their scale."""
        return None

    def assemble(self, inputs: int, targets: int, dtype: DTypeLike) -> Model:
        """What `build` gives, in the form that the loop over samples takes."""
        model = self.build(inputs, targets, dtype)
        if not self.shares_loop:
            return model
        from kafflow.filters.parts.indirect import Indirect

        return Indirect(model, inputs, targets, dtype)

    def takes_labels(self) -> bool:
        """Whether the targets are classes, and the sign of a prediction is the decision."""
        return False

    def complaint(self, runner: Runner) -> str | None:
        """What is wrong with these settings for the data that the runner has seen, if anything."""
        return None

    def require_variance(self) -> None:
        """Refuse, unless this filter estimates the variance of its predictions."""
        if not self.has_variance:
            raise UsageError(f"{type(self).__name__} gives no variance; KRLST and Hybrid do")
