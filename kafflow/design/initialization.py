"""Probabilistic initialisation: learns a filter's centres, weights and width before it starts."""

import math
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from kafflow.arguments import Labels, align_columns, get_column_labels
from kafflow.design.metropolis import metropolis
from kafflow.design.posterior import Parameters, Posterior
from kafflow.design.samples import whole_pairs
from kafflow.design.widths import median_width
from kafflow.errors import UsageError, from_extra
from kafflow.filters.batch.ridge import RidgeFit
from kafflow.filters.parts.kernel_filter import KernelFilter
from kafflow.kernels.gaussian import Gaussian
from kafflow.kernels.parts.points import spread
from kafflow.native import Array
from kafflow.settings import Count, Index, Positive, Settings

_FIRST_RIDGE, _LEAST_GAIN = 1e-3, 1e-3
# In the data's own scale. Their flat priors would let a perfect fit run off to infinity.
_LOG_WIDTHS = (math.log(1e-3), math.log(1e3))
_LOG_NOISES = (math.log(1e-6), math.log(1e3))


@dataclass(frozen=True, eq=False)
class SparseFit(RidgeFit):
    """A Gaussian expansion, and the standard deviation of the noise about it."""

    kernel: Gaussian
    noise: float

    def start[F: KernelFilter](self, model: F) -> F:
        """A new filter with this one's other settings, which goes on from the fit."""
        if not isinstance(model, KernelFilter):
            raise UsageError(f"{type(model).__name__} has no centres to start from")
        started = model.changed({("kernel",): self.kernel})
        centers: Any = self.centers
        if self.input_labels:
            centers = dict(zip(self.input_labels, self.centers.T, strict=True))
        started.warm_start(centers, self.weights)
        return started


class SparsePrior(Settings):
    """A prior that pushes the centres apart, so that few of them suffice.

    Castro, Silva and Tobar, IEEE DSP 2017.

    >>> import kafflow as kf
    >>> x = np.linspace(-3, 3, 200)
    >>> fit = SparsePrior(size=4).fit(x, np.sin(x))
    >>> fit.start(kf.KNLMS()).predict([np.pi / 2]).round(1)
    array([1.])
    """

    size: Count = Field(10, le=1024, description="The number of centres.")
    weight_scale: Positive = Field(
        3.0, description="The weights' deviation, over the targets' RMS."
    )
    gram_scale: Positive = Field(0.3, description="The lower, the further apart the centres.")
    iterations: Count = Field(2000, description="The most steps of the optimiser.")
    burn_in: Index = Field(2000, description="The steps of the chain before its first draw.")
    thinning: Count = Field(50, description="The steps of the chain between draws.")
    seed: Index = Field(0, description="The chain's seed.")

    def fit(self, X: ArrayLike, y: ArrayLike, start: SparseFit | None = None) -> SparseFit:
        """The most probable model near inputs evenly spaced in time, or near `start` if better.

        A start that was fitted to other data may lie in a poor minimum, and never leave it.
        """
        problem = _Problem(self, X, y, start.input_labels if start else None)
        minima = [problem.minimum(each) for each in ([None] if start is None else [start, None])]
        return problem.outer(min(minima, key=lambda vector: problem.bounded_energy(vector)[0]))

    def sample(self, X: ArrayLike, y: ArrayLike, draws: int = 100) -> list[SparseFit]:
        """Models drawn from the posterior, by a chain that starts at the most probable."""
        if not isinstance(draws, int | np.integer) or draws < 1:
            raise UsageError(f"draws must be an integer of at least 1, got {draws!r}")
        problem, random = _Problem(self, X, y), np.random.default_rng(self.seed)
        chain = metropolis(problem.bounded_energy, problem.minimum(None), self.burn_in, random)
        kept = islice(chain, 0, draws * self.thinning, self.thinning)
        return [problem.outer(state) for state in kept]


class _Problem:
    """The posterior in the data's own scale, so that results do not depend on units."""

    def __init__(
        self, prior: SparsePrior, X: ArrayLike, y: ArrayLike, labels: Labels | None = None
    ) -> None:
        self._labels = labels or get_column_labels(X)
        inputs, targets = whole_pairs(align_columns(X, labels, "X"), y)
        if len(targets) <= prior.size:
            raise UsageError(f"{prior.size} centres need more rows than that, got {len(targets)}")
        self._prior, self._origin, self._length = prior, inputs.mean(axis=0), median_width(inputs)
        self._height = math.sqrt(np.mean(targets**2)) or 1.0
        self._posterior = Posterior(
            (inputs - self._origin) / self._length,
            targets / self._height,
            prior.weight_scale,
            prior.gram_scale,
        )

    def minimum(self, start: SparseFit | None) -> Array:
        """L-BFGS can stall far from a minimum, so it starts afresh for as long as that gains."""
        vector = (self._guess() if start is None else self._inner(start)).packed()
        steps, before, energy = self._prior.iterations, math.inf, self._posterior.energy(vector)[0]
        while steps > 0 and before - energy > _LEAST_GAIN:
            result = from_extra("scipy.optimize", "design").minimize(
                self._posterior.energy,
                vector,
                jac=True,
                method="L-BFGS-B",
                bounds=[*[(None, None)] * (len(vector) - 2), _LOG_WIDTHS, _LOG_NOISES],
                options={"maxiter": steps, "maxcor": 30, "ftol": 1e-12},
            )
            vector, steps, before, energy = result.x, steps - result.nit, energy, result.fun
        return vector

    def bounded_energy(self, vector: Array) -> tuple[float, Array]:
        """The energy, which is infinite beyond the optimiser's bounds."""
        energy, gradient = self._posterior.energy(vector)
        lowest, highest = np.transpose([_LOG_WIDTHS, _LOG_NOISES])
        inside = ((lowest <= vector[-2:]) & (vector[-2:] <= highest)).all()
        return energy if inside else math.inf, gradient

    def _guess(self) -> Parameters:
        inputs, targets = self._posterior.inputs, self._posterior.targets
        centers = spread(inputs, self._prior.size)
        values = Gaussian(width=1.0).gram(inputs, centers)
        normal = values.T @ values + _FIRST_RIDGE * np.eye(len(centers))
        weights = np.linalg.solve(normal, targets @ values)
        noise = max(float(np.std(targets - values @ weights)), math.exp(_LOG_NOISES[0]))
        return Parameters(weights, centers, 0.0, math.log(noise))

    def _inner(self, fit: SparseFit) -> Parameters:
        if fit.centers.shape != (expected := (self._prior.size, len(self._origin))):
            raise UsageError(f"start's centres must have shape {expected}, not {fit.centers.shape}")
        return Parameters(
            fit.weights / self._height,
            (fit.centers - self._origin) / self._length,
            math.log(fit.kernel.given_width() / self._length),
            math.log(fit.noise / self._height),
        )

    def outer(self, vector: Array) -> SparseFit:
        """Packed parameters as a model in the data's units."""
        weights, centers, log_width, log_noise = Parameters.unpacked(vector, len(self._origin))
        return SparseFit(
            Gaussian(width=self._length * math.exp(log_width)),
            self._origin + self._length * centers,
            self._height * weights,
            self._height * math.exp(log_noise),
            input_labels=self._labels,
        )
