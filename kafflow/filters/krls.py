"""Kernel recursive least squares."""

import math
from typing import Literal

from numpy.typing import DTypeLike
from pydantic import Field

from kafflow.filters.parts.dictionary import remove_entry
from kafflow.filters.parts.interpolant import Interpolant
from kafflow.filters.parts.kernel_filter import KernelFilter
from kafflow.filters.parts.model import Model
from kafflow.filters.tuning.stationary import build_stationary_model
from kafflow.native import AddedInVersion2, Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled, padded_argmin, padded_dot
from kafflow.settings import Live, Positive

_ROUNDING = 1e-10
_NOISE_RATE = 1 / 256
# A new centre has seen one sample, so it must be far more useful than the one that it replaces.
_MIN_UTILITY_RATIO = 256
# A centre that no recent input was near shows that the inputs have moved, which lowers the ratio.
_IDLE_REACH = 0.05
_MIN_IDLE_UTILITY_RATIO = 4
# With no linear part the model cannot extrapolate, so its width anticipates further growth.
_GROWTH_HEADROOM = 1.4


class KRLS(KernelFilter):
    """Kernel RLS: the least-squares fit to all samples so far, for systems that do not drift.

    An input becomes a centre if the others cannot approximate it. Once the dictionary is full, it
    replaces a centre that contributes much less to approximating all the inputs so far.
    Engel, Mannor and Meir, IEEE TSP 52(8), 2004.
    """

    needs_float64 = True

    threshold: Live[Positive] = Field(
        1e-4, description="The unexplained part that makes a new centre."
    )
    eviction: Literal["most_redundant", "least_reached", "none"] = Field(
        "most_redundant",
        description="most_redundant weighs all inputs so far, and least_reached the recent ones."
        " With none, a full dictionary stays, and only its weights learn.",
    )

    def model(self, inputs: int, targets: int, dtype: DTypeLike) -> Model:
        """Without a kernel width, the scales come from a sample of all the training data."""
        return build_stationary_model(
            self, inputs, targets, dtype, growth_headroom=_GROWTH_HEADROOM
        )

    def build(self, inputs: int, targets: int, dtype: DTypeLike) -> _Model:
        """A model that has learnt nothing."""
        return _Model(self, inputs, targets)


