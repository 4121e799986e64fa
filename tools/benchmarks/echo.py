"""The echo canceller's CPU time beside AEC3's, and its slowest buffer."""

import time
from collections.abc import Iterator

import numpy as np

import kafflow as kf
from benchmarks.echo_peers import RATE, Aec3, frames
from benchmarks.harness import Row, race, timer
from kafflow.echo.simulation import simulate

SECONDS, FAST_RATE, BUFFER = 12, 48000, 128


def _against_aec3(rounds: int) -> Iterator[Row]:
    scene = simulate(RATE, SECONDS)
    far, mic = scene.far[:, 0], scene.mic
    pairs = list(zip(frames(far, len(mic)), frames(mic, len(mic)), strict=True))

    def by_frames() -> float:
        process = kf.EchoCanceller(RATE).process
        return timer(lambda: [process(*pair) for pair in pairs], SECONDS)()

    def at_once() -> float:
        process = kf.EchoCanceller(RATE).process
        return timer(lambda: process(far, mic), SECONDS)()

    framed, whole, theirs = race(
        by_frames, at_once, lambda: timer(Aec3(far, mic).run, SECONDS)(), rounds=rounds
    )
    against = "AEC3, through livekit in 10 ms frames"
    yield Row("echo, a second at 16 kHz, in 10 ms int16 frames", framed, theirs, against, 1, 2)
    yield Row("echo, a second at 16 kHz, in one call", whole, theirs, against, 1, 2)


def _slowest_buffer(loudspeakers: int, rounds: int) -> float:
    """The delay jumps halfway. Each buffer counts with its least time, as the work repeats."""
    before, after = (
        simulate(FAST_RATE, 6, delay_s=delay, loudspeakers=loudspeakers) for delay in (0.1, 0.4)
    )
    mic = np.r_[before.mic[: 3 * FAST_RATE], after.mic[3 * FAST_RATE :]].reshape(-1, BUFFER)
    far, times = before.far.reshape(-1, BUFFER, loudspeakers), np.zeros((rounds, len(mic)))
    for row in times:
        canceller = kf.EchoCanceller(FAST_RATE, far_channels=loudspeakers)
        for index, pair in enumerate(zip(far, mic, strict=True)):
            start = time.thread_time()
            canceller.process(*pair)
            row[index] = time.thread_time() - start
    return float(times.min(axis=0).max())


def rows(quick: bool) -> Iterator[Row]:
    """With default settings, on a simulated distorting loudspeaker."""
    rounds = 3 if quick else 7
    for loudspeakers, name in (1, "mono"), (2, "stereo"):
        work = f"echo, slowest 128 frames at 48 kHz, {name}"
        yield Row(work, _slowest_buffer(loudspeakers, rounds), BUFFER / FAST_RATE, "real time", 2)
    yield from _against_aec3(rounds)
