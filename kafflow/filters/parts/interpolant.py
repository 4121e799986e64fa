"""A function given by its values at the centres: the state of the KRLS family."""

from collections.abc import Sequence

import numpy as np

from kafflow.errors import UsageError
from kafflow.filters.parts.dictionary import Dictionary, remove_entry
from kafflow.filters.parts.model import Model, Rows, Start
from kafflow.kernels.base import Kernel
from kafflow.native import AddedInVersion2, Array, Remembered, aligned_zeros, compiled, inlined
from kafflow.native.factor import InverseFactor
from kafflow.native.gauges import Gauge
from kafflow.native.rows import all_finite, copy_values, dot, padded_dot, padded_length, section
from kafflow.native.symmetric import Covariance

_CALM_SAMPLES = 8


class Interpolant(Model):
    """f(x) = featuresᵀ means, with a joint covariance of the means.

    The first `linear` features are 1 and the inputs, whose means are linear weights. The others are
    K⁻¹k, and their means are the values of f's kernel part at the centres. Those stay of the size
    of the targets, where kernel weights grow with K's condition number. All targets share the
    covariance.
    """

    dictionary: Dictionary
    inverse: InverseFactor
    covariance: Covariance
    means: Remembered[Array]
    kernel_inputs: Array
    selected: Array
    projected: bool
    linear: int
    budget: int
    jitter: float
    features: Array
    gains: Array
    residual: float
    coefficients: Array
    coefficients_current: bool
    next_compared: bool
    next_solved: bool
    next_row: Array
    next_weights: Array
    next_norm: float
    next_explained: float
    calm: int
    sample_weight: float
    total_weight: AddedInVersion2[Remembered[float]]

    def __init__(
        self,
        kernel: Kernel,
        kernel_inputs: Sequence[int],
        targets: int,
        budget: int,
        linear: int = 0,
    ) -> None:
        self.covariance = Covariance(linear + budget + 1)
        self.inverse = InverseFactor(budget + 1)
        self.dictionary = Dictionary(kernel, len(kernel_inputs), budget, np.float64)
        self.kernel_inputs = np.array(kernel_inputs, np.uint64)
        self.selected = aligned_zeros(len(kernel_inputs))
        self.linear, self.budget = linear, budget
        self.sample_weight = 1.0
        length = padded_length(linear + budget + 2)
        self.means = aligned_zeros((targets, length))
        self.features, self.gains = aligned_zeros((2, length))
        self.next_row, self.next_weights = aligned_zeros((2, len(self.dictionary.row)))
        self.coefficients = aligned_zeros((targets, len(self.dictionary.row)))

    def consistent(self) -> bool:
        """The inverse has a row for each centre."""
        slots = self.inverse.slots[: self.inverse.size]
        return np.array_equal(np.sort(slots), np.arange(self.dictionary.size))

    def kernel_columns(self) -> Array:
        """The inputs that the kernel sees."""
        return self.kernel_inputs

    def size_gauge(self) -> Gauge:
        """The number of centres."""
        return Gauge.of(self.dictionary, "size")

    def centers(self) -> Array:
        """The dictionary, oldest first."""
        return self.dictionary.centers()

    def weights(self) -> Array:
        """The centres' weights."""
        self.solve_coefficients()
        return np.ascontiguousarray(self.coefficients.T[self.dictionary.oldest_first()])

    def linear_weights(self) -> Array:
        """The means of the linear features."""
        return self.means[:, : self.linear].T

    def start_from(self, start: Start) -> None:
        """Learn the function's values at the centres, and then take them as they are."""
        if list(self.kernel_inputs) != list(range(start.centers.shape[1])):
            raise UsageError("a kernel that sees only some inputs cannot start from centres")
        predictions = np.zeros(len(self.means))
        for center, values in zip(start.centers, start.at(start.centers), strict=True):
            self.predict(center, predictions)
            self.learn(center, values, predictions)
        self.means[:] = 0
        self.means[:, self.linear + self.dictionary.oldest_first()] = start.at(self.centers()).T
        self.coefficients_current = False

    @inlined
    def set_sample_weight(self, weight: float) -> None:
        """Count each of the next samples as `weight` samples."""
        self.sample_weight = weight

    @inlined
    def state_size(self) -> int:
        """The number of features."""
        return self.linear + self.dictionary.size

    @inlined
    def select(self, x: Array) -> None:
        """Set `selected` to the inputs that the kernel sees."""
        selected, kernel_inputs = self.selected, self.kernel_inputs
        for i in range(len(selected)):
            selected[i] = x[kernel_inputs[i]]

    @inlined
    def _take(self, x: Array) -> None:
        self.select(x)
        if self.linear:
            self.features[0] = 1
            copy_values(self.features, 1, x, 0, len(x))

    @inlined
    def run_ahead(self, rows: Rows, start: int, stop: int) -> int:
        """While the centres stay as they are, have this sample and the next solved in one pass."""
        inputs, _, _, channel, learning = rows
        self.calm += 1
        if learning and start < stop and self.calm > _CALM_SAMPLES and not self.next_solved:
            width = self.linear - 1 if self.linear else self.dictionary.tiles.shape[1]
            following = section(inputs, start + 1, channel * width, width)
            if all_finite(section(inputs, start, channel * width, width)) and all_finite(following):
                self._compare_next(following)
        return 0

    @compiled
    def _compare_next(self, x: Array) -> None:
        dictionary = self.dictionary
        self.select(x)
        dictionary.compare(self.selected)
        copy_values(self.next_row, 0, dictionary.row, 0, len(self.next_row))
        self.next_compared, self.next_norm = True, dictionary.norm

    @compiled
    def predict(self, x: Array, predictions: Array) -> None:
        """Set the features, and `residual`: how much of κ(x, x) the centres cannot explain."""
        self._take(x)
        self.projected = False
        dictionary, weights = self.dictionary, self.features[self.linear :]
        if self.next_solved:
            self.next_solved, explained, dictionary.norm = (
                False,
                self.next_explained,
                self.next_norm,
            )
            copy_values(dictionary.row, 0, self.next_row, 0, len(self.next_row))
            copy_values(weights, 0, self.next_weights, 0, dictionary.size)
        elif self.next_compared:
            dictionary.compare(self.selected)
            self.next_compared, self.next_solved = False, True
            explained, self.next_explained = self.inverse.solve_two(
                dictionary.row, weights, self.next_row, self.next_weights
            )
        else:
            dictionary.compare(self.selected)
            explained = self.inverse.solve(dictionary.row, weights)
        jitter = self.jitter * dictionary.norm
        self.residual = max(dictionary.norm - explained, 0.0) + jitter
        for i in range(len(predictions)):
            predictions[i] = padded_dot(self.means[i], self.features, self.state_size())

    @inlined
    def evaluate(self, x: Array, predictions: Array) -> None:
        """The same prediction through kernel weights: far cheaper while they stay unchanged."""
        self._take(x)
        self.solve_coefficients()
        dictionary = self.dictionary
        dictionary.compare(self.selected)
        for i in range(len(predictions)):
            kernel_part = padded_dot(self.coefficients[i], dictionary.row, dictionary.size)
            predictions[i] = kernel_part + dot(self.features[: self.linear], self.means[i])

    @compiled
    def solve_coefficients(self) -> None:
        """Bring the kernel weights, K⁻¹ means, up to date."""
        if not self.coefficients_current:
            for i in range(len(self.means)):
                self.inverse.solve(self.means[i, self.linear :], self.coefficients[i])
            self.coefficients_current = True

    @inlined
    def append(self) -> None:
        """Make the latest input a centre. The caller sets its mean and covariance."""
        self.inverse.append(self.features[self.linear :], self.residual)
        self.dictionary.put(self.dictionary.size, self.selected)
        self.next_solved, self.calm = False, 0

    @compiled
    def remove(self, slot: int) -> None:
        """Drop a centre, keeping f's values at the others."""
        index, last = self.linear + slot, self.state_size() - 1
        for i in range(len(self.means)):
            remove_entry(self.means[i], index, last)
        self.features[last] = self.gains[last] = 0
        self.covariance.remove(index, last)
        self.inverse.remove(slot)
        self.dictionary.remove(slot)
        self.coefficients_current = False
