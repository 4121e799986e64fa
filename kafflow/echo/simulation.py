"""Simulated voices and rooms, for trying the canceller without recordings."""

from typing import NamedTuple

import numpy as np

from kafflow.native import Array

_SYLLABLE_S = 0.22
_FORMANTS_HZ = ((300, 900), (900, 2200), (2200, 3400))
_NOISE = 1e-4


class Scene(NamedTuple):
    """`mic` is `echo`, `near` and faint noise. `far` has a column for each loudspeaker."""

    far: Array
    mic: Array
    near: Array
    echo: Array


def voice(rng: np.random.Generator, samples: int, rate: float, pitch_hz: float) -> Array:
    """Syllables of random pitch, vowel and loudness, with pauses. The peak is 0.5."""
    length = round(_SYLLABLE_S * rate)
    frequencies, syllables = np.fft.rfftfreq(length, 1 / rate), list[Array]()
    for _ in range(samples // length + 1):
        pitch = pitch_hz * np.linspace(rng.uniform(0.8, 1.25), rng.uniform(0.8, 1.25), length)
        pulses = np.diff(np.floor(np.cumsum(pitch) / rate), prepend=0)
        source = np.fft.rfft(pulses - pulses.mean() + 0.03 * rng.normal(size=length))
        formants = [rng.uniform(*span) for span in _FORMANTS_HZ]
        vowel = sum(500 / each / (1 + 1j * (frequencies - each) / 90) for each in formants)
        loudness = rng.uniform(0.4, 1) * (not syllables or rng.random() > 0.15)
        syllables.append(
            loudness * np.hanning(length) ** 0.5 * np.fft.irfft(source * vowel, length)
        )
    speech = np.concatenate(syllables)
    return np.asarray(0.5 * speech[:samples] / np.abs(speech).max())


def reverberate(rng: np.random.Generator, sound: Array, rate: float, delay_s: float) -> Array:
    """The sound as heard across a random room whose reverberation time is a quarter second."""
    times = np.arange(round(0.25 * rate)) / rate
    response = rng.normal(size=len(times)) * 1000 ** (-times / times[-1])
    response[0] = np.linalg.norm(response)
    response = np.r_[np.zeros(round(delay_s * rate)), 0.5 * response / np.linalg.norm(response)]
    size = 1 << (len(sound) + len(response)).bit_length()
    return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))[: len(sound)]


def simulate(
    rate: float = 16000,
    duration_s: float = 12,
    *,
    delay_s: float = 0.1,
    loudspeakers: int = 1,
    distortion: bool = True,
    talker: bool = True,
    seed: int = 0,
) -> Scene:
    """A call on overdriven loudspeakers. In the last quarter, a near-end talker joins in."""
    rng, samples = np.random.default_rng(seed), round(duration_s * rate)
    far = np.column_stack([voice(rng, samples, rate, 120) for _ in range(loudspeakers)])
    played = 0.15 * np.tanh(far / 0.15) if distortion else far
    echo = np.sum([reverberate(rng, each, rate, delay_s) for each in played.T], axis=0)
    near, start = np.zeros(samples), 3 * samples // 4
    if talker:
        near[start:] = 0.4 * voice(rng, samples - start, rate, 210)
    return Scene(far, echo + near + _NOISE * rng.normal(size=samples), near, echo)