class _Model(Interpolant):
    """A centre's `density` is its mean squared coherence with all the inputs so far.

    `excess_residual` is a CUSUM of the residuals above their mean. It grows while the inputs stay
    in a region that has no centres, where the densities say nothing.
    """

    threshold: float
    reach: Remembered[Array]
    decay: float
    evicts: bool
    uses_density: bool
    density: AddedInVersion2[Remembered[Array]]
    mean_residual: AddedInVersion2[Remembered[float]]
    excess_residual: AddedInVersion2[Remembered[float]]
    noise_variances: AddedInVersion2[Remembered[Array]]
    uncertainty: float
    scores: Array

    def __init__(self, settings: KRLS, inputs: int, targets: int) -> None:
        super().__init__(settings.kernel, range(inputs), targets, settings.budget)
        self.threshold, self.evicts = settings.threshold, settings.eviction != "none"
        self.reach = aligned_zeros(len(self.dictionary.row))
        self.reach[:] = math.inf
        self.decay = 1 - 1 / (4 * settings.budget + 256)
        self.uses_density = settings.eviction == "most_redundant"
        self.density = aligned_zeros(len(self.reach))
        self.noise_variances = aligned_zeros(targets)
        self.scores = aligned_zeros(len(self.reach))
        self.scores[:] = math.inf

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        size, norm = self.dictionary.size, self.dictionary.norm
        if norm <= 0:
            return
        self.coefficients_current = False
        self.total_weight += self.sample_weight
        self._track_reach()
        if self.uses_density:
            self._track_density()
        if size == 0 or self.residual > max(self.threshold, _ROUNDING * norm):
            if size < self.budget:
                self._admit(targets)
                return
            victim = self._find_redundant_slot() if self.uses_density else self._find_idle_slot()
            if victim >= 0:
                self._admit(targets)
                self.remove(victim)
                remove_entry(self.density, victim, size)
                remove_entry(self.reach, victim, size)
                self.reach[size] = math.inf
                return
        self._project()
        innovation = 1 / self.sample_weight + self.uncertainty
        self.covariance.subtract_outer(self.gains, 1 / math.sqrt(innovation), size)
        for i in range(len(targets)):
            error = targets[i] - predictions[i]
            add_scaled(self.means[i], error / innovation, self.gains, size)
            variance = error**2 / (innovation * self.sample_weight)
            self.noise_variances[i] += _NOISE_RATE * (variance - self.noise_variances[i])

    @inlined
    def estimate_variances(self, variances: Array) -> None:
        """The least-squares prediction variance of each target.

        Without it, the large error at an input of high leverage would be clipped as an outlier,
        and the model would learn its own wrong prediction there.
        """
        self._project()
        for i in range(len(variances)):
            variances[i] = self.noise_variances[i] * (1 + self.sample_weight * self.uncertainty)

    @compiled
    def _project(self) -> None:
        """Set `gains` to covariance @ features, and `uncertainty`, once for each prediction."""
        if not self.projected:
            size = self.dictionary.size
            self.covariance.multiply(self.features, self.gains, size)
            self.uncertainty = max(padded_dot(self.features, self.gains, size), 0.0)
            self.projected = True

    @inlined
    def _find_idle_slot(self) -> int:
        """The slot that `least_reached` gives to the latest input, or -1."""
        dictionary = self.dictionary
        slot = padded_argmin(self.reach, dictionary.size, dictionary.mask)
        return slot if self.evicts and self.reach[slot] < self.residual / dictionary.norm else -1

    @compiled
    def _find_redundant_slot(self) -> int:
        """The slot that `most_redundant` gives to the latest input, or -1.

        A centre's utility is its density times the square of its ALD residual given the others.
        """
        dictionary = self.dictionary
        new_density = self._estimate_density() + self.excess_residual / self.total_weight
        utilities = self.scores
        density = self.density
        diagonal = self.inverse.diagonal
        for slot in range(dictionary.size):
            utilities[slot] = density[slot] / diagonal[slot] ** 2
        victim = padded_argmin(utilities, dictionary.size, dictionary.mask)
        is_idle = self.reach[victim] < _IDLE_REACH
        min_ratio = _MIN_IDLE_UTILITY_RATIO if is_idle else _MIN_UTILITY_RATIO
        if new_density * self.residual**2 <= min_ratio * utilities[victim]:
            return -1
        displaced = density[victim] * self.total_weight * self.residual / dictionary.norm
        self.excess_residual = max(self.excess_residual - displaced, 0.0)
        return victim

    @compiled
    def _estimate_density(self) -> float:
        """The density of a new centre at the latest input, from those of its neighbours."""
        dictionary = self.dictionary
        row = dictionary.row
        norms = dictionary.norms
        density = self.density
        scores = self.scores
        scale = 1 / dictionary.norm
        # Scores must be positive, and the least is the largest product.
        for slot in range(dictionary.size):
            scores[slot] = 2 - scale * row[slot] ** 2 / norms[slot] * density[slot]
        own_share = self.sample_weight / self.total_weight
        if dictionary.size == 0:
            return own_share
        return (
            own_share + 2 - float(scores[padded_argmin(scores, dictionary.size, dictionary.mask)])
        )

    @inlined
    def _track_density(self) -> None:
        dictionary = self.dictionary
        row = dictionary.row
        norms = dictionary.norms
        density = self.density
        rate = self.sample_weight / self.total_weight
        scale = 1 / dictionary.norm
        for slot in range(dictionary.size):
            density[slot] += rate * (scale * row[slot] ** 2 / norms[slot] - density[slot])
        deviation = scale * self.residual - self.mean_residual
        self.mean_residual += rate * deviation
        self.excess_residual = max(self.excess_residual + self.sample_weight * deviation, 0.0)

    @inlined
    def _track_reach(self) -> None:
        """Keep each centre's highest recent coherence with an input."""
        reach, dictionary, decay = self.reach, self.dictionary, self.decay
        row, norms, scale = dictionary.row, dictionary.norms, 1 / dictionary.norm
        for slot in range(dictionary.size):
            reach[slot] = max(decay * reach[slot], scale * row[slot] ** 2 / norms[slot])

    @compiled
    def _admit(self, targets: Array) -> None:
        slot = self.dictionary.size
        if self.uses_density:
            self.density[slot] = self._estimate_density()
        self.append()
        self.covariance.stored.put(slot, slot, 1 / self.sample_weight)
        self.reach[slot] = 1
        for i in range(len(targets)):
            self.means[i, slot] = targets[i]
