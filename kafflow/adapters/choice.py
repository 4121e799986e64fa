"""The filter that an adapter learns with."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import ValidationError

from kafflow.errors import UsageError
from kafflow.filters.base import Filter
from kafflow.native import Array
from kafflow.settings import in_one_line

_WIDTH_SCALES = (1.0, 1 / 3, 1 / 9, 1 / 27)
_MIN_VALIDATION_ROWS, _MAX_VALIDATION_ROWS = 100, 2000
# A narrower kernel must reduce the error by more than chance does.
_MAX_ERROR_RATIO = 0.8


def is_default_filter(given: object) -> bool:
    """Whether `given` selects the default filter: None, or its settings with no `type`."""
    return given is None or (isinstance(given, Mapping) and "type" not in given)


def new_filter(given: Any, steady: bool) -> Filter:
    """A filter with the given settings that has learnt nothing; by default, `Auto`."""
    if is_default_filter(given):
        given = {"type": "auto", "steady": steady, **(given or {})}
    try:
        return Filter.model_validate(given).fresh()
    except ValidationError as error:
        raise UsageError(f"filter: {in_one_line(error)}") from None


def select_width_scale(model: Filter, inputs: Array, targets: Array) -> Filter:
    """Return an untrained `Auto` with the `width_scale` that predicts these rows best, in order."""
    inputs = inputs[:_MAX_VALIDATION_ROWS]
    targets = targets[:_MAX_VALIDATION_ROWS]
    if len(inputs) < _MIN_VALIDATION_ROWS:
        return model
    best_error = np.inf
    for scale in _WIDTH_SCALES:
        candidate = model.changed({("width_scale",): scale})
        errors = candidate.run(inputs, targets) - targets
        error = np.mean(errors[len(errors) // 2 :] ** 2)
        if error < _MAX_ERROR_RATIO * best_error:
            best_error = error
            model = candidate.fresh()
    return model
