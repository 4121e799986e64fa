"""Converts and validates the arrays and tables that callers give to filters, kernels and graphs."""

import reprlib
import sys
from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator

from kafflow.errors import UsageError
from kafflow.native import Array
from kafflow.settings import Number

_Rows = tuple[tuple[Number, ...], ...]
Labels = tuple[str | int, ...]
"""The labels of a table's columns, in order."""

REAL_SCALAR_TYPES = frozenset({float, int, np.float64, np.float32, np.int64})
_SEQUENCE_TYPES = frozenset({list, tuple})


def _rectangular(rows: _Rows) -> _Rows:
    if len({len(row) for row in rows}) != 1 or not rows[0]:
        raise ValueError("must have rows of one length, and not be empty")
    return rows


Matrix = Annotated[_Rows, AfterValidator(_rectangular)]
"""A setting that is a table of numbers."""


def numbers(given: Any, name: str) -> Array:
    """Convert to an array of real or complex numbers, in which every missing value is NaN."""
    if type(given) is np.ndarray and given.dtype.kind in "biufc":
        return given
    try:
        array = _convert_array(given, name)
    except UsageError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise UsageError(f"{name} must be an array of numbers: {error}") from None
    if array.dtype.kind not in "biufc":
        raise UsageError(f"{name} must hold numbers, not {array.dtype}")
    return array


def _convert_array(given: Any, name: str) -> Array:
    if type(given) in REAL_SCALAR_TYPES:
        return np.asarray(given, np.float64)
    if isinstance(given, list | tuple):
        if _contains_records(given):
            return _stack_columns(_transpose_records(given), name)
        if _contains_masks(given):
            return np.array([numbers(item, name) for item in given])
    elif (columns := _split_columns(given)) is not None:
        return _stack_columns(columns, name)
    array = np.asarray(given)
    if isinstance(given, np.ma.MaskedArray) and array.dtype.kind in "biufcO":
        array = np.where(np.ma.getmaskarray(given), np.nan, array)
    if array.dtype.kind == "O":
        return _convert_objects(array)
    if array.dtype.kind in "mM" and np.isnat(array).all():
        return np.full(array.shape, np.nan)
    return array


def _contains_masks(items: list[Any] | tuple[Any, ...]) -> bool:
    """Whether the items or their items are masked arrays, whose masks `np.asarray` discards."""
    types = set(map(type, items))
    if types <= _SEQUENCE_TYPES:
        types = set(map(type, chain.from_iterable(items)))
    return not types <= REAL_SCALAR_TYPES and any(issubclass(t, np.ma.MaskedArray) for t in types)


def _convert_objects(array: Array) -> Array:
    pandas = sys.modules.get("pandas")
    sentinels = (None, np.ma.masked, *((pandas.NA, pandas.NaT) if pandas else ()))
    missing_types = set(map(type, sentinels))

    def convert(value: Any) -> complex:
        if hasattr(value, "as_py"):  # An Arrow scalar.
            value = value.as_py()
        if type(value) in missing_types:
            return np.nan
        if isinstance(value, np.datetime64 | np.timedelta64):
            if not np.isnat(value):
                raise TypeError(f"it contains the time {value}")
            return np.nan
        return complex(value) if isinstance(value, complex | np.complexfloating) else float(value)

    return np.array([convert(value) for value in array.flat]).reshape(array.shape)


def _split_columns(given: Any) -> dict[Any, Any] | None:
    """Return a table's columns by label, or None if NumPy converts it correctly as a whole."""
    if isinstance(given, Mapping):
        return dict(given)
    if isinstance(given, np.ndarray | np.void):
        return {name: given[name] for name in given.dtype.names} if given.dtype.names else None
    if (labels := _get_frame_labels(given)) is None:
        return None
    if hasattr(given, "iloc"):
        is_numeric = all(
            isinstance(each, np.dtype) and each.kind in "iufc" for each in given.dtypes
        )
        if is_numeric:
            return None
    if len(set(labels)) < len(labels):
        return None
    return {label: given[label] for label in labels}


def _stack_columns(columns: Mapping[Any, Any], name: str) -> Array:
    arrays = [numbers(column, f"column {label!r} of {name}") for label, column in columns.items()]
    return np.stack(arrays, axis=-1)


def _get_frame_labels(given: Any) -> list[Any] | None:
    """Return the column labels of an Arrow table, or of a pandas or Polars frame."""
    # A pandas object exposes its labels as attributes, so look at the class.
    for attribute in "column_names", "columns":
        if hasattr(type(given), attribute):
            return list(getattr(given, attribute))
    return None


def _get_record_labels(given: Any) -> list[Any] | None:
    """Return the labels of one sample: a mapping, a named tuple or a row of a pandas frame."""
    if isinstance(given, Mapping):
        return list(given)
    if isinstance(given, tuple):
        return list(given._fields) if hasattr(given, "_fields") else None
    if isinstance(given, np.void):
        return list(given.dtype.names or ()) or None
    if hasattr(type(given), "iloc") and given.ndim == 1:
        labels = given.index.tolist()
        # An index of times belongs to a window of a series, and does not label columns.
        return labels if all(isinstance(label, str | int | tuple) for label in labels) else None
    return None


