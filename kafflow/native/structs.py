"""State that Python and compiled code share.

A struct is built in plain Python, so nothing compiles but its methods. Compiled code sees it as one
pointer, with its fields and methods under the same names.
"""

import inspect
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import (
    Annotated,
    Any,
    ClassVar,
    NoReturn,
    Self,
    TypeVar,
    get_args,
    get_origin,
)

import numba
import numpy as np
from numba.core import types

from kafflow.errors import DataError
from kafflow.native.memory import Array, real_type
from kafflow.native.struct_types import StructType, struct_type

T = TypeVar("T")
# Not a `type` statement, which would hide the marker from `get_args`.
Remembered = Annotated[T, "remembered"]
# A remembered field or a nested struct that format version 1 lacks. When such a file is restored,
# it keeps the value from its constructor.
AddedInVersion2 = Annotated[T, "added"]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_MOST_DIMENSIONS = 4


@cache
def _array_type(dtype: np.dtype[Any], dimensions: int) -> Any:
    return types.Array(numba.from_dtype(dtype), dimensions, "C")


class _Field:
    """A number is one word. Anything else is its address, then its shape if it is an array."""

    def __init__(self, name: str, annotation: Any, offset: int) -> None:
        self.name = name
        kind, *marks = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
        self.remembered = "remembered" in marks
        self.is_added = "added" in marks
        self.scalar = kind if kind in _SCALARS else None
        self.offset = offset
        self.end = offset + (1 if self.scalar else 1 + _MOST_DIMENSIONS)

    def __get__(self, struct: Struct, owner: type | None = None) -> Any:
        if struct is None:
            return self
        if self.scalar is None:
            return struct._references[self.name]
        if self.scalar is int:
            return struct._words[self.offset]
        return (
            struct._reals[self.offset] if self.scalar is float else bool(struct._words[self.offset])
        )

    def __set__(self, struct: Struct, value: Any) -> None:
        if self.scalar is not None:
            (struct._reals if self.scalar is float else struct._words)[self.offset] = value
            return
        struct._references[self.name] = value
        if isinstance(value, Struct):
            struct._words[self.offset] = value.address
            return
        array = value.addresses if isinstance(value, StructList) else value
        if not array.flags.c_contiguous:
            raise TypeError(f"the array for {self.name} must be contiguous")
        words = (array.__array_interface__["data"][0], *array.shape)
        for offset, word in enumerate(words, self.offset):
            struct._words[offset] = word

    def type_in(self, struct: Struct) -> Any:
        if self.scalar is not None:
            return _SCALARS[self.scalar]
        value = struct._references[self.name]
        if hasattr(type(value), "_numba_type_") or not isinstance(value, np.ndarray):
            return value._numba_type_
        return _array_type(value.dtype, value.ndim)


