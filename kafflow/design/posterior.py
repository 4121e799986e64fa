"""The posterior of a Gaussian kernel expansion whose prior keeps the centres apart."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kafflow.kernels.parts.points import squared_distances
from kafflow.native import Array


class Parameters(NamedTuple):
    """y = Σ weight · κ(centre, x) + noise; or, in the same shape, a gradient."""

    weights: Array
    centers: Array
    log_width: float
    log_noise: float

    def packed(self) -> Array:
        """All in one vector."""
        return np.concatenate([self.weights, self.centers.ravel(), self[2:]])

    @classmethod
    def unpacked(cls, vector: Array, inputs: int) -> Parameters:
        """The reverse of `packed`."""
        size = (len(vector) - 2) // (inputs + 1)
        return cls(vector[:size], vector[size:-2].reshape(size, inputs), vector[-2], vector[-1])


@dataclass(frozen=True, eq=False)
class Posterior:
    """U = Σ e² / 2s² + N ln s + ‖a‖² / (2 weight_scale²) + ‖K‖² / (2 gram_scale²).

    That is minus the log of the posterior, where e are the N errors, s is the noise's deviation, a
    the weights, and K the Gram matrix of the centres.
    """

    inputs: Array
    targets: Array
    weight_scale: float
    gram_scale: float

    def energy(self, vector: Array) -> tuple[float, Array]:
        """U and its gradient, at packed parameters."""
        weights, centers, log_width, log_noise = Parameters.unpacked(vector, self.inputs.shape[1])
        curvature, precision = math.exp(-2 * log_width), math.exp(-2 * log_noise)
        distances = curvature * squared_distances(self.inputs, centers)
        spacings = curvature * squared_distances(centers, centers)
        values = np.exp(-distances / 2)
        errors = self.targets - values @ weights
        misfit = precision * errors @ errors
        # How hard each sample pulls at each centre, and each centre pushes at each other.
        pulls = precision * errors[:, np.newaxis] * values * weights
        pushes = np.exp(-spacings) / self.gram_scale**2
        penalty = weights @ weights / self.weight_scale**2 + pushes.sum()
        forces = pulls.T @ self.inputs - pulls.sum(axis=0)[:, np.newaxis] * centers
        forces += 2 * (pushes.sum(axis=1)[:, np.newaxis] * centers - pushes @ centers)
        gradient = Parameters(
            weights / self.weight_scale**2 - precision * errors @ values,
            -curvature * forces,
            (pushes * spacings).sum() - (pulls * distances).sum(),
            len(errors) - misfit,
        )
        return float((misfit + penalty) / 2 + len(errors) * log_noise), gradient.packed()
