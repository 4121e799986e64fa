"""The linear echo path, and how fast it is allowed to change."""

import numpy as np

from kafflow.echo.alarm import Alarm
from kafflow.echo.coherence import GROUP, Coherence
from kafflow.echo.drift import DriftLoop
from kafflow.echo.kalman import KalmanBank
from kafflow.echo.layout import HISTORY, TINY, Layout
from kafflow.native import Array, Remembered, Struct, aligned_zeros, compiled, inlined
from kafflow.native.tiles import LANES, ComplexTiles, Tiles, clear, complex_of, power, tile_of
from kafflow.native.vectors import Vector, above, greater, lesser, load, store

LEAD = 2
"""Taps that are kept ahead of the echo's peak."""
DENSE = 8
"""Taps one frame apart. The rest, for the reverberation, are two apart."""

_LAGS = np.r_[np.arange(DENSE), DENSE + 1 + 2 * np.arange(20)]
_TAPS_BELOW_HZ = {24000: DENSE, 8000: 12, 4000: len(_LAGS)}  # high notes die away sooner
_WATCHED_TAPS = 6
_DECAY, _TAIL = 0.84, 0.01  # the prior power of the echo falls by this each frame, to this floor
_NEAR_RATE, _NEAR_WEIGHT = 0.08, 2
_TREND_KEEP = 0.9
# Process noise comes from steps that keep one direction, time, coherent error, and the alarm.
_FROM_TREND, _FROM_TIME, _FROM_COHERENCE, _FROM_ALARM = 12, 3e-5, 10, 0.3
_LARGEST_GAIN = 1000  # the most power gain that unexplained error is put down to
_MOST_VARIANCE = 2  # in units of the path's power gain
_NEIGHBOURS = 4  # bins on each side over which that gain is averaged
_GUARD_RATE, _GUARD_RATIO = 0.3, 3


