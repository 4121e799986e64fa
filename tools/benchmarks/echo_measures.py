"""Measures of an echo canceller's output, at 16 kHz. Muting wins any ERLE, so read all three."""

from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, signal

from benchmarks.echo_peers import RATE
from benchmarks.harness import python_peer

_HALF_FILTER = 256


def _without_rumble(samples: np.ndarray) -> np.ndarray:
    return signal.sosfiltfilt(signal.butter(4, 100, "high", fs=RATE, output="sos"), samples)


def _ratio_db(upper: np.ndarray, lower: np.ndarray) -> float:
    return float(10 * np.log10((upper @ upper + 1e-20) / (lower @ lower + 1e-20)))


def erle(mic: np.ndarray, output: np.ndarray, span: slice | None = None) -> float:
    """The microphone's power over the output's, by default in the second half. At most 60 dB."""
    span = span or slice(len(mic) // 2, None)
    return min(_ratio_db(_without_rumble(mic)[span], _without_rumble(output)[span]), 60)


def sdr(near: np.ndarray, output: np.ndarray) -> float:
    """What one fixed filter can make of the known talker, over all else in the output."""
    span = slice(*np.flatnonzero(near)[[0, -1]])
    talker, heard = _without_rumble(near)[span], _without_rumble(output)[span]
    zero, half = len(talker) - 1, _HALF_FILTER
    auto = signal.correlate(talker, talker, method="fft")[zero : zero + 2 * half + 1]
    cross = signal.correlate(heard, talker, method="fft")[zero - half : zero + half + 1]
    auto[0] *= 1 + 1e-9
    fitted = signal.fftconvolve(talker, linalg.solve_toeplitz(auto, cross))[half:][: len(talker)]
    return _ratio_db(fitted, heard - fitted)


@cache
def _aecmos() -> Any:
    return python_peer("speechmos.aecmos").AECMOS("aecmos_16kHz")


def opinion(kind: str, far: np.ndarray, mic: np.ndarray, output: np.ndarray) -> tuple[float, float]:
    """AECMOS for echo and for quality, from 1 to 5, on a clip of the kind fst, dt or nst."""
    start = max(len(mic) // 2 if kind == "fst" else 0, len(mic) - 20 * RATE + 1)
    clip = {"lpb": far[start:], "mic": mic[start:], "enh": output[start:].clip(-1, 1)}
    scores = _aecmos()(clip, "st" if kind == "fst" else kind)
    return scores["echo_mos"], scores["deg_mos"]
