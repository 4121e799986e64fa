"""The values at which a setting's slider stops."""

import math
from collections.abc import Mapping
from typing import Any

# Round numbers that are about evenly spaced on a logarithmic scale.
_DECADE = 1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8
_NEAR_ONE = 0.9


def _logarithmic(value: float, below: int, above: int) -> list[float]:
    decade = math.floor(math.log10(value))
    powers = range(decade - below, decade + above + 1)
    return [float(f"{digits}e{power}") for power in powers for digits in _DECADE]


def _candidates(value: float, lowest: float, highest: float) -> list[float]:
    if highest == 1 and value >= _NEAR_ONE:
        # What matters of a forgetting factor is its distance from 1.
        return [1, *(round(1 - gap, 12) for gap in _logarithmic(1e-3, 2, 2))]
    if lowest >= 0:
        return [
            lowest,
            highest if highest <= 100 * value else value,
            *_logarithmic(value or 0.1, 2, 1),
        ]
    # A gain must not be able to leap to many times its value.
    reach = 2 * abs(value) or 1
    return [float(f"{reach * step / 20:.3g}") for step in range(-20, 21)]


def stops(setting: Mapping[str, Any]) -> list[float]:
    """Round values about a setting's own, all of them allowed, in order.

    >>> stops({"type": "integer", "value": 3, "minimum": 1, "exclusiveMaximum": 10})
    [1, 2, 3, 4, 5, 6, 8]
    """
    value = setting["value"]
    if setting["type"] not in ("number", "integer") or value is None:
        return []
    least, above = (setting.get(key, -math.inf) for key in ("minimum", "exclusiveMinimum"))
    most, below = (setting.get(key, math.inf) for key in ("maximum", "exclusiveMaximum"))
    found = _candidates(value, max(least, above), min(most, below))
    allowed = [each for each in found if least <= each <= most and above < each < below]
    if setting["type"] == "integer":
        allowed = [int(each) for each in allowed if each == int(each)]
    return sorted({value, *allowed})
