"""Notices a kernel width or a step size that does not suit the data."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike

from kafflow.filters.parts.model import Model
from kafflow.kernels.base import Kernel
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined

_KEPT = 64
# The least sum of a point's kernel values with the other centres that allows interpolation.
_MIN_OVERLAP = 2.0
_MIN_COVERAGE = 0.8
_NEGLIGIBLE_KERNEL_VALUE = 1e-4


def _do_centers_overlap(kernel: Kernel, centers: Array | None) -> bool:
    """Whether the newest centres, or most centres, have neighbours, as on inputs that drift."""
    if centers is None or len(centers) == 0:
        return False
    subsets = centers[-_KEPT // 4 :], centers[:: math.ceil(len(centers) / _KEPT)]
    overlaps = (kernel.gram(subset, centers).sum(axis=1) - 1 for subset in subsets)
    return any(np.median(overlap) >= _MIN_OVERLAP for overlap in overlaps)


def _is_budget_too_sparse(
    kernel: Kernel, budget: int, centers: Array | None, points: Array, pair_values: Array
) -> bool:
    """Whether `budget` centres leave gaps between the inputs, of which `points` are a sample.

    `pair_values` are the kernel values between the points. With few inputs, chance neighbours
    keep their mean well above 0 at a width that is far too small.
    """
    if np.quantile(pair_values, 0.75) > _NEGLIGIBLE_KERNEL_VALUE:
        return False
    if centers is None:
        return bool(pair_values.mean() * budget < _MIN_OVERLAP)
    # A narrow kernel suits inputs in clusters, if each has a centre.
    is_full = len(centers) >= 0.9 * budget
    return bool(is_full and kernel.gram(points, centers).max(axis=1).mean() < _MIN_COVERAGE)


class Survey(Struct):
    """A few inputs, evenly spread over all so far, from which to judge a kernel's width."""

    rows: Remembered[Array]
    count: Remembered[int]
    spacing: Remembered[int]
    wait: Remembered[int]

    def __init__(self, inputs: int, dtype: DTypeLike) -> None:
        self.rows = aligned_zeros((_KEPT, inputs), dtype)
        self.spacing = 1

    def limits(self) -> Mapping[str, int]:
        """There is always a free row."""
        return {"count": _KEPT - 1, "wait": 1 << 60, "spacing": 1 << 60}

    def width_complaint(self, kernel: Kernel, budget: int, model: Model) -> str | None:
        """Return why the kernel's width cannot work for `model` on these inputs, or None."""
        distinct = {row.tobytes(): row for row in self.rows[: self.count, model.kernel_columns()]}
        points = np.array(list(distinct.values()), np.float64)
        if not kernel.radial or kernel.at_unit_width() or len(points) < _KEPT // 4:
            return None
        values = kernel.gram(points)[np.triu_indices(len(points), 1)]
        centers = model.centers()
        if values.min() > 0.999:
            fault = "too large for these inputs: every kernel value is near 1"
        elif _do_centers_overlap(kernel, centers):
            return None
        elif values.mean() * max(budget, _KEPT) < 0.05:
            fault = "too small for these inputs: every kernel value is near 0"
        elif _is_budget_too_sparse(kernel, budget, centers, points, values):
            fault = f"too small for these inputs: a budget of {budget} cannot cover them"
        else:
            return None
        typical = math.sqrt(2 * points.var(axis=0).sum())
        return f"the kernel's width is {fault}; inputs are typically {typical:.3g} apart"

    def step_complaint(self, step_size: float, kernel: Kernel) -> str | None:
        """Why a gradient step of this size is unstable on these inputs, if it is."""
        if self.count < _KEPT // 4:
            return None
        kernel = kernel.at_unit_width() or kernel
        limit = 2 / max(float(kernel.gram(self.rows[: self.count]).diagonal().mean()), 1e-300)
        if step_size < limit:
            return None
        return f"step_size is too large for these inputs; keep it well below {limit:.3g}"

    @inlined
    def offer(self, x: Array) -> None:
        """Keep x if its turn has come."""
        self.wait -= 1
        if self.wait < 0:
            self._keep(x)

    @compiled
    def _keep(self, x: Array) -> None:
        rows = self.rows
        for k in range(len(x)):
            rows[self.count, k] = x[k]
        self.count += 1
        if self.count == _KEPT:
            for i in range(_KEPT // 2):
                for k in range(len(x)):
                    rows[i, k] = rows[2 * i + 1, k]
            self.count, self.spacing = _KEPT // 2, 2 * self.spacing
        self.wait = max(self.spacing - 1, 0)