class Struct:
    """Base of all compiled state. Annotate the fields, and set them in `__init__`.

    A field is an `int`, `float`, `bool`, array, `Struct` or `StructList`. Compiled code may assign
    numbers and fill arrays. Methods compile once for each combination of array types, so one class
    serves every precision. Mark as `Remembered` the fields that carry over from sample to sample,
    as settings and scratch space do not. `snapshot` saves those, in this struct and all within it.

    >>> from kafflow.native import compiled
    >>> class Counter(Struct):
    ...     total: Remembered[float]
    ...     @compiled
    ...     def add(self, value: float) -> None:
    ...         self.total += value
    >>> counter = Counter()
    >>> counter.add(2.5)
    >>> counter.total
    2.5
    """

    _fields: ClassVar[dict[str, _Field]] = {}
    _references: dict[str, Any]
    _words: memoryview
    _reals: memoryview[float]
    _memory: Array
    address: int

    def __init_subclass__(cls) -> None:
        cls._fields = dict(cls._fields)
        for name, annotation in inspect.get_annotations(cls).items():
            if name not in cls._fields and not str(annotation).startswith("typing.ClassVar"):
                cls._fields[name] = _Field(name, annotation, cls._size())
                setattr(cls, name, cls._fields[name])

    @classmethod
    def _size(cls) -> int:
        return max((field.end for field in cls._fields.values()), default=0)

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Allocate the struct's memory, with every number zero."""
        struct = super().__new__(cls)
        struct._references = {}
        struct._memory = np.zeros(cls._size() + 1, np.int64)
        struct._words = struct._memory.data
        struct._reals = struct._memory.data.cast("B").cast("d")
        struct.address = struct._memory.ctypes.data
        return struct

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Struct holds addresses, so it cannot be copied; use its snapshot")

    @property
    def _numba_type_(self) -> StructType:
        if "_type" not in self.__dict__:
            fields = tuple((name, field.type_in(self)) for name, field in self._fields.items())
            self._type = struct_type(type(self), fields)
        return self._type

    def limits(self) -> Mapping[str, int]:
        """The largest value of each remembered field that serves as an index."""
        return {}

    def consistent(self) -> bool:
        """Whether the remembered fields agree with one another, where indexing relies on it."""
        return True

    def _tree(self, prefix: str = "") -> Iterator[tuple[str, Struct]]:
        yield prefix, self
        for name, value in self._references.items():
            if isinstance(value, Struct):
                yield from value._tree(f"{prefix}{name}.")
            elif isinstance(value, StructList):
                for index, item in enumerate(value):
                    yield from item._tree(f"{prefix}{name}.{index}.")

    def _remembered(self) -> Iterator[tuple[str, Struct, str]]:
        for prefix, struct in self._tree():
            names = (name for name, field in struct._fields.items() if field.remembered)
            yield from ((prefix + name, struct, name) for name in names)

    def snapshot(self) -> dict[str, Array]:
        """Copies of all remembered fields, by their dotted paths."""
        return {path: np.array(getattr(struct, name)) for path, struct, name in self._remembered()}

    def restore(self, snapshot: Mapping[str, Array]) -> None:
        """Fill a new struct from a snapshot of one like it. After an error, discard the struct."""
        added_prefixes = tuple(
            f"{prefix}{name}."
            for prefix, struct in self._tree()
            for name, field in struct._fields.items()
            if field.is_added
        )
        for path, struct, name in self._remembered():
            present, saved = np.asarray(getattr(struct, name)), snapshot.get(path)
            if saved is None and f"{path}.".startswith(added_prefixes):
                continue
            if saved is None or (saved.shape, saved.dtype) != (present.shape, present.dtype):
                raise DataError(f"its {path} is missing, or has the wrong shape or type")
            limit = struct.limits().get(name)
            if limit is not None and not ((saved >= 0) & (saved <= limit)).all():
                raise DataError(f"its {path} is out of range")
            if struct._fields[name].scalar:
                setattr(struct, name, saved.item())
            else:
                present[...] = saved
        if not all(struct.consistent() for _, struct in self._tree()):
            raise DataError("its parts contradict one another")


class StructList[S: Struct](tuple[S, ...]):
    """A fixed sequence of structs of one type. One that may be empty needs an `example`."""

    addresses: Array
    _numba_type_: Any

    def __new__(cls, items: Iterable[S], example: S | None = None) -> Self:
        """Lay out the table of addresses that compiled code walks."""
        self = super().__new__(cls, items)
        kinds = {item._numba_type_ for item in (*self, example) if item is not None}
        if len(kinds) != 1:
            raise TypeError("the items of a StructList must have one type")
        self.addresses = np.array([item.address for item in self], np.int64)
        self._numba_type_ = types.Array(kinds.pop(), 1, "C")
        return self


class Window(Struct):
    """A (samples, channels) view that its owner moves along a stream between calls."""

    samples: Array

    def __init__(self, width: int, dtype: Any) -> None:
        self.samples = np.zeros((0, width), dtype)

    def viewed_as(self, dtype: Any) -> Self:
        """Have compiled code read this window's bytes as another type."""
        self.samples = self.samples.view(dtype)
        return self

    def real(self) -> Self:
        """Have compiled code read each complex number as two real ones."""
        return self.viewed_as(real_type(self.samples.dtype))

    @property
    def placement(self) -> Array:
        """Two words that move the window when written: its address and its number of rows."""
        return self._memory[:2]
