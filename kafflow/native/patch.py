"""Changes to structs that are in use: prepared in Python, and made in one compiled call."""

import mmap
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, repeat
from typing import Any

import numpy as np

from kafflow.errors import KafflowError
from kafflow.native.calls import Entry
from kafflow.native.copies import Copies
from kafflow.native.memory import Array
from kafflow.native.rewind import Rewind
from kafflow.native.structs import Struct, StructList, Window


class LayoutError(KafflowError):
    """Two structs that should be alike have other parts or other shapes."""


def parts_of(struct: Struct) -> Iterator[Struct]:
    """A struct, and all within it."""
    return (part for _, part in struct._tree())


def remembered_by(struct: Struct) -> list[str]:
    """The names of a struct's own remembered fields."""
    return [name for name, field in struct._fields.items() if field.remembered]


def remembered_within(struct: Struct) -> dict[str, tuple[Struct, str]]:
    """The part and the name of each field of its `snapshot`."""
    return {path: (part, name) for path, part, name in struct._remembered()}


def touch_memory(struct: Struct) -> None:
    """Have the system provide every page of a struct that no other thread is using."""
    for part in parts_of(struct):
        for value in (*part._references.values(), *vars(part).values()):
            if isinstance(value, np.ndarray) and value.flags.writeable:
                value.ravel().view(np.uint8)[:: mmap.PAGESIZE] |= 0


def side_by_side(struct: Struct, *twins: Struct) -> Iterator[tuple[Struct, ...]]:
    """Each part of a struct, with the same part of others. A shorter list repeats its first."""
    if any(type(twin) is not type(struct) for twin in twins):
        raise LayoutError(f"there is another part in place of a {type(struct).__name__}")
    yield struct, *twins
    for name, value in struct._references.items():
        others = [twin._references[name] for twin in twins]
        if isinstance(value, Struct):
            yield from side_by_side(value, *others)
        elif isinstance(value, StructList):
            if value and not all(0 < len(other) <= len(value) for other in others):
                raise LayoutError(f"the number of {name} differs")
            padded = (chain(other, repeat(other[0])) for other in others if value)
            for items in zip(value, *padded, strict=False):
                yield from side_by_side(*items)


def _memory(struct: Struct, name: str) -> Array | None:
    """A field's numbers, or None if it holds structs."""
    if (field := struct._fields[name]).scalar:
        return struct._memory[field.offset : field.end]
    return value if isinstance(value := struct._references.get(name), np.ndarray) else None


class Patch:
    """Copies of memory, which take place when the `entry` is called. Then call `settle`.

    >>> class Knob(Struct):
    ...     level: float
    >>> knob, patch = Knob(), Patch()
    >>> patch.assign(knob, "level", 3.0)
    >>> knob.level
    0.0
    >>> patch.apply()
    >>> knob.level
    3.0
    """

    def __init__(self) -> None:
        self._copies: list[tuple[Array, Array]] = []
        self._afterwards: list[Callable[[], object]] = []

    def afterwards(self, action: Callable[..., object], *arguments: object) -> None:
        """Have `settle` do something in Python."""
        self._afterwards.append(partial(action, *arguments))

    def assign(self, struct: Struct, name: str, value: Any) -> None:
        """Give a field a new value of the same type. The old one is kept alive until `settle`."""
        shadow, field = Struct.__new__(type(struct)), struct._fields[name]
        setattr(shadow, name, value)
        words = slice(field.offset, field.end)
        self._copies.append((struct._memory[words], shadow._memory[words]))
        self.afterwards(struct._references.update, shadow._references)

    def copy(self, target: Struct, source: Struct, name: str) -> None:
        """Fill a field with what another struct's holds at that time."""
        to, start = _memory(target, name), _memory(source, name)
        if to is None or start is None or (to.shape, to.dtype) != (start.shape, start.dtype):
            raise LayoutError(f"the shape or the type of {name} differs")
        self._copies.append((to, start))

    def follow(self, struct: Struct, before: Struct, after: Struct) -> None:
        """Change a struct's settings as those of two new ones differ. What it remembers stays."""
        first = len(self._copies)
        for part, old, new in side_by_side(struct, before, after):
            # These hold addresses, which always differ.
            if isinstance(part, Entry | Rewind | Window):
                continue
            for name in part._fields.keys() - remembered_by(part):
                was, is_now = _memory(old, name), _memory(new, name)
                if was is not None and is_now is not None and was.tobytes() != is_now.tobytes():
                    self.copy(part, new, name)
        changes = self._copies[first:]
        # A rewind would otherwise bring the old settings back.
        for rewind in (part for part in parts_of(struct) if isinstance(part, Rewind)):
            for target, source in changes:
                self._copies += ((record, source) for record in rewind.records_of(target))

    def entry(self) -> Entry:
        """What makes the copies."""
        return Entry(Copies([*self._copies]).enter).link()

    def settle(self) -> None:
        """Bring Python's side in line, once the copies are made."""
        for action in self._afterwards:
            action()

    def apply(self, run: Callable[[Entry], object] = lambda entry: entry.run(0)) -> None:
        """Make the copies through `run`, by default at once, and settle."""
        run(self.entry())
        self.settle()
