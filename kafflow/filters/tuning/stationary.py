"""Calibration of a model that must fit all its training data, in any order."""

from collections.abc import Callable, Mapping

from numpy.typing import DTypeLike

from kafflow.filters.parts.algorithm import Algorithm
from kafflow.filters.parts.comparison import WIDTH_IN_MEDIAN_DISTANCES
from kafflow.filters.parts.model import Model
from kafflow.filters.tuning.recent import LARGEST_COUNT
from kafflow.filters.tuning.reservoir import Reservoir
from kafflow.filters.tuning.scales import Scales
from kafflow.filters.tuning.self_scaling import (
    FIRST_RIVAL_AGE,
    REPLAYS_PER_SAMPLE,
    WINDOW,
    SelfScaling,
)
from kafflow.filters.tuning.standardized import OUTLIER_SPREADS
from kafflow.filters.tuning.watch import OUT_OF_RANGE_SAMPLES, OUT_OF_RANGE_SPREADS
from kafflow.native import AddedInVersion2, Array, Remembered, Struct, compiled, inlined

_RESERVOIR_WINDOWS = 4
_FIRST_CHECK_COUNT = 160
_MIN_CHECK_INTERVAL = 32
_VALIDATIONS_PER_SAMPLE = 16
# In natural log units: the mismatch that starts a refit, and the increase after a rejected one.
_MAX_MISMATCH = 0.4
_RETRY_MISMATCH = 0.2
# A kernel that is too wide does much less harm than one that is too narrow.
_SHRINK_WEIGHT = 0.4
# Unless it has forgotten them, a model fits old samples better than it predicted them.
_MAX_VALIDATION_RATIO = 1.1
# The trainee is scored on new samples, and the serving model on samples that it has learnt.
_ERROR_TOLERANCE = 1.3
# Up to this sample weight the reservoir holds most of the data, and a refit is always accepted.
_MAX_UNTESTED_WEIGHT = 1.5

_IDLE, _CALIBRATING, _VALIDATING, _REPLAYING, _CATCHING_UP = range(5)


class RefitState(Struct):
    """The progress of a check or a refit, and what determines when the next one starts.

    `has_all_samples` is false for a model restored from a file that had no reservoir.
    """

    has_all_samples: Remembered[bool]
    phase: Remembered[int]
    row_index: Remembered[int]
    start_count: Remembered[int]
    next_check_count: Remembered[int]
    next_validation_count: Remembered[int]
    out_of_range_count: Remembered[int]
    rejected_mismatch: Remembered[float]
    online_error: Remembered[float]

    def __init__(self, window: int) -> None:
        self.next_check_count = _FIRST_CHECK_COUNT
        self.next_validation_count = 2 * window

    def limits(self) -> Mapping[str, int]:
        """The indices must not be negative."""
        return {"phase": _CATCHING_UP, "row_index": LARGEST_COUNT, "start_count": LARGEST_COUNT}


