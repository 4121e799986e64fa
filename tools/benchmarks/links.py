"""A simulated link in plain NumPy, which shares no code with kafflow's own."""

from collections.abc import Sequence

import numpy as np

ECHOES = (1, 0.1, 0.3j, 0, -0.12)
_OVERSAMPLING = 8


def square_qam(points: int) -> np.ndarray:
    """A square constellation at unit power."""
    levels = np.arange(1 - points**0.5, points**0.5, 2)
    grid = np.add.outer(levels, 1j * levels).ravel()
    return grid / grid.std()


def amplified(samples: np.ndarray, saturation: float, am_pm: float = 0.35) -> np.ndarray:
    """Rapp's amplifier, whose phase turns by up to `am_pm` radians."""
    drive = np.abs(samples / saturation) ** 2
    turn = np.exp(1j * am_pm * drive / (1 + drive)) if np.iscomplexobj(samples) else 1
    return samples / (1 + drive**2) ** 0.25 * turn


def capture(
    symbols: np.ndarray,
    snr_db: float,
    samples_per_symbol: float = 2,
    *,
    saturation: float = np.inf,
    echoes: Sequence[complex] = (1,),
    frequency: float = 0,
    phase_noise: float = 0,
    clock_ppm: float = 0,
    delay: int = 0,
    seed: int = 0,
) -> np.ndarray:
    """Root-raised-cosine pulses of roll-off 0.25 through an amplifier and echoes, in noise.

    Echoes are half a symbol apart, `frequency` is in cycles a symbol, `phase_noise` in radians for
    the root of a symbol, and `snr_db` is Es/N0. `delay` samples of noise come first.
    """
    rng, is_complex = np.random.default_rng(seed), np.iscomplexobj(symbols)
    impulses = np.zeros((len(symbols) + 64) * _OVERSAMPLING, complex)
    impulses[: len(symbols) * _OVERSAMPLING : _OVERSAMPLING] = symbols - symbols.mean()
    frequencies = np.fft.fftfreq(len(impulses), 1 / _OVERSAMPLING)
    pulse = np.cos(np.pi / 2 * np.clip((np.abs(frequencies) - 0.375) / 0.25, 0, 1))
    sent = np.fft.ifft(np.fft.fft(impulses) * pulse)
    sent = amplified((sent if is_complex else sent.real) / sent.std(), saturation)
    paths = np.polyval(list(echoes)[::-1], np.exp(-1j * np.pi * frequencies))
    # The receiver's filter: matched at one sample a symbol, and else only against aliasing.
    passed = pulse if samples_per_symbol == 1 else np.abs(frequencies) < samples_per_symbol / 2
    heard = np.fft.ifft(np.fft.fft(sent) * paths * passed)
    count = round((len(symbols) + 16) * samples_per_symbol)
    times = np.arange(count) / samples_per_symbol / (1 + clock_ppm * 1e-6)
    heard = _at(heard / heard.std(), times * _OVERSAMPLING)
    if is_complex:
        wander = np.cumsum(rng.normal(size=count)) * phase_noise / samples_per_symbol**0.5
        heard *= np.exp(1j * (2 * np.pi * (frequency * times + rng.random()) + wander))
    noise = rng.normal(size=2 * (delay + count)).view(complex)
    noisy = (
        np.pad(heard, (delay, 0)) + noise * (samples_per_symbol / 2 / 10 ** (snr_db / 10)) ** 0.5
    )
    return noisy if is_complex else noisy.real


def _at(samples: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Cubic Lagrange interpolation of a periodic signal."""
    whole = np.floor(times).astype(int)
    t = times - whole
    weights = (
        -t * (t - 1) * (t - 2) / 6,
        (t + 1) * (t - 1) * (t - 2) / 2,
        -(t + 1) * t * (t - 2) / 2,
        (t + 1) * t * (t - 1) / 6,
    )
    return sum(w * samples.take(whole + i - 1, mode="wrap") for i, w in enumerate(weights))