def _contains_records(items: list[Any] | tuple[Any, ...]) -> bool:
    if not items or type(items[0]) in REAL_SCALAR_TYPES:
        return False
    labels = _get_record_labels(items[0])
    return labels is not None and (
        isinstance(items[0], Mapping) or any(isinstance(label, str) for label in labels)
    )


def _list_record_labels(records: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(chain.from_iterable(_get_record_labels(r) or () for r in records)))


def _transpose_records(records: list[Any] | tuple[Any, ...]) -> dict[Any, list[Any]]:
    """Return the columns of a list of records. A label that a record lacks is a missing value."""
    rows = []
    for index, record in enumerate(records):
        if (labels := _get_record_labels(record)) is None:
            raise TypeError(f"row 0 has column labels, but row {index} has none")
        values = record.values() if isinstance(record, Mapping) else record
        rows.append(dict(zip(labels, values, strict=True)))
    return {label: [row.get(label) for row in rows] for label in _list_record_labels(records)}


def get_column_labels(given: Any, *, is_sample: bool = False) -> Labels | None:
    """Return the labels of the last axis of `numbers(given)`, or None if it has none.

    A pandas Series is one column, unless `is_sample` is set: then its index labels its values.
    """
    labels: Iterable[Any] | None
    if type(given) in REAL_SCALAR_TYPES:
        return None
    if isinstance(given, np.ndarray):
        labels = given.dtype.names
    elif is_sample or isinstance(given, Mapping):
        labels = _get_record_labels(given)
    elif isinstance(given, list | tuple):
        labels = _list_record_labels(given) if _contains_records(given) else None
    else:
        labels = _get_frame_labels(given)
    if labels is None:
        return None
    return tuple(int(each) if isinstance(each, int | np.integer) else str(each) for each in labels)


def find_column_order(labels: Labels | None, expected: Labels | None, name: str) -> Array | None:
    """Return the indices that put `labels` in the `expected` order, or None to match by position.

    Two different sets of names are an error. Integer labels are usually positions that pandas
    assigned, so they are matched only where both sets are equal.
    """
    if labels is None or expected is None or labels == expected:
        return None
    if len(labels) == len(expected) == len(set(labels)) and set(labels) == set(expected):
        indices = {label: index for index, label in enumerate(labels)}
        return np.array([indices[label] for label in expected])
    if any(all(isinstance(label, int) for label in each) for each in (labels, expected)):
        return None
    differences = {
        "lacks": [label for label in expected if label not in labels],
        "also has": [label for label in labels if label not in expected],
    }
    found = " and ".join(
        f"{verb} {reprlib.repr(each)}" for verb, each in differences.items() if each
    )
    raise UsageError(
        f"{name} must have the columns {reprlib.repr(list(expected))}, in any order, but it"
        f" {found or 'repeats a label'}; to match by position, pass a NumPy array"
    )


def read_table(given: Any, name: str) -> Array:
    """Convert like `numbers`, except that a mapping of scalars is one row and not one column."""
    array = numbers(given, name)
    is_one_row = array is not given and array.ndim == 1 and isinstance(given, Mapping)
    return array[np.newaxis] if is_one_row else array


def align_columns(given: Any, expected: Labels | None, name: str) -> Array:
    """Convert like `read_table`, and put labelled columns in the `expected` order."""
    array = read_table(given, name)
    order = find_column_order(get_column_labels(given), expected, name)
    return array if order is None else array[..., order]


def table(array: Array, name: str) -> Array:
    """The array as (samples, columns); one with a single axis is one column."""
    if array.ndim not in (1, 2) or array.shape[1:] == (0,):
        raise UsageError(f"{name} must have a row for each sample, but its shape is {array.shape}")
    return array if array.ndim == 2 else array[:, np.newaxis]


def check_lengths(inputs: Array, targets: Array) -> None:
    """Refuse an X and a y that do not have a row each for every sample."""
    if len(inputs) != len(targets):
        raise UsageError(f"X has {len(inputs)} rows, but y has {len(targets)}")


def real_table(given: ArrayLike, name: str) -> Array:
    """A float64 table."""
    rows = table(read_table(given, name), name)
    if rows.dtype.kind == "c":
        raise UsageError(f"{name} must be real numbers, not complex")
    return rows.astype(np.float64)


def real_rows(given: ArrayLike, name: str, width: int | None = None) -> Array:
    """One that is not empty, and is `width` wide if that is given."""
    rows = real_table(given, name)
    if not len(rows):
        raise UsageError(f"{name} has no rows")
    if width not in (None, rows.shape[1]):
        raise UsageError(f"{name} must have {width} columns, but has {rows.shape[1]}")
    return rows
