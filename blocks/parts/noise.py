"""Random numbers that depend only on a key and an index, and so not on the buffer size."""

import math

import numpy as np

from kafflow.native import inlined


def key_for(seed: int | None, name: str) -> int:
    """The key of a block's sequence: from its seed, or else from its name."""
    entropy = list(name.encode()) if seed is None else seed
    return int(np.random.SeedSequence(entropy).generate_state(1, np.uint64)[0]) >> 1


@inlined
def random_bits(key: int, index: int) -> np.uint64:
    """The index-th 64 bits of a sequence, by SplitMix64."""
    bits = np.uint64(key) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def normal(key: int, index: int) -> float:
    """The index-th Gaussian number of a sequence, by Box and Muller's transform."""
    bits = random_bits(key, index)
    radius = math.sqrt(-2 * math.log(((bits >> np.uint64(24)) + 0.5) / 2**40))
    return radius * math.cos(2 * math.pi * (bits & np.uint64(2**24 - 1)) / 2**24)
