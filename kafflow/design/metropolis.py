"""Random-walk Metropolis sampling."""

import math
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from kafflow.native import Array

Energy = Callable[[Array], tuple[float, Array]]
"""Minus the log of a density, and its gradient."""

_BEST_ACCEPTANCE = 0.234
_NUDGE = 1e-6


def metropolis(
    energy: Energy, start: Array, burn_in: int, random: np.random.Generator
) -> Iterator[Array]:
    """The states of an endless chain from a minimum, after a burn-in that sets the stride.

    Steps are shaped by the curvature at the start, as the density's axes may differ by many orders
    of magnitude. The parameters should be of the order of 1: no axis counts as longer than that.
    """
    nudges = _NUDGE * np.eye(len(start))
    hessian = np.array([energy(start + each)[1] - energy(start - each)[1] for each in nudges])
    curvatures, axes = np.linalg.eigh((hessian + hessian.T) / (4 * _NUDGE))
    shape = axes / np.sqrt(np.maximum(abs(curvatures), 1))
    state, level, stride = start, energy(start)[0], 1 / math.sqrt(len(start))
    for step in count():
        proposal = state + stride * shape @ random.standard_normal(len(start))
        proposed = energy(proposal)[0]
        accepted = proposed - level < random.exponential()
        if accepted:
            state, level = proposal, proposed
        if step < burn_in:
            stride *= math.exp((accepted - _BEST_ACCEPTANCE) / math.sqrt(1 + step / 10))
        else:
            yield state