class RoomFilter(Struct):
    """Predicts each bin of the echo from the same bin of recent reference frames.

    Tap i * loudspeakers + c holds loudspeaker c at `lags[i]`. All share one covariance, which
    copes with the likeness of stereo channels. It starts sure that there is no echo: any guess at
    the path's gain would harm a talker where the echo is weaker. Evidence then opens it.
    """

    kalman: KalmanBank
    drift: DriftLoop
    alarm: Alarm
    coherence: Coherence
    loudspeakers: int
    lags: Array
    prior: Array
    error: ComplexTiles
    precision: Tiles
    near: Remembered[Tiles]
    far: Remembered[Tiles]
    share: Remembered[Tiles]
    trends: Remembered[ComplexTiles]
    path_gains: Array
    guard: Remembered[Tiles]

    def __init__(self, layout: Layout, loudspeakers: int) -> None:
        taps = np.zeros(layout.tiles, np.int64)
        for frequency, count in _TAPS_BELOW_HZ.items():
            taps[: layout.tiles_below(frequency)] = count * loudspeakers
        prior = np.repeat(_DECAY ** np.maximum(_LAGS - LEAD - 2, 0) + _TAIL, loudspeakers)
        self.loudspeakers, self.lags = loudspeakers, _LAGS
        self.prior = (prior / prior.sum()).astype(np.float32)
        self.kalman, self.drift, self.alarm = KalmanBank(taps), DriftLoop(layout), Alarm(layout)
        self.coherence = Coherence(layout, _WATCHED_TAPS * loudspeakers)
        self.error = ComplexTiles.zeros(layout.tiles)
        self.precision, self.near, self.far, self.share = Tiles.zeros(4, layout.tiles)
        self.trends = ComplexTiles.zeros(layout.tiles, len(prior))
        self.path_gains = aligned_zeros(layout.bins + 2 * _NEIGHBOURS, np.float32)
        self.guard = Tiles.zeros(2, layout.tiles)

    @compiled
    def load(self, loudspeaker: int, spectra: ComplexTiles, newest: int) -> None:
        """Take one loudspeaker's inputs from its ring of spectra."""
        inputs, taps = self.kalman.inputs, self.kalman.taps
        for i in range(len(self.lags)):
            tap = i * self.loudspeakers + loudspeaker
            spectrum = spectra[(newest - self.lags[i]) % HISTORY]
            for tile in range(len(taps)):
                if tap >= taps[tile]:
                    break
                inputs[tile, np.uint64(tap)] = spectrum[tile]

    @inlined
    def reference_power(self, tile: int, lag: int) -> Vector:
        """The power of all loudspeakers at one of the dense taps."""
        sums = tile_of(0)
        for tap in range(lag * self.loudspeakers, (lag + 1) * self.loudspeakers):
            sums += power(self.kalman.inputs[tile, tap])
        return sums

    @compiled
    def compare(self, heard: ComplexTiles, echo: ComplexTiles) -> None:
        """Set the `error` of an echo estimate, and judge how much of it is the filter's fault."""
        kalman, near, share = self.kalman, self.near, self.share
        for i in range(len(heard)):
            self.error[i] = error = heard[i] - echo[i]
            variance = kalman.variance[i]
            near[i] += _NEAR_RATE * (power(error) * (1 - share[i]) - near[i])
            # The extra 1 % keeps rounding from making the covariance indefinite.
            kalman.inverse_innovation[i] = 1 / (1.01 * variance + _NEAR_WEIGHT * near[i] + TINY)
            share[i] = variance * kalman.inverse_innovation[i]
            self.precision[i] = 1 / (variance + greater(near[i], power(error)) + TINY)
            self.far[i] += 0.03 * (self.reference_power(i, LEAD) - self.far[i])

    @compiled
    def accept(self, heard: ComplexTiles, echo: ComplexTiles) -> None:
        """Like `compare`, where no correction follows: none of the error is the filter's fault."""
        for i in range(len(heard)):
            self.error[i], self.share[i] = heard[i] - echo[i], tile_of(0)

    @compiled
    def correct(self) -> None:
        """Move the taps by the Kalman step, and turn them with the clocks' drift."""
        kalman = self.kalman
        for tile in range(len(kalman.taps)):
            weights, gains, trends = kalman.weights[tile], kalman.gains[tile], self.trends[tile]
            error = self.error[tile] * kalman.inverse_innovation[tile]
            turn, path_gain = self.drift.turn[tile], tile_of(0)
            for i in range(kalman.taps[tile]):
                step = gains[i] * error
                trends[i] = step + _TREND_KEEP * (trends[i] - step)
                weights[i] = weight = (weights[i] + step) * turn
                path_gain += power(weight)
            store(self.path_gains, tile * LANES + _NEIGHBOURS, path_gain)

    @compiled
    def loosen(self) -> None:
        """Set the next frame's process noise."""
        kalman, prior = self.kalman, self.prior
        for tile in range(len(kalman.taps)):
            gain = tile_of(0)
            for shift in range(2 * _NEIGHBOURS + 1):
                gain += load(self.path_gains, tile * LANES + shift, gain)
            gain *= 1 / (2 * _NEIGHBOURS + 1)
            unexplained = lesser(self.near[tile] / (self.far[tile] + TINY), _LARGEST_GAIN)
            shared = (_FROM_TIME + _FROM_ALARM * self.alarm.level) * gain
            shared += _FROM_COHERENCE * self.coherence.excess[tile // GROUP] * unexplained
            most = _MOST_VARIANCE * greater(gain, unexplained)
            noise, trends = kalman.process_noise[tile], self.trends[tile]
            diagonal = kalman.diagonal[tile]
            for i in range(kalman.taps[tile]):
                wanted = _FROM_TREND * power(trends[i]) + prior[i] * shared
                noise[i] = lesser(wanted, greater(prior[i] * most - diagonal[i], 0))

    @compiled
    def cancel(self, heard: ComplexTiles, output: ComplexTiles) -> None:
        """Set `output` to the a-posteriori error: what is left after this frame's correction.

        A bin to which the filter has lately added power falls back on the microphone.
        """
        left, before = self.guard[0], self.guard[1]
        for i in range(len(heard)):
            left[i] += _GUARD_RATE * (power(self.error[i]) - left[i])
            before[i] += _GUARD_RATE * (power(heard[i]) - before[i])
            harmed = above(left[i], _GUARD_RATIO * before[i])
            output[i] = (harmed * heard[i] + (1 - harmed) * self.error[i]) * (1 - self.share[i])

    @compiled
    def move(self, frames: int) -> None:
        """Follow a change in the inputs' delay. No tap is worth keeping after a long jump."""
        kalman, lags, count = self.kalman, self.lags, self.loudspeakers
        for tile in range(len(kalman.taps)):
            weights, old, taps = kalman.weights[tile], kalman.sums, kalman.taps[tile]
            for i in range(taps):
                old[i], weights[i] = weights[i], complex_of(0, 0)
            for i in range(taps // count if abs(frames) <= DENSE else 0):
                for j in range(taps // count):
                    for channel in range(count if lags[j] == lags[i] + frames else 0):
                        weights[i * count + channel] = old[j * count + channel]
        kalman.clear_covariance()

    @compiled
    def reopen(self, path_gain: float) -> None:
        """Let the filter learn a path with this power gain afresh."""
        noise = self.kalman.process_noise
        for tile in range(len(noise)):
            for i in range(len(self.prior)):
                noise[tile, i] = tile_of(path_gain * self.prior[i])

    @compiled
    def forget(self) -> None:
        """Start again from no echo at all."""
        self.kalman.clear_covariance()
        clear(self.kalman.weights)
        clear(self.kalman.estimate)
        clear(self.kalman.variance)
        clear(self.trends)
