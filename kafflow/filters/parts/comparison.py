"""A dictionary and a width from a whole table of points, for batch work."""

import numpy as np

from kafflow.filters.parts.dictionary import Dictionary
from kafflow.kernels.base import Kernel
from kafflow.kernels.parts.points import median_distance
from kafflow.native import Array, compiled
from kafflow.native.calls import link_entries

WIDTH_IN_MEDIAN_DISTANCES = 0.7


def dictionary_of(kernel: Kernel, centers: Array) -> Dictionary:
    """A float64 dictionary with one slot for each row."""
    dictionary = Dictionary(kernel, centers.shape[1], len(centers), np.float64)
    link_entries(dictionary)
    _fill(dictionary, np.array(centers, np.float64, order="C"))
    return dictionary


def sized(kernel: Kernel, points: Array) -> Kernel:
    """The kernel, with a width from the median distance between the points if it has none."""
    if kernel.at_unit_width() is None:
        return kernel
    return kernel.changed({("width",): WIDTH_IN_MEDIAN_DISTANCES * (median_distance(points) or 1)})


@compiled
def _fill(dictionary: Dictionary, centers: Array) -> None:
    for slot in range(len(centers)):
        if not dictionary.radial:
            dictionary.compare(centers[slot])
        dictionary.put(slot, centers[slot])
