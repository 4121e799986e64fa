"""The predictors among which `Auto` shares its trust. All work on standardised samples."""

import math
from typing import NamedTuple

import numpy as np

from kafflow.filters.hybrid import Hybrid
from kafflow.filters.parts.tracker import Tracker
from kafflow.filters.tuning.scales import Scales
from kafflow.kernels.gaussian import Gaussian
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.rows import add_scaled, padded_dot, padded_length
from kafflow.native.symmetric import Covariance

_POWER_RATE = 0.02
_LONGEST_REST = 8


class Drift(NamedTuple):
    """How a linear expert's weights may move: by a random walk, or by forgetting old samples."""

    walk: float = 0.0
    forgetting: float = 1.0


class LinearExpert(Struct):
    """A Kalman filter of linear weights. Variances are in units of the noise's."""

    covariance: Covariance
    means: Remembered[Array]
    walk: float
    forgetting: float
    prior: Remembered[float]
    sample_weight: float
    size: int
    gains: Array
    fade: Array

    def __init__(self, inputs: int, targets: int, drift: Drift) -> None:
        self.size, (self.walk, self.forgetting) = inputs + 1, drift
        self.sample_weight = 1.0
        self.covariance = Covariance(self.size)
        self.means = aligned_zeros((targets, padded_length(self.size + 1)))
        self.gains, self.fade = aligned_zeros((2, self.means.shape[1]))

    @inlined
    def begin(self, prior: float) -> None:
        """Give each weight its prior variance."""
        self.prior = prior
        for k in range(self.size):
            self.covariance.stored.put(k, k, prior)

    @inlined
    def predict(self, features: Array, predictions: Array) -> None:
        """The features are padded, and begin with 1."""
        for i in range(len(predictions)):
            predictions[i] = padded_dot(self.means[i], features, self.size)

    @compiled
    def leverage(self, features: Array) -> float:
        """The variance that the weights' uncertainty gives a prediction."""
        self.covariance.multiply(features, self.gains, self.size)
        return max(padded_dot(features, self.gains, self.size), 0.0)

    @inlined
    def _forget(self, features: Array) -> None:
        """A weight that is as uncertain as at first forgets no more, so silence does no harm."""
        covariance, growth = self.covariance, 1 / math.sqrt(self.forgetting)
        for k in range(self.size):
            self.fade[k] = growth if covariance.diagonal(k) < self.prior else 1.0
        covariance.fade_and_multiply(features, self.gains, self.size, self.fade, None, 0.0)

    @compiled
    def learn(self, features: Array, targets: Array) -> None:
        """Condition on a sample, and then take a step of the walk."""
        gains, size = self.gains, self.size
        if self.forgetting < 1:
            self._forget(features)
        innovation = 1 / self.sample_weight + self.leverage(features)
        self.covariance.subtract_outer(gains, 1 / math.sqrt(innovation), size)
        for i in range(len(targets)):
            error = targets[i] - padded_dot(self.means[i], features, size)
            add_scaled(self.means[i], error / innovation, gains, size)
        stored = self.covariance.stored
        for k in range(size):
            stored.put(k, k, stored.get(k, k) + self.walk)


class Shape(NamedTuple):
    """A hybrid expert: its kernel sees the best `inputs`, and is `width` median distances wide.

    `strength` is the kernel part's prior variance over the noise's. Once the budget is spent, only
    a sample whose squared error is `notable` times the usual may take a centre's place.
    """

    inputs: int | None
    width: float
    strength: float
    budget: int
    forgetting: float = 1.0
    notable: float = 1.0


class KernelExpert(Struct):
    """A `Hybrid` of width 1, on inputs stretched to suit it. It abstains while it is `resting`."""

    tracker: Tracker
    width: float
    stretch: Remembered[float]
    x: Array
    predicted: Array
    power: Remembered[float]
    resting: Remembered[int]
    last_rest: Remembered[int]
    notable: float

    def __init__(self, inputs: int, targets: int, shape: Shape) -> None:
        settings = Hybrid(
            kernel=Gaussian(width=1.0),
            kernel_inputs=tuple(range(inputs))[: shape.inputs],
            budget=shape.budget,
            noise=1 / shape.strength,
            forgetting=shape.forgetting,
        )
        self.tracker = settings.build(inputs, targets, float)
        self.width, self.x = shape.width, aligned_zeros(inputs)
        self.predicted, self.notable = aligned_zeros(targets), shape.notable

    def centers(self) -> Array:
        """The centres, as standardised inputs in their order of rank."""
        seen = self.tracker.centers() / (self.stretch or 1)
        return np.pad(seen, ((0, 0), (0, len(self.x) - seen.shape[1])))

    @inlined
    def begin(self, scales: Scales, prior: float) -> None:
        """Take the width from the scales. `prior` is as for a linear expert."""
        tracker = self.tracker
        self.stretch = 1 / (self.width * scales.distances[len(tracker.kernel_inputs) - 1])
        for k in range(tracker.linear):
            stretch = self.stretch if k else 1.0
            tracker.covariance.stored.put(k, k, tracker.noise * prior / stretch**2)

    @inlined
    def predict(self, features: Array, predictions: Array, learning: bool) -> None:
        """The features are 1, and then the inputs in their order of rank."""
        if self.resting:
            predictions[:] = math.nan
            return
        for k in range(len(self.x)):
            self.x[k] = self.stretch * features[1 + k]
        if learning:
            self.tracker.predict(self.x, self.predicted)
        else:
            self.tracker.evaluate(self.x, self.predicted)
        for i in range(len(predictions)):
            predictions[i] = self.predicted[i]

    @inlined
    def learn(self, targets: Array) -> None:
        """Learn the sample just predicted."""
        if self.resting:
            return
        square, tracker = 0.0, self.tracker
        for i in range(len(targets)):
            square += (targets[i] - self.predicted[i]) ** 2
        # Exchanging a centre doubles the cost, and seldom pays where the error is small.
        tracker.settle_after = tracker.samples + (square >= self.notable * self.power)
        self.power += (square - self.power) * _POWER_RATE
        tracker.learn(self.x, targets, self.predicted)

    @inlined
    def review(self, useful: bool) -> None:
        """Rest, for twice as many reviews as last time, unless it has been useful."""
        if self.resting:
            self.resting -= 1
        elif useful:
            self.last_rest = 0
        else:
            self.resting = self.last_rest = min(max(2 * self.last_rest, 1), _LONGEST_REST)
