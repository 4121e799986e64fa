"""What the Python interface adds for a filter that has a kernel."""

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, field_validator

from kafflow.arguments import get_column_labels, numbers, read_table, table
from kafflow.errors import UsageError
from kafflow.filters.parts.model import Start, as_real
from kafflow.filters.parts.runner import Runner
from kafflow.filters.parts.scaling import ScalingFilter
from kafflow.kernels.base import Kernel, definite, kernel_field
from kafflow.settings import Count


class KernelFilter(ScalingFilter):
    """A filter with a dictionary of centres."""

    needs_positive_definite: ClassVar[bool] = True
    needs_radial_kernel: ClassVar[bool] = False
    needs_gaussian_kernel: ClassVar[bool] = False

    kernel: Kernel = kernel_field("The similarity between inputs.")
    budget: Count = Field(256, description="The most centres that the filter keeps.")

    @field_validator("kernel")
    @classmethod
    def _check_kernel(cls, kernel: Kernel) -> Kernel:
        if cls.needs_gaussian_kernel and not (kernel.at_unit_width() or kernel).gaussian_scale():
            raise ValueError(f"must be gaussian, not {kernel.type_name()}")
        if cls.needs_radial_kernel and not kernel.radial:
            raise ValueError(f"must depend on distance alone, which {kernel.type_name()} does not")
        return definite(kernel) if cls.needs_positive_definite else kernel

    def with_unit_scale(self) -> Self | None:
        """With no width, the model works on standardised samples, at a width of 1."""
        kernel = self.kernel.at_unit_width()
        return None if kernel is None else self.model_copy(update={"kernel": kernel})

    def warm_start(self, centers: ArrayLike, weights: ArrayLike) -> None:
        """Forget everything, and go on from f(x) = Σ weight · κ(centre, x).

        `centers` is (size, inputs), and `weights` is (size,) or (size, targets).
        """
        if self.kernel.at_unit_width():
            raise UsageError("warm_start needs a kernel with the width that the weights are for")
        points = table(read_table(centers, "centers"), "centers")
        given = numbers(weights, "weights")
        columns = table(given, "weights")
        if not 0 < len(points) == len(columns) <= self.budget:
            raise UsageError(
                f"there are {len(points)} centers and {len(columns)} weights; they must be equally"
                f" many, from 1 to the budget of {self.budget}"
            )
        if not (np.isfinite(points).all() and np.isfinite(columns).all()):
            raise UsageError("centers and weights must be finite")
        fresh = self.fresh()
        session = fresh._session_for(points, columns, flat=given.ndim == 1)
        wide = np.result_type(session.dtype, float)
        tables = (as_real(np.array(each, wide, order="C")) for each in (points, columns))
        session.runner.models[0].start_from(Start(self.kernel, *tables))
        self._replace_session(session, get_column_labels(centers))

    def complaint(self, runner: Runner) -> str | None:
        """Whether the kernel's width is far from the data's scale."""
        return runner.survey.width_complaint(self.kernel, self.budget, runner.models[0])
