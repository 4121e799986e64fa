"""The experts of `Auto`, and their mixture."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from kafflow.filters.parts.model import Model
from kafflow.filters.tuning.experts import Drift, KernelExpert, LinearExpert, Shape
from kafflow.filters.tuning.mixture import Mixture, compute_range_margin
from kafflow.filters.tuning.recent import LARGEST_COUNT
from kafflow.filters.tuning.scales import Scales
from kafflow.native import Array, Remembered, StructList, aligned_zeros, compiled, inlined
from kafflow.native.gauges import Gauge
from kafflow.native.rows import padded_length

_RANGE_MARGIN = 0.1
_REVIEW_SAMPLES = 256
_FIRST_REVIEW = 512
# A weight of 0.1 means a loss a third above the least, and one of 0.9 a loss 1 % above.
_IDLE_WEIGHT, _AMPLE_WEIGHT = 0.1, 0.9


class Committee(Model):
    """The targets' mean, linear filters and hybrids, in that order, all learning side by side.

    At each review, a hybrid that has carried no weight takes a rest. So do all, if a linear
    filter has been as good as the best.
    """

    scales: Scales
    linear: StructList[LinearExpert]
    kernel: StructList[KernelExpert]
    mixture: Mixture
    delayed: bool
    samples: Remembered[int]
    mean: Remembered[Array]
    lowest: Remembered[Array]
    highest: Remembered[Array]
    trust: Remembered[Array]
    features: Array

    def __init__(
        self,
        scales: Scales,
        drifts: Sequence[Drift],
        shapes: Sequence[Shape],
        delay: int,
        is_stationary: bool,
    ) -> None:
        inputs = len(scales.order)
        targets, experts = len(scales.centers) - inputs, 1 + len(drifts) + len(shapes)
        self.scales, self.delayed = scales, delay > 0
        self.mixture = Mixture(experts, targets, delay)
        self.linear = StructList(LinearExpert(inputs, targets, drift) for drift in drifts)
        self.kernel = StructList(KernelExpert(inputs, targets, shape) for shape in shapes)
        self.mixture.is_stationary = is_stationary
        for expert in self.kernel:
            expert.tracker.is_stationary = is_stationary
        self.mean, self.lowest, self.highest = aligned_zeros((3, targets))
        self.trust = aligned_zeros(experts)
        self.features = aligned_zeros(padded_length(inputs + 2))
        self.features[0] = 1

    def limits(self) -> Mapping[str, int]:
        """The count must not be negative."""
        return {"samples": LARGEST_COUNT}

    def size_gauge(self) -> Gauge:
        """The number of centres in all hybrids."""
        return Gauge.total(*(kernel.tracker.size_gauge() for kernel in self.kernel))

    def centers(self) -> Array:
        """Each hybrid's centres in turn. They are 0 in the inputs that it does not see."""
        ranked = np.concatenate([kernel.centers() for kernel in self.kernel])
        return ranked.take(np.argsort(self.scales.order), axis=1)

    def weights(self) -> Array:
        """The weights of those centres, each within its own hybrid."""
        return np.concatenate([kernel.tracker.weights() for kernel in self.kernel])

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """Ask the experts."""
        self._consult(x, predictions, True)

    @inlined
    def evaluate(self, x: Array, predictions: Array) -> None:
        """The same, where nothing is learnt at once."""
        self._consult(x, predictions, False)

    @inlined
    def predict_linear(self, predictions: Array) -> None:
        """The mixture without its hybrids."""
        self.mixture.combine(1 + len(self.linear), predictions)

    @inlined
    def estimate_variances(self, variances: Array) -> None:
        """Those of the most trusted expert, if that is a hybrid."""
        variances[:] = math.nan
        for j in range(len(self.kernel)):
            if self.mixture.weights[1 + len(self.linear) + j] == 1 and not self.kernel[j].resting:
                self.kernel[j].tracker.estimate_variances(variances)

    @compiled
    def _consult(self, x: Array, predictions: Array, learning: bool) -> None:
        features, opinions, order = self.features, self.mixture.opinions, self.scales.order
        if self.samples == 0:
            self._begin()
        for k in range(len(x)):
            features[1 + k] = x[order[k]]
        for j in range(len(self.linear)):
            self.linear[j].predict(features, opinions[1 + j])
        for j in range(len(self.kernel)):
            self.kernel[j].predict(features, opinions[1 + len(self.linear) + j], learning)
        # Recent losses alone would take a constant stretch between spikes for a linear system.
        gain = min(self.mixture.measure_gain(1, 0), 1 / self.scales.noise)
        relative_margin = compute_range_margin(gain, _RANGE_MARGIN)
        for i in range(len(predictions)):
            opinions[0, i] = self.mean[i]
            margin = relative_margin * (self.highest[i] - self.lowest[i])
            self.mixture.confine(i, self.lowest[i] - margin, self.highest[i] + margin)
        self.mixture.combine(len(opinions), predictions)
        if not (learning and self.delayed):
            self.mixture.issue(predictions)

    @inlined
    def set_sample_weight(self, weight: float) -> None:
        """Count each of the next samples as `weight` samples."""
        self.mixture.sample_weight = weight
        for linear in self.linear:
            linear.sample_weight = weight
        for kernel in self.kernel:
            kernel.tracker.set_sample_weight(weight)

    @compiled
    def _begin(self) -> None:
        prior = 1 / (self.scales.noise * len(self.scales.order))
        for linear in self.linear:
            linear.begin(prior)
        for kernel in self.kernel:
            kernel.begin(self.scales, prior)

    @inlined
    def pass_over(self) -> None:
        """Keep the opinions in step with their targets."""
        self.mixture.pass_over()

    @compiled
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """Score the opinions given before this target was known, and teach every expert."""
        self.samples += 1
        for i in range(len(targets)):
            self.mean[i] += (targets[i] - self.mean[i]) / self.samples
            self.lowest[i] = min(self.lowest[i], targets[i])
            self.highest[i] = max(self.highest[i], targets[i])
        self.mixture.score(targets)
        for linear in self.linear:
            linear.learn(self.features, targets)
        for j in range(len(self.kernel)):
            self.kernel[j].learn(targets)
        for expert in range(len(self.trust)):
            self.trust[expert] += self.mixture.weights[expert] / _REVIEW_SAMPLES
        if self.samples % _REVIEW_SAMPLES == 0:
            self._review()

    @inlined
    def _review(self) -> None:
        first, trust, needed = 1 + len(self.linear), self.trust, True
        for expert in range(first):
            needed &= trust[expert] < _AMPLE_WEIGHT
        for j in range(len(self.kernel) if self.samples >= _FIRST_REVIEW else 0):
            self.kernel[j].review(needed and trust[first + j] > _IDLE_WEIGHT)
        trust[:] = 0
