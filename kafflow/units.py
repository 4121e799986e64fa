"""The units in which figures are given."""

import math


def decibels(power: float) -> float:
    """A power in decibels. Silence is -300, as JSON has no infinity, and so is less than none.

    >>> decibels(0.01), decibels(0), decibels(-1)
    (-20.0, -300.0, -300.0)
    """
    return 10 * math.log10(max(power, 1e-30))
