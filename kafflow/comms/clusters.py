"""Where the estimates of known symbols gather. The symbols are `points[indices]`."""

import numpy as np

from kafflow.native import Array


def shrunk_points(points: Array, indices: Array, estimates: Array) -> Array:
    """The points at the estimates' own gain, which least squares leaves below 1."""
    symbols = points[indices]
    return np.asarray(points * np.vdot(symbols, estimates).real / np.vdot(symbols, symbols).real)


def cluster_centers(points: Array, indices: Array, estimates: Array) -> Array:
    """The mean of each point's estimates, as far as it differs by more than chance."""
    plain = shrunk_points(points, indices, estimates)
    sums, counts = np.zeros(len(plain), estimates.dtype), np.bincount(indices, minlength=len(plain))
    np.add.at(sums, indices, estimates - plain[indices])
    shifts, seen = sums / np.maximum(counts, 1), np.count_nonzero(counts)
    noise = np.sum(np.abs(estimates - (plain + shifts)[indices]) ** 2) / max(len(indices) - seen, 1)
    spread = max(counts @ np.abs(shifts) ** 2 - seen * noise, 0) / len(indices)
    return np.asarray(plain + shifts * counts * spread / (counts * spread + noise + 1e-30))


def warped_points(points: Array, indices: Array, estimates: Array) -> Array:
    """The centres of the clusters at the symbols' power, to serve as targets in their place.

    To undo an amplifier's compression would magnify the noise. With these as targets, only the
    spread around each is left to be removed.
    """
    centers = cluster_centers(points, indices, estimates)
    return np.asarray(centers * points[indices].std() / max(centers[indices].std(), 1e-30))