class StationaryScaling(SelfScaling):
    """`SelfScaling` for a fixed system, where a change of scale is no reason to forget.

    Each time the sample count grows by a quarter, it calibrates on a reservoir sample of the whole
    stream. It refits if those scales differ from the ones in use, or if the model's error on the
    reservoir exceeds its online error. The trainee learns the reservoir in shuffled order, weighted
    to stand for all samples, and replaces the serving model unless it is worse. Samples that are
    already in random order seldom cause a refit. A refit after the scale has grown multiplies the
    kernel width by `growth_headroom`.

    The model must have `set_sample_weight`. Unless `is_stationary`, this acts as `SelfScaling`.
    """

    reservoir: AddedInVersion2[Reservoir]
    refit: AddedInVersion2[RefitState]
    is_stationary: bool
    growth_headroom: float

    def __init__(
        self,
        build: Callable[[Scales], Model],
        inputs: int,
        targets: int,
        dtype: DTypeLike,
        *,
        window: int = WINDOW,
        width_share: float = 0,
        delay: int = 0,
        is_stationary: bool = True,
        growth_headroom: float = 1.0,
    ) -> None:
        super().__init__(
            build, inputs, targets, dtype, window=window, width_share=width_share, delay=delay
        )
        self.reservoir = Reservoir(_RESERVOIR_WINDOWS * window, inputs, targets)
        self.refit = RefitState(window)
        self.is_stationary = is_stationary
        self.calibration.uses_weighted_distance = is_stationary
        self.growth_headroom = growth_headroom

    @inlined
    def _update_calibration(self, known: int, is_complete: bool) -> None:
        refit = self.refit
        refit.has_all_samples |= known == 1
        if is_complete:
            self.reservoir.add_row(self.recent.rows[self.recent.slot(known - 1)])
        if not (self.is_stationary and refit.has_all_samples):
            refit.phase = _IDLE
            self._track_changes(known, is_complete)
            return
        if is_complete and self.started:
            self._monitor_sample(known)
        if self.training:
            self._train(known)
        elif refit.phase == _CALIBRATING:
            if self._calibrate(self.reservoir.samples):
                self._finish_check(known)
        elif refit.phase == _VALIDATING:
            self._validate_on_reservoir()
        elif refit.phase == _REPLAYING:
            self._replay_reservoir()
        elif refit.phase == _CATCHING_UP:
            self._replay_recent_rows()
        else:
            self._begin(known)
            if not self.training and self.reservoir.seen_count >= refit.next_check_count:
                self._start_check(known)

    @inlined
    def _monitor_sample(self, known: int) -> None:
        """Update the online error, and check early if samples stay outside the serving scales."""
        refit = self.refit
        scales = self.pair[self.serving].scales
        slot = self.recent.slot(known - 1)
        row = self.recent.rows[slot]
        is_outside = scales.is_out_of_range(row, OUT_OF_RANGE_SPREADS)
        if not (is_outside and scales.is_out_of_range(row, OUTLIER_SPREADS)):
            error = self.misses[slot]
            refit.online_error += (error - refit.online_error) / self.reservoir.seen_count
        refit.out_of_range_count = max(refit.out_of_range_count + (1 if is_outside else -1), 0)
        if refit.out_of_range_count >= OUT_OF_RANGE_SAMPLES and known >= _FIRST_CHECK_COUNT:
            refit.out_of_range_count = 0
            if known - refit.start_count >= _compute_min_interval(known):
                refit.next_check_count = 0

    @compiled
    def _start_check(self, known: int) -> None:
        refit = self.refit
        reservoir = self.reservoir
        # After a rival has started, the serving model may lack all the samples before it.
        interval = min(reservoir.seen_count // 4, known - self.rival.first)
        refit.next_check_count = reservoir.seen_count + max(interval, _MIN_CHECK_INTERVAL)
        refit.start_count = known
        refit.phase = _CALIBRATING
        trainee = self.pair[1 - self.serving]
        trainee.rewind.run()
        trainee.first = 0
        self.calibration.start(0, min(reservoir.samples.count, self.epoch.window))

    @compiled
    def _finish_check(self, known: int) -> None:
        refit = self.refit
        serving_scales = self.pair[self.serving].scales
        new_scales = self.pair[1 - self.serving].scales
        refit.phase = _IDLE
        if self._rejects_latest_rows(new_scales, known):
            # They are too few to count as data yet. A rival that starts from them predicts them.
            if self._rejects_latest_rows(serving_scales, known) and not self.rival.is_open():
                self.rival.first = known - OUT_OF_RANGE_SAMPLES
                self.rival.due_at_age = FIRST_RIVAL_AGE
            retry_count = self.reservoir.seen_count + 2 * _compute_min_interval(known)
            refit.next_check_count = min(refit.next_check_count, retry_count)
            return
        self.rival.end()
        growth = serving_scales.measure_growth(new_scales)
        mismatch = max(growth, _SHRINK_WEIGHT * new_scales.measure_growth(serving_scales))
        if mismatch > max(_MAX_MISMATCH, refit.rejected_mismatch + _RETRY_MISMATCH):
            refit.rejected_mismatch = mismatch
            # In less than a window of samples, growth may be only sampling noise.
            if growth > _MAX_MISMATCH and known > self.epoch.window:
                for k in range(len(new_scales.distances)):
                    new_scales.distances[k] *= self.growth_headroom
            self._enter_phase(_REPLAYING)
        elif known >= refit.next_validation_count:
            self._enter_phase(_VALIDATING)

    @compiled
    def _rejects_latest_rows(self, scales: Scales, known: int) -> bool:
        """Whether a model with these scales would skip most of the latest rows as outliers."""
        outlier_count = 0
        for number in range(known - OUT_OF_RANGE_SAMPLES, known):
            row = self.recent.rows[self.recent.slot(number)]
            outlier_count += scales.is_out_of_range(row, OUTLIER_SPREADS)
        return 2 * outlier_count > OUT_OF_RANGE_SAMPLES

    @compiled
    def _enter_phase(self, phase: int) -> None:
        refit = self.refit
        refit.phase = phase
        refit.row_index = 0
        refit.next_validation_count = 3 * refit.start_count // 2
        self.serving_loss = 0.0
        self.trainee_loss = 0.0

    @compiled
    def _validate_on_reservoir(self) -> None:
        """Refit if the serving model fits old samples worse than it predicted them."""
        refit = self.refit
        samples = self.reservoir.samples
        serving = self.pair[self.serving]
        row_count = min(samples.count, self.epoch.window)
        stop = min(refit.row_index + _VALIDATIONS_PER_SAMPLE, row_count)
        for index in range(refit.row_index, stop):
            row = samples.rows[index]
            if not serving.scales.is_out_of_range(row, OUTLIER_SPREADS):
                serving.predict(row, self.trial, False)
                self.serving_loss += self._measure_trial_error(row, 1)
        refit.row_index = stop
        if stop == row_count:
            refit.phase = _IDLE
            if self.serving_loss > _MAX_VALIDATION_RATIO * row_count * refit.online_error:
                self._enter_phase(_REPLAYING)

    @compiled
    def _replay_reservoir(self) -> None:
        """Train on the next rows of the reservoir, and score both models on its second half."""
        refit = self.refit
        samples = self.reservoir.samples
        trainee = self.pair[1 - self.serving]
        stop = min(refit.row_index + REPLAYS_PER_SAMPLE, samples.count)
        weight = self.reservoir.seen_count / max(samples.count, 1)
        trainee.model.set_sample_weight(weight)  # type: ignore[attr-defined]
        for index in range(refit.row_index, stop):
            row = samples.rows[index]
            trainee.predict(row, self.trial, True)
            trainee.learn(samples, index)
            is_scored = 2 * index >= len(samples.rows)
            if is_scored and not trainee.scales.is_out_of_range(row, OUTLIER_SPREADS):
                self.trainee_loss += self._measure_trial_error(row, 2)
                self.pair[self.serving].predict(row, self.trial, False)
                self.serving_loss += self._measure_trial_error(row, 2)
        trainee.model.set_sample_weight(1.0)  # type: ignore[attr-defined]
        refit.row_index = stop
        if stop < samples.count:
            return
        is_worse = self.trainee_loss > _ERROR_TOLERANCE * self.serving_loss
        if is_worse and weight > _MAX_UNTESTED_WEIGHT:
            refit.phase = _IDLE
            return
        refit.row_index = max(refit.start_count, self.recent.count - self.epoch.window)
        trainee.first = refit.row_index
        refit.phase = _CATCHING_UP

    @compiled
    def _measure_trial_error(self, row: Array, exponent: int) -> float:
        total = 0.0
        for i in range(len(self.trial)):
            total += abs(row[self.recent.inputs + i] - self.trial[i]) ** exponent
        return total

    @compiled
    def _replay_recent_rows(self) -> None:
        """Train on the rows that arrived during the refit, and then swap the two models."""
        refit = self.refit
        recent = self.recent
        trainee = self.pair[1 - self.serving]
        stop = min(refit.row_index + REPLAYS_PER_SAMPLE, recent.count)
        for number in range(refit.row_index, stop):
            trainee.predict(recent.rows[recent.slot(number)], self.trial, True)
            trainee.learn(recent, number)
        refit.row_index = stop
        if stop == recent.count:
            refit.phase = _IDLE
            refit.rejected_mismatch = 0.0
            self.serving = 1 - self.serving
            self.latest = self.serving
            self.epoch.end()
            self.rival.first = 0


@inlined
def _compute_min_interval(sample_count: int) -> int:
    """The fewest samples between two checks. It keeps their total cost logarithmic."""
    return max(_MIN_CHECK_INTERVAL, sample_count // 128)


def build_stationary_model(
    settings: Algorithm,
    inputs: int,
    targets: int,
    dtype: DTypeLike,
    *,
    is_stationary: bool = True,
    growth_headroom: float = 1.0,
) -> Model:
    """`Algorithm.model` for a float64 filter whose model has `set_sample_weight`."""
    unit_settings = settings.with_unit_scale()
    if unit_settings is None:
        return settings.assemble(inputs, targets, dtype)

    def build_model(scales: Scales) -> Model:
        scales.labels = settings.takes_labels()
        return unit_settings.assemble(inputs, targets, dtype)

    return StationaryScaling(
        build_model,
        inputs,
        targets,
        float,
        width_share=WIDTH_IN_MEDIAN_DISTANCES,
        is_stationary=is_stationary,
        growth_headroom=growth_headroom,
    )
