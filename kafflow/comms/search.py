"""Finds known symbols in a capture, whatever its gain, polarity, phase and frequency offset."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kafflow.native import Array

PROBE = 1024
"""How many of the symbols are looked for."""
MOST_MISSING = 64
"""How many of them may lie before the capture's start."""

_LEAST_LIKENESS = 0.25
_DEVIATIONS = 6
_AS_GOOD = 0.93
_CANDIDATES = 12
_SHORT_PROBE = 256
_USUAL_RATES = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12, 16, 20, 32)


class Match(NamedTuple):
    """The first symbol's sample, the correlation there, and cycles of offset for each symbol."""

    delay: int
    likeness: float
    frequency: float = 0.0
    mirrored: bool = False


def _strength(samples: Array, template: Array, places: Array) -> Array:
    """At each lag, the product with the template at these places, over the power of their span.

    That favours the samples on the symbols, which are stronger than those between. For the same
    reason it can pass 1, and is no correlation coefficient.
    """
    span, size = int(places[-1]) + 1, 1 << (len(samples) - 1).bit_length()
    spread = np.zeros(span, template.dtype)
    spread[places] = template - template.mean()
    products = np.fft.ifft(np.fft.fft(samples, size) * np.fft.fft(spread, size).conj())
    sums, squares = (np.cumsum(np.r_[0, each]) for each in (samples, np.abs(samples) ** 2))
    power = (
        squares[span:] - squares[:-span] - np.abs(sums[span:] - sums[:-span]) ** 2 / span
    ) / span
    floor = 1e-9 * squares[-1] / span + 1e-300
    norm = np.sqrt(np.maximum(power, floor) * len(places)) * max(np.linalg.norm(spread), 1e-30)
    return np.asarray(np.abs(products[: len(power)]) / norm)


def _beside_probe(samples: Array, probe: Array) -> Array:
    """Each sample times its symbol's conjugate, scaled so that they sum to their correlation."""
    heard, sent = samples - samples.mean(), probe - probe.mean()
    norm = max(float(np.linalg.norm(heard) * np.linalg.norm(sent)), 1e-300)
    return np.asarray(heard * sent.conj() / norm)


def _with_offset(samples: Array, probe: Array, places: Array, delay: int) -> Match:
    """At one delay, the frequency offset that matches best."""
    spectrum = np.abs(np.fft.fft(_beside_probe(samples[delay + places], probe), 8 * len(probe)))
    peak = spectrum.argmax()
    return Match(delay, spectrum[peak], np.fft.fftfreq(len(spectrum))[peak])


def _candidates(samples: Array, probe: Array, places: Array, rate: float) -> Iterator[Match]:
    """The likeliest delays. Those of a real capture have their `_strength` as their likeness."""
    likeness = _strength(samples, probe, places)
    if not np.iscomplexobj(samples):
        for delay in np.flatnonzero(likeness >= _AS_GOOD * likeness.max()):
            yield Match(int(delay), likeness[delay])
        return
    # An offset turns every product of two samples alike, so their correlation survives it.
    turning = np.zeros(len(likeness))
    for gap in 1, 2, 3:
        shift = round(gap * rate)
        products = np.pad(samples[shift:] * samples[:-shift].conj(), (0, shift))
        strengths = _strength(products, probe[gap:] * probe[:-gap].conj(), places[:-gap])
        turning += strengths[: len(likeness)] ** 2
    delays = {
        int(delay) for each in (likeness, turning) for delay in np.argsort(-each)[:_CANDIDATES]
    }
    yield from (_with_offset(samples, probe, places, delay) for delay in sorted(delays))


def find(samples: Array, symbols: Array, rate: float) -> Match | None:
    """The first place where the symbols begin, at `rate` samples a symbol, if there is one.

    A mirrored spectrum, as from swapped I and Q, is tried too.
    """
    probe, lead = symbols[:PROBE], round(min(MOST_MISSING, len(symbols) // 8) * rate)
    if len(samples) < len(probe) * rate / 2:
        return None
    padded = np.pad(samples - samples.mean(), (lead, math.ceil(len(probe) * rate / 2) + 1))
    places = np.round(rate * np.arange(len(probe))).astype(int)
    for mirrored in (False, True) if np.iscomplexobj(symbols) else (False,):
        matches = list(_candidates(padded.conj() if mirrored else padded, probe, places, rate))
        highest = max(match.likeness for match in matches)
        if highest > max(_LEAST_LIKENESS, _DEVIATIONS / math.sqrt(len(probe))):
            first = next(match.delay for match in matches if match.likeness >= _AS_GOOD * highest)
            near = (match for match in matches if abs(match.delay - first) <= 8 * rate)
            chosen = max(near, key=lambda match: match.likeness)
            if not np.iscomplexobj(samples):
                correlation = _beside_probe(padded[chosen.delay + places], probe).sum()
                chosen = chosen._replace(likeness=float(abs(correlation)))
            return chosen._replace(delay=chosen.delay - lead, mirrored=mirrored)
    return None


def likely_rate(samples: Array, symbols: Array, given: float) -> float | None:
    """Another number of samples a symbol at which the symbols are there, if any."""
    others = sorted({*_USUAL_RATES, 2 * given, max(given / 2, 1)} - {given})
    return next((rate for rate in others if find(samples, symbols[:_SHORT_PROBE], rate)), None)
