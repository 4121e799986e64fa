"""The compiled hand-over between clocks, on a simulated timeline: minutes of it in a moment."""

import numpy as np
import pytest

from kafflow.graph.live.line import Line
from kafflow.graph.live.playout import Playout
from kafflow.native.sharing import SharedRing
from tests.helpers import decibels

RATE = 16000


def hand_over(signal, written_at, read_at, buffer=256, hop=256, reserve_s=0.04, follows=True):
    """Write a hop and read a buffer at each of the given times. A write at NaN is lost."""
    ring = SharedRing(1 << 16)
    line = Line(ring, RATE, np.zeros((ring.capacity, 1), np.float32))
    playout = Playout(line, buffer, reserve_s, follows)
    signal = signal.astype(np.float32)[:, np.newaxis]
    output = np.empty((len(read_at), buffer, 1), np.float32)
    times = np.r_[written_at, read_at]
    for event in np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))].tolist():
        if event < len(written_at):
            assert line.write(signal[event * hop : (event + 1) * hop])
            line.stamp(times[event])
        else:
            playout.pull(output[event - len(written_at)], times[event])
    return output.ravel(), playout


def clock(seconds, buffer=256, ppm=0, lateness=0.0, seed=0):
    """When each buffer is handled: never early, and in order."""
    due = np.arange(1, seconds * RATE // buffer + 1) * buffer / RATE / (1 + ppm * 1e-6)
    return np.maximum.accumulate(due + np.random.default_rng(seed).exponential(lateness, len(due)))


def counting(seconds):
    return np.arange(1, seconds * RATE + 1)


def latencies(output):
    return np.where(output > 0, np.arange(1, len(output) + 1) - output, 0)


@pytest.mark.parametrize("ppm", [100, -100, 1000])
def test_clocks_that_drift_are_matched_with_no_tick(ppm):
    turn = 2 * np.pi * 3000 / RATE
    tone = np.sin(turn * counting(601))
    written, read = clock(601, ppm=ppm, lateness=0.001), clock(600, lateness=0.001, seed=1)
    output, playout = hand_over(tone, written, read)
    assert playout.dropouts == 0
    assert playout.tracker.drift * 1e6 == pytest.approx(ppm, abs=2)
    # Any three samples of a pure tone obey this, so one lost or repeated sample stands out.
    output = output[RATE:]
    ticks = output[2:] - 2 * np.cos(turn) * output[1:-1] + output[:-2]
    assert abs(ticks).max() < 1e-4 + 4e-6 * abs(ppm)
    assert decibels(output[-RATE:]) == pytest.approx(-3.01, abs=0.01)


def test_drift_is_found_through_a_servers_uneven_timing():
    written, read = clock(601, ppm=-100, lateness=0.002), clock(600, lateness=0.002, seed=1)
    _, playout = hand_over(counting(601), written, read + 0.005 * (read / 3 % 1))
    assert playout.dropouts == 0
    assert playout.tracker.correction * 1e6 == pytest.approx(-100, abs=10)


@pytest.mark.parametrize("ramp_s", [0.3, 3, 20])
def test_devices_on_one_clock_pass_their_samples_unchanged(ramp_s):
    """PulseAudio's timing has ramps of about 5 ms, as its period beats against the buffer."""
    written, read = clock(121, lateness=0.002), clock(120, lateness=0.002, seed=1)
    read += 0.005 * (read / ramp_s % 1)
    output, playout = hand_over(counting(121), written, read)
    assert playout.dropouts == 0
    assert np.ptp(latencies(output)[RATE:]) == 0


@pytest.mark.parametrize("buffer", [64, 100, 128, 256, 1024])
@pytest.mark.parametrize("hop", [128, 160, 512])
@pytest.mark.parametrize("held_back", [0, 200])
def test_hops_and_a_fixed_latency_make_no_gap(buffer, hop, held_back):
    written = (np.arange(1, 4 * RATE // hop) * hop + held_back - 0.5) / RATE
    output, playout = hand_over(counting(4), written, clock(3, buffer), buffer, hop, 0, False)
    played = np.trim_zeros(output)
    assert playout.dropouts == 0
    assert np.array_equal(played, counting(4)[: len(played)])
    assert len(output) - len(played) < held_back + hop + buffer


@pytest.mark.parametrize("stalled", ["writer", "reader", "both"])
@pytest.mark.parametrize("lost", [False, True])
def test_after_a_stall_of_200_ms_the_latency_returns(stalled, lost):
    """A stalled side either catches up in a burst, or has lost that time for good."""
    times = {"writer": clock(7), "reader": clock(6) + 0.001}
    during = {side: (each > 2) & (each < 2.2) for side, each in times.items()}
    for side in times if stalled == "both" else [stalled]:
        times[side][during[side]] = np.nan if lost else 2.2 - 0.001 * (side == "reader")
    output, _ = hand_over(counting(7), times["writer"], times["reader"])
    lags = latencies(output)
    assert np.ptp(lags[-RATE:]) == 0
    assert abs(lags[-1] - lags[RATE]) <= (256 if lost else 0)
