"""Stationary problems. Each returns inputs, targets and a suitable Gaussian width."""

from functools import cache, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


@cache
def integrate_mackey_glass():
    """Return 8,000 samples of the series with delay 30, sampled every 6, with zero mean."""
    states = [0.9] * 301
    for _ in range(486_000):
        delayed = states[-301]
        states.append(states[-1] + 0.1 * (0.2 * delayed / (1 + delayed**10) - 0.1 * states[-1]))
    series = np.array(states[6000::60])
    return series - series.mean()


def embed_series(series, input_count):
    """Return windows of `input_count` samples, and the sample after each."""
    windows = sliding_window_view(series, input_count + 1)
    return windows[:, :-1].copy(), windows[:, -1].copy()


def make_static_map(rng, row_count, input_count, noise=0.05):
    x = rng.normal(size=(row_count, input_count))
    direction = np.cos(np.arange(input_count)) / np.sqrt(input_count / 2 + 0.5)
    y = np.sin(1.5 * x @ direction) + 0.3 * x[:, 0] * np.tanh(x[:, -1])
    return x, y + noise * rng.normal(size=row_count), 0.9 * np.sqrt(input_count)


def make_mackey_glass(rng, row_count):
    segment = integrate_mackey_glass()[rng.integers(2000) :][: row_count + 10]
    return *embed_series(segment + 0.04 * rng.normal(size=len(segment)), 10), 2**-0.5


def make_nonlinear_channel(rng, row_count):
    symbols = rng.choice([-1.0, 1.0], row_count + 5)
    linear = symbols[1:] + 0.5 * symbols[:-1]
    received = linear - 0.9 * linear**2 + 0.2 * rng.normal(size=len(linear))
    return sliding_window_view(received, 5).copy(), symbols[3 : row_count + 3], 2.2


PROBLEMS = {
    "1 input": partial(make_static_map, input_count=1),
    "2 inputs, noisy": partial(make_static_map, input_count=2, noise=0.3),
    "4 inputs": partial(make_static_map, input_count=4),
    "8 inputs": partial(make_static_map, input_count=8),
    "Mackey-Glass": make_mackey_glass,
    "channel": make_nonlinear_channel,
}
