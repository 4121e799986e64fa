"""How large a gradient filter's step may be."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kafflow.design.samples import whole_inputs
from kafflow.errors import UsageError
from kafflow.kernels.base import Kernel
from kafflow.native import Array

_MOST_ROWS = 1000


class StepBounds(NamedTuple):
    """Limits on the step size, and the eigenvalues of the features' correlation, largest first.

    Above `mean` the mean weights diverge. Below `safe` no sample's update can amplify an error in
    the weights, in whatever order the samples come. A mode settles in 1 / (step · eigenvalue)
    samples.
    """

    mean: float
    safe: float
    eigenvalues: Array


def step_bounds(X: ArrayLike, kernel: Kernel) -> StepBounds:
    """The bounds for KLMS and its kin on these inputs. With the linear kernel they are LMS's.

    >>> import kafflow as kf
    >>> step_bounds([[2.0, 0.0], [0.0, 1.0]], kf.Linear())[:2]
    (1.0, 0.5)
    """
    if not kernel.positive_definite:
        raise UsageError("no step is sure to be stable with a kernel that is not positive definite")
    points = whole_inputs(X)
    gram = kernel.gram(whole_inputs(points, _MOST_ROWS))
    if not gram.any():
        raise UsageError("the kernel is 0 at every row of X")
    # The correlation in feature space has the eigenvalues of the Gram matrix over its size.
    eigenvalues = np.maximum(np.linalg.eigvalsh(gram)[::-1], 0) / len(gram)
    pieces = [] if kernel.radial else np.array_split(points, 1 + len(points) // 64)
    largest = max((kernel.gram(piece).diagonal().max() for piece in pieces), default=1.0)
    return StepBounds(2 / float(eigenvalues[0]), 2 / float(largest), eigenvalues)
