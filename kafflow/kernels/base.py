"""What a kernel is."""

from typing import Annotated, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from kafflow.arguments import align_columns, get_column_labels, real_table
from kafflow.errors import UsageError
from kafflow.kernels.parts.measuring import Measure, Measuring, Multiple, Operands, SquaredGap
from kafflow.kernels.parts.points import squared_distances
from kafflow.native import Array, Struct, aligned_zeros, compiled
from kafflow.native.calls import Entry
from kafflow.native.rows import padded_length
from kafflow.native.vectors import WIDE, Vector, lanes, load, store, zeros
from kafflow.settings import Positive, Settings

# The bounds keep 1 / width² within float32.
Width = Annotated[Positive, Field(ge=1e-18, le=1e18)]
_ROUNDING = 1e-10
# A larger Gram matrix is filled row by row, so that Ctrl-C is handled promptly.
_MAX_OWN_GRAM_ROWS = 4096


class Profile(Struct):
    """The compiled part of a kernel: a function of one number for each pair of points."""

    def apply(self, values: Vector) -> Vector:
        """Kernel values, from squared distances if the kernel is radial, else inner products."""
        raise NotImplementedError


class _Mapping(Struct):
    profile: Profile
    values: Array
    row: Array

    def __init__(self, profile: Profile, values: Array, row: Array) -> None:
        self.profile, self.values, self.row = profile, values, row

    @compiled
    def fill(self, count: int) -> None:
        profile, values, row, like = self.profile, self.values, self.row, zeros(self.row, WIDE)
        for i in range(0, count, lanes(like)):
            store(row, i, profile.apply(load(values, i, like)))


class Kernel(Settings):
    """A similarity κ(u, v) between two inputs.

    A radial kernel depends on ‖u - v‖² alone; it is 1 at distance 0, and 0 at infinity. A direct
    one compares the points itself. Any other depends on uᵀv alone. `+` and `*` combine kernels.
    """

    package: ClassVar[str] = "kafflow.kernels"
    radial: ClassVar[bool]
    direct: ClassVar[bool] = False

    @property
    def positive_definite(self) -> bool:
        """Whether no Gram matrix has a negative eigenvalue, so that κ is an inner product."""
        return True

    def profile(self) -> Profile:
        """The compiled part."""
        raise NotImplementedError

    def at_unit_width(self) -> Self | None:
        """This kernel with a width of 1, if its width is left to the filter."""
        return None

    def gaussian_scale(self) -> float:
        """The s for which this kernel is 2 ** (s ‖u - v‖²), or 0. Such a one has a faster path."""
        return 0.0

    def entry(self, values: Array, row: Array) -> Entry:
        """A call that maps the first `count` of a padded row of values into `row`.

        Filters reach their kernel through this, so each compiles once for all kernels.
        """
        return Entry(_Mapping(self.profile(), values, row).fill)

    def comparison(self, operands: Operands) -> Entry:
        """A call that fills the row with the point's kernel values at the first `count` centres."""
        units = np.ones(len(operands.point))
        return self.measuring(operands, SquaredGap(units) if self.radial else Multiple())

    def measuring(self, operands: Operands, measure: Measure) -> Entry:
        """A `comparison` that applies the profile to the sums of a measure."""
        return Entry(Measuring(operands, measure, self.entry(operands.row, operands.row)).fill)

    def gram(self, points: ArrayLike, others: ArrayLike | None = None) -> Array:
        """The kernel values between the rows of `points` and those of `others`, or their own."""
        rows = real_table(points, "points")
        if others is not None:
            others = align_columns(others, get_column_labels(points), "others")
        columns = rows if others is None else real_table(others, "others")
        if rows.shape[1] != columns.shape[1]:
            raise UsageError(f"points have {rows.shape[1]} inputs, but others {columns.shape[1]}")
        if not (len(rows) and len(columns)):
            return np.zeros((len(rows), len(columns)))
        if others is None and not self.direct and len(rows) <= _MAX_OWN_GRAM_ROWS:
            return self._own_gram(rows)
        operands, values = Operands.of(columns), aligned_zeros((len(rows), len(columns)))
        comparison = self.comparison(operands)
        for point, row in zip(rows, values, strict=True):
            operands.point[:] = point
            comparison.run(len(columns))
            row[:] = operands.row[: len(columns)]
        return values

    def _own_gram(self, points: Array) -> Array:
        """This way needs no code that a filter with this kernel has not compiled already."""
        values, row = aligned_zeros((2, padded_length(len(points) ** 2)))
        pairs = squared_distances(points, points) if self.radial else points @ points.T
        values[: pairs.size] = pairs.ravel()
        self.entry(values, row).run(pairs.size)
        return np.reshape(row[: pairs.size], pairs.shape)

    def is_mercer(self, points: ArrayLike) -> bool:
        """Whether these points' Gram matrix is symmetric and has no negative eigenvalue.

        False proves that the kernel is not positive definite. True holds for these points only.
        """
        points = real_table(points, "points")
        if not (len(points) and np.isfinite(points).all()):
            raise UsageError("there must be some points, and all must be finite")
        gram = self.gram(points, points)
        if not np.isfinite(gram).all():
            return False
        slack = _ROUNDING * np.linalg.norm(gram)
        return bool(abs(gram - gram.T).max() <= slack and np.linalg.eigvalsh(gram)[0] >= -slack)

    def __add__(self, other: Kernel) -> Kernel:
        from kafflow.kernels.sum import Sum

        return Sum(kernels=(self, other))

    def __mul__(self, other: Kernel | float) -> Kernel:
        from kafflow.kernels.product import Product
        from kafflow.kernels.sum import Sum

        if isinstance(other, Kernel):
            return Product(kernels=(self, other))
        return Sum(kernels=(self,), weights=(other,))

    __rmul__ = __mul__


class DirectKernel(Kernel):
    """A kernel with a `comparison` of its own."""

    radial = False
    direct = True


class RadialKernel(Kernel):
    """A kernel of the distance between two inputs, in widths."""

    radial = True

    width: Width | None = Field(
        None, description="A centre's reach, in the inputs' units; else the filter finds it."
    )

    def at_unit_width(self) -> Self | None:
        """This kernel with a width of 1, if it was given none."""
        return None if self.width else self.model_copy(update={"width": 1.0})

    def given_width(self) -> float:
        """The width, where no filter is there to find it."""
        if self.width is None:
            raise UsageError(f"{type(self).__name__}: width is required outside a filter")
        return self.width


def definite(kernel: Kernel) -> Kernel:
    """The kernel, for a setting that must be positive definite."""
    if not kernel.positive_definite:
        name = kernel.type_name()
        hint = "; if yours is, set its assume_definite" if name == "custom" else ""
        raise ValueError(f"must be positive definite, which this {name} kernel is not{hint}")
    return kernel


def kernel_field(description: str) -> Kernel:
    """The setting `kernel`, which is a Gaussian with no width by default."""
    return cast(Kernel, Field("gaussian", validate_default=True, description=description))
