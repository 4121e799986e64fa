"""The Kalman filter behind KRLS-T and Hybrid."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

from kafflow.filters.parts.interpolant import Interpolant
from kafflow.filters.parts.kernel_filter import KernelFilter
from kafflow.native import AddedInVersion2, Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled, copy_values, dot, multiply, padded_dot
from kafflow.native.symmetric import Symmetric
from kafflow.native.triangles import row_start
from kafflow.settings import Count, Live, Number, Positive, Share

_MOST_FADES_HELD = 16
_DENSITY_BUDGETS = 32
_LATER_BUDGETS = 128
# Without this share of the recent density, a new region would never get centres in a long stream.
_RECENT_DENSITY_WEIGHT = 0.25

Eviction = Literal["expected_error", "error_at_center", "expected_error_later"]


class TrackerFilter(KernelFilter):
    """The settings that KRLS-T and Hybrid share."""

    needs_float64 = True
    has_variance = True

    budget: Count = Field(128, description="The most centres that the filter keeps.")
    forgetting: Live[Share] = Field(
        1.0, description="The share of its knowledge kept at each sample."
    )
    noise: Live[Positive] = Field(0.01, description="The noise's variance over the kernel part's.")
    jitter: Number = Field(1e-6, ge=1e-10, description="A ridge on the kernel matrix.")
    relative_jitter: bool = Field(True, description="The jitter is a share of κ(x, x).")
    eviction: Eviction = Field(
        "expected_error", description="Which harm from losing a centre is kept least."
    )
    settle_after: Count | None = Field(
        None, description="Stop exchanging centres after this many samples, which is faster."
    )


class Tracker(Interpolant):
    """A Gaussian process on a budget, plus a linear model, that forgets towards its prior.

    Each input becomes a centre; then the centre whose removal changes f least is pruned. Variances
    are in units of the kernel part's, whose size is estimated from the errors.

    Forgetting would touch the whole covariance and the whole Gram matrix at every sample. So it
    is held back for a few: the true covariance is outer(fade, fade) * covariance + prior_share *
    gram, and gram @ features is already known, being the kernel values.

    If `is_stationary`, pruning weighs a centre by its density over all samples so far.
    """

    gram: Symmetric
    border: Array
    noise: float
    forgetting: float
    drift: float
    linear_drift: float
    threshold: float
    fixed_jitter: float
    settle_after: int
    fade: Remembered[Array]
    prior_share: Remembered[float]
    fades_held: Remembered[int]
    scaled: Array
    density: Remembered[Array]
    overall_density: AddedInVersion2[Remembered[Array]]
    is_stationary: bool
    mean_residual: AddedInVersion2[Remembered[float]]
    density_rate: float
    density_from: int
    samples: Remembered[int]
    squared_errors: Remembered[Array]
    error_weight: Remembered[float]
    uncertainty: float

    def __init__(
        self, settings: TrackerFilter, kernel_inputs: Sequence[int], targets: int, linear: int = 0
    ) -> None:
        super().__init__(settings.kernel, kernel_inputs, targets, settings.budget, linear)
        self.gram = Symmetric(linear + settings.budget + 1)
        self.noise, self.forgetting = settings.noise, settings.forgetting
        self.jitter = settings.jitter if settings.relative_jitter else 0.0
        self.fixed_jitter = settings.jitter - self.jitter
        self.settle_after = settings.settle_after or np.iinfo(np.int64).max
        self.fade, self.border, self.scaled = aligned_zeros((3, len(self.features)))
        self.fade[:] = 1
        self.density = aligned_zeros(len(self.dictionary.row))
        self.density[:] = 1
        self.overall_density = aligned_zeros(len(self.density))
        if settings.eviction == "expected_error_later":
            self.density_from = _LATER_BUDGETS * settings.budget
        if settings.eviction != "error_at_center":
            self.density_rate = 1 / (_DENSITY_BUDGETS * settings.budget)
        self.squared_errors = aligned_zeros(targets)

    @inlined
    def estimate_variances(self, variances: Array) -> None:
        """The predictive variance, noise included. It is NaN until a sample has set the scale."""
        self._project()
        factor = (self.noise + self.residual + self.uncertainty) / self.error_weight
        parts = len(self.squared_errors) // len(variances)
        for i in range(len(variances)):
            variances[i] = 0
            for part in range(parts):
                variances[i] += factor * self.squared_errors[parts * i + part]

    @compiled
    def _project(self) -> None:
        """Set `gains` to covariance @ features, and complete the `residual`."""
        if self.projected:
            return
        covariance, features, gains, fade = self.covariance, self.features, self.gains, self.fade
        size, row = self.state_size(), self.dictionary.row
        if self.fades_held >= _MOST_FADES_HELD or self.prior_share > 0.9:
            covariance.fade_and_multiply(
                features, gains, size, fade, self.gram.packed, self.prior_share
            )
            fade[:], self.prior_share, self.fades_held = 1, 0.0, 0
        elif self.fades_held:
            multiply(self.scaled, features, fade)
            covariance.multiply(self.scaled, gains, size)
            multiply(gains, gains, fade)
            add_scaled(gains[self.linear :], self.prior_share, row, self.dictionary.size)
        else:
            covariance.multiply(features, gains, size)
        self.uncertainty = max(padded_dot(features, gains, size), 0.0)
        self.residual += self.fixed_jitter
        self.projected = True

    @compiled
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """Forget a little, then condition on the sample."""
        self._project()
        dictionary, gains, size = self.dictionary, self.gains, self.state_size()
        self.total_weight += self.sample_weight
        if self.forgetting < 1:
            for i in range(len(targets)):
                self._fade_kernel_part(self.means[i])
        if self.density_rate and self.samples >= self.density_from:
            self._track_densities()
        is_new = dictionary.norm > 0 and self.residual > self.threshold * dictionary.norm
        can_exchange = self.samples < self.settle_after
        if self.is_stationary:
            can_exchange &= self._track_residual()
        if is_new and (dictionary.size < self.budget or can_exchange):
            self._append()
        # The residual is part of the state for a new centre, and observation noise otherwise.
        residual_weight = 1.0 if self.state_size() > size else self.sample_weight
        innovation = self.noise / self.sample_weight + self.residual / residual_weight
        innovation += self.uncertainty
        for i in range(len(targets)):
            error = targets[i] - padded_dot(self.means[i], self.features, size)
            add_scaled(self.means[i], error / innovation, gains, self.state_size())
            self.squared_errors[i] = (
                self.forgetting * self.squared_errors[i] + error**2 / innovation
            )
        self.error_weight = self.forgetting * self.error_weight + 1
        self.samples += 1
        self.coefficients_current = False
        if self.fades_held:
            self._unfade(gains, self.state_size())
        self.covariance.subtract_outer(gains, 1 / math.sqrt(innovation), self.state_size())
        if self.forgetting < 1 or self.drift > 0:
            self._forget()
        if dictionary.size > self.budget:
            self._prune()

    @inlined
    def _track_residual(self) -> bool:
        """Update `mean_residual`, and return whether the latest input may replace a centre.

        Earlier samples do not constrain a new centre's weight, so each exchange disturbs their fit.
        After the first 32 budgets of samples, only a poorly covered input is worth that.
        """
        rate = min(2 * self.sample_weight / self.total_weight, 1.0)
        self.mean_residual += rate * (self.residual - self.mean_residual)
        threshold = min(2 * self.mean_residual, (self.mean_residual + self.dictionary.norm) / 2)
        return self.residual > threshold or self.samples * self.density_rate < 1

    @inlined
    def _track_densities(self) -> None:
        self._track_density(self.density, self.density_rate)
        if not self.is_stationary:
            return
        if self.samples * self.density_rate < 1:
            copy_values(self.overall_density, 0, self.density, 0, self.dictionary.size + 1)
        else:
            self._track_density(self.overall_density, self.sample_weight / self.total_weight)

    @inlined
    def _track_density(self, density: Array, rate: float) -> None:
        """Update each centre's mean coherence with the inputs, and estimate a new centre's."""
        dictionary = self.dictionary
        guess = 0.0
        for slot in range(dictionary.size if dictionary.norm > 0 else 0):
            coherence = dictionary.squared_coherence(slot)
            guess = max(guess, coherence * density[slot])
            density[slot] += rate * (coherence - density[slot])
        density[dictionary.size] = guess + rate * (1 - guess)

    @inlined
    def _fade_kernel_part(self, values: Array) -> None:
        part, factor = values[self.linear :], math.sqrt(self.forgetting)
        for i in range(len(part)):
            part[i] *= factor

    @inlined
    def _unfade(self, values: Array, count: int) -> None:
        fade = self.fade
        for i in range(count):
            values[i] /= fade[i]

    @inlined
    def _forget(self) -> None:
        """The covariance's share of forgetting, ahead of the next sample."""
        self._fade_kernel_part(self.fade)
        self.prior_share = self.forgetting * self.prior_share + 1 - self.forgetting + self.drift
        self.fades_held += 1
        stored = self.covariance.stored
        for i in range(self.linear):
            stored.put(i, i, stored.get(i, i) + self.linear_drift)

    @compiled
    def _append(self) -> None:
        """Add the kernel part's value at the latest input to the state."""
        dictionary, linear, index = self.dictionary, self.linear, self.state_size()
        stored, gains, border = self.covariance.stored, self.gains, self.border
        x, weights, fade = self.features[:linear], self.features[linear:index], self.fade[index]
        # Its covariance with the state is `gains`, less what the linear features contributed.
        border[:linear] = 0
        copy_values(border, linear, gains, linear, index - linear)
        for i in range(linear, index if linear else 0):
            row = stored.packed[row_start(i) :]
            border[i] -= fade * dot(x, row)
            add_scaled(border, fade * self.features[i], row, linear)
        border[index] = self.residual + max(dot(weights, border[linear:]), 0.0)
        gains[index] = self.residual + dot(weights, gains[linear:])
        for i in range(len(self.means)):
            self.means[i, index] = dot(weights, self.means[i, linear:])
        self.append()
        dictionary.row[index - linear] += self.jitter * dictionary.norm + self.fixed_jitter
        self.gram.put_row(index, dictionary.row, linear)
        add_scaled(border[linear:], -self.prior_share, dictionary.row, dictionary.size)
        for i in range(index + 1):
            border[i] /= fade * self.fade[i]
        stored.put_row(index, border, 0)

    @compiled
    def _prune(self) -> None:
        self.solve_coefficients()
        coefficients, diagonal = self.coefficients, self.inverse.diagonal
        victim, least = 0, math.inf
        for slot in range(self.dictionary.size):
            loss = 0.0
            density = self.density[slot]
            if self.is_stationary:
                density = self.overall_density[slot] + _RECENT_DENSITY_WEIGHT * density
            for i in range(len(coefficients)):
                loss += (coefficients[i, slot] / diagonal[slot]) ** 2 * density
            if loss < least:
                victim, least = slot, loss
        self.gram.remove(self.linear + victim, self.state_size() - 1)
        self.density[victim] = self.density[self.dictionary.size - 1]
        self.overall_density[victim] = self.overall_density[self.dictionary.size - 1]
        self.remove(victim)
