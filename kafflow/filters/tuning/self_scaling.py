"""A model that finds the scales of its data, and finds them again when they change."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import DTypeLike

from kafflow.filters.parts.model import Model
from kafflow.filters.tuning.calibration import Calibration
from kafflow.filters.tuning.epoch import Epoch
from kafflow.filters.tuning.recent import LARGEST_COUNT, Recent
from kafflow.filters.tuning.scales import Scales
from kafflow.filters.tuning.standardized import Standardized
from kafflow.filters.tuning.watch import Watch, has_shrunk, measure_deviation
from kafflow.native import Array, Remembered, StructList, aligned_zeros, compiled, inlined
from kafflow.native.gauges import Gauge
from kafflow.native.rows import all_finite, copy_values

WINDOW = 1024
_FIRST_AGE = 4
FIRST_RIVAL_AGE = 32
_SETTLED_AGE = 160
_STEPS_A_SAMPLE = 16
REPLAYS_PER_SAMPLE = 4
# Chance alone makes a total of n absolute errors smaller by about this over √n.
_LUCK = 1.5
# After a drop in amplitude, the scales are stale if the error relative to the targets' deviation
# exceeds the first number, or if it has grown by the second for a longer time.
_MAX_RELATIVE_ERROR = 1.5
_STALE_ERROR_GROWTH = 4


class SelfScaling(Model):
    """Two copies of a model: one serves, while the other trains on newly measured scales.

    A trainee starts whenever an epoch falls due. It replays the epoch's latest samples, a few at
    each new one so that none takes long, and serves once it has caught up. A change of scale opens
    a `rival` epoch, whose trainees have seen less than the model in service, and so must beat it.

    Until the first is ready, the prediction is the last target. Targets count as known `delay`
    samples after their inputs, and nothing depends on them before.
    """

    pair: StructList[Standardized]
    recent: Recent
    calibration: Calibration
    watch: Watch
    epoch: Epoch
    rival: Epoch
    delay: int
    serving: Remembered[int]
    latest: Remembered[int]
    started: Remembered[bool]
    challenging: Remembered[bool]
    training: Remembered[bool]
    replayed: Remembered[int]
    misses: Remembered[Array]
    serving_loss: Remembered[float]
    trainee_loss: Remembered[float]
    last_known: Remembered[Array]
    given: Array
    wanted: Array
    predicted: Array
    trial: Array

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
    ) -> None:
        scales = Scales(inputs, targets), Scales(inputs, targets)
        self.pair = StructList(
            Standardized(build(each), each, dtype, width_share, delay) for each in scales
        )
        lag = Calibration.most_steps(window, inputs, targets) // _STEPS_A_SAMPLE + delay + 4
        self.recent = Recent(window + lag, inputs, targets)
        self.calibration = Calibration(window, inputs, targets, ranks=not width_share)
        self.watch, self.misses = Watch(inputs + targets), aligned_zeros(window + lag)
        self.epoch, self.rival, self.delay = Epoch(window, _FIRST_AGE), Epoch(window), delay
        self.given = aligned_zeros(inputs)
        self.last_known, self.wanted, self.predicted, self.trial = aligned_zeros((4, targets))

    def limits(self) -> Mapping[str, int]:
        """Two are indices, and the others must not be negative."""
        return {"serving": 1, "latest": 1, "replayed": LARGEST_COUNT}

    def consistent(self) -> bool:
        """A replay has samples, and they are in the ring."""
        behind = self.recent.count - self.replayed
        return not self.training or (self.calibration.count > 0 and 0 <= behind <= len(self.misses))

    def size_gauge(self) -> Gauge:
        """The number of centres."""
        sizes = (each.model.size_gauge() for each in self.pair)
        return Gauge(lambda which, *both: np.choose(which, both), Gauge.of(self, "serving"), *sizes)

    def centers(self) -> Array | None:
        """The centres, in the user's units."""
        return self.pair[self.serving].centers()

    def weights(self) -> Array:
        """The weights, in the targets' units."""
        return self.pair[self.serving].weights()

    def linear_weights(self) -> Array:
        """The linear weights, in the user's units."""
        return self.pair[self.serving].linear_weights()

    @inlined
    def predict(self, x: Array, predictions: Array) -> None:
        """The serving model's prediction."""
        self._predict(x, predictions, True)

    @inlined
    def evaluate(self, x: Array, predictions: Array) -> None:
        """The same, where nothing is learnt."""
        self._predict(x, predictions, False)

    @inlined
    def predict_linear(self, predictions: Array) -> None:
        """What the serving model's linear part predicts."""
        for i in range(len(predictions)):
            predictions[i] = self.predicted[i]
        if self.started:
            self.pair[self.serving].predict_linear(predictions)

    @inlined
    def estimate_variances(self, variances: Array) -> None:
        """The serving model's estimate."""
        variances[:] = math.nan
        if self.started:
            self.pair[self.serving].estimate_variances(variances)

    @compiled
    def _predict(self, x: Array, predictions: Array, learning: bool) -> None:
        for k in range(len(x)):
            self.given[k] = x[k]
        if self.started:
            self.pair[self.serving].predict(self.given, self.predicted, learning)
        else:
            copy_values(self.predicted, 0, self.last_known, 0, len(predictions))
        for i in range(len(predictions)):
            predictions[i] = self.predicted[i]

    @inlined
    def learn(self, x: Array, targets: Array, predictions: Array) -> None:
        """Teach the serving model, and bring the trainee on."""
        for i in range(len(targets)):
            self.wanted[i] = targets[i]
        self._advance()

    @inlined
    def pass_over(self) -> None:
        """A sample with no target still counts towards the delay of those before it."""
        if self.delay:
            self.wanted[:] = math.nan
            self._advance()

    @compiled
    def _advance(self) -> None:
        recent, number = self.recent, self.recent.count
        recent.push(self.given, self.wanted)
        self.misses[recent.slot(number)] = self._miss(number, self.predicted)
        if self.started:
            self.pair[self.serving].learn(recent, number)
        known = recent.count - self.delay
        if known <= 0:
            return
        row = recent.rows[recent.slot(known - 1)]
        is_complete = all_finite(row)
        if is_complete and not self.started:
            copy_values(self.last_known, 0, row, recent.inputs, len(self.wanted))
        self._update_calibration(known, is_complete)

    @inlined
    def _update_calibration(self, known: int, is_complete: bool) -> None:
        """Called once for each sample. `is_complete` is false if sample `known` - 1 has a NaN."""
        self._track_changes(known, is_complete)

    @inlined
    def _track_changes(self, known: int, is_complete: bool) -> None:
        if self.started and is_complete:
            self._watch(known)
        if self.training:
            self._train(known)
        else:
            self._begin(known)

    @inlined
    def _watch(self, known: int) -> None:
        recent, rival = self.recent, self.rival
        # The scales of a few samples are soon outgrown, which is no sign of change.
        settled, window = known - max(self.epoch.first, rival.first), rival.window
        if settled < _SETTLED_AGE or not self.calibration.finished():
            return
        slot, scales = recent.slot(known - 1), self.pair[self.latest].scales
        age = self.watch.change_age(scales, recent.rows[slot], self.misses[slot])
        if not age and settled % window == 0 and settled > window:
            age = window if has_shrunk(scales, recent, known - window, window) else 0
        if not age and settled % (window // 4) == 0:
            target_spread = scales.spreads[recent.inputs :].sum()
            limit = _STALE_ERROR_GROWTH * self.watch.usual_miss / target_spread
            age = window // 4 if self._has_stale_scales(known, window // 4, limit) else 0
        if not age and settled % FIRST_RIVAL_AGE == 0:
            is_stale = self._has_stale_scales(known, FIRST_RIVAL_AGE, _MAX_RELATIVE_ERROR)
            age = FIRST_RIVAL_AGE if is_stale else 0
        if age:
            rival.first, rival.due_at_age = max(known - age, 0), FIRST_RIVAL_AGE

    @compiled
    def _has_stale_scales(self, known: int, count: int, max_relative_error: float) -> bool:
        """Whether the latest `count` targets have shrunk, but the errors on them have not."""
        recent = self.recent
        if not has_shrunk(self.pair[self.latest].scales, recent, known - count, count):
            return False
        error = 0.0
        repeat_count = 0
        previous = math.nan
        for number in range(known - count, known):
            error += self.misses[recent.slot(number)] / count
            target = recent.rows[recent.slot(number), recent.inputs]
            repeat_count += target == previous
            previous = target
        # A mostly constant stretch lies between spikes or quantization steps of the same scale.
        if 2 * repeat_count > count:
            return False
        return error > max_relative_error * measure_deviation(recent, known - count, count)

    @compiled
    def _miss(self, number: int, predictions: Array) -> float:
        recent = self.recent
        row, miss = recent.rows[recent.slot(number)], 0.0
        for i in range(len(predictions)):
            miss += abs(row[self.recent.inputs + i] - predictions[i])
        return 0.0 if math.isnan(miss) else miss

    @inlined
    def _begin(self, known: int) -> None:
        trainee, count = self.pair[1 - self.serving], self.rival.take(known)
        self.challenging = count > 0
        if not self.challenging:
            count = self.epoch.take(known)
        if count == 0:
            return
        trainee.rewind.run()
        trainee.first = self.replayed = known - count
        self.calibration.start(trainee.first, count)
        self.training, self.latest = True, 1 - self.serving
        self.serving_loss = self.trainee_loss = 0.0

    @compiled
    def _calibrate(self, samples: Recent) -> bool:
        """Advance the calibration of the trainee's scales, and return whether it has finished."""
        calibration = self.calibration
        for _ in range(_STEPS_A_SAMPLE):
            if not calibration.finished():
                calibration.step(samples, self.pair[1 - self.serving].scales)
        return calibration.finished()

    @compiled
    def _train(self, known: int) -> None:
        trainee, calibration, recent = self.pair[1 - self.serving], self.calibration, self.recent
        if not calibration.finished():
            self._calibrate(recent)
            return
        judged_from = trainee.first + calibration.count // 2
        for number in range(self.replayed, min(self.replayed + REPLAYS_PER_SAMPLE, recent.count)):
            trainee.predict(recent.rows[recent.slot(number)], self.trial, True)
            trainee.learn(recent, number)
            if judged_from <= number < known:
                self.trainee_loss += self._miss(number, self.trial)
                self.serving_loss += self.misses[recent.slot(number)]
            self.replayed += 1
        if self.replayed == recent.count:
            self._judge(trainee.first, calibration.count)

    @inlined
    def _judge(self, first: int, count: int) -> None:
        self.training = False
        if self.challenging:
            if self.trainee_loss >= (1 - _LUCK / math.sqrt(count)) * self.serving_loss:
                return
            self.epoch.first = first
            self.epoch.follow(count)
            if self.rival.first <= first:
                self.rival.end()
        self.serving, self.started = 1 - self.serving, True
