"""Finds the stretches of a training in which the signal was gone or drowned."""

import numpy as np

from kafflow.comms.equalizer import Reach
from kafflow.comms.lesson import Lesson
from kafflow.comms.training import linear_shape
from kafflow.native import Array

_SPELL = 32
_FEWEST_SYMBOLS = 16 * _SPELL
_REACH_SYMBOLS = 6
# The symbols have unit power, so that is the squared error where nothing of them arrives.
_LEAST_ERROR, _ABOVE_USUAL = 0.25, 3


def find_dropouts(lesson: Lesson) -> Array:
    """Which symbols lie in or beside a spell that a short linear equalizer makes little of.

    One that lasts to the end is not marked: that is a signal which has ended or slipped.
    """
    if len(lesson) < _FEWEST_SYMBOLS:
        return np.zeros(len(lesson), bool)
    reach = Reach(_REACH_SYMBOLS * lesson.spacing, _REACH_SYMBOLS * lesson.spacing)
    estimates = linear_shape(lesson, [reach], [0], periodic=False).estimates
    squares = np.sum((estimates - lesson.targets) ** 2, axis=1)
    errors = np.convolve(squares, np.full(_SPELL, 1 / _SPELL), "same")
    is_bad = errors > max(_LEAST_ERROR, _ABOVE_USUAL * np.median(errors))
    marked = np.convolve(is_bad, np.ones(2 * _SPELL + 1), "same") > 0
    marked[np.flatnonzero(~marked).max(initial=0) :] = False
    return marked if marked.mean() <= 0.5 else np.zeros_like(marked)
