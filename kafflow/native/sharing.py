"""What two threads share without a lock: single words, and a ring of rows."""

from typing import Any

from numba.core import types

from kafflow.native.compiler import inlined
from kafflow.native.primitives import Operand, Site, primitive
from kafflow.native.struct_types import field_pointer
from kafflow.native.structs import Struct

_WORD_BYTES = 8


def _field_type(struct: Any, name: Any) -> Any:
    return struct.fields[name.literal_value] if isinstance(name, types.StringLiteral) else None


def _pointer(site: Site, struct: Operand, name: Operand) -> Any:
    field = name.type.literal_value
    return field_pointer(site.context, site.builder, struct.type, struct.value, field)


@primitive(_field_type)
def observe(site: Site, struct: Operand, name: Operand) -> Any:
    """Read a number that another thread publishes, and see all that it wrote before."""
    return site.builder.load_atomic(_pointer(site, struct, name), "acquire", _WORD_BYTES)


@primitive(lambda struct, name, value: _field_type(struct, name) and types.none)
def publish(site: Site, struct: Operand, name: Operand, value: Operand) -> None:
    """Set a struct's `int` or `float` field, after all that this thread has written so far."""
    word = site.cast(value, _field_type(struct.type, name.type))
    site.builder.store_atomic(word, _pointer(site, struct, name), "release", _WORD_BYTES)


class SharedRing(Struct):
    """The places of one writer and one reader in a circular buffer. Neither waits for the other.

    The rows from `first` up to `last` are waiting. Only the reader moves `first`, and only the
    writer `last`. The owner keeps the buffer, of `capacity` rows: a power of two.

    >>> ring = SharedRing(most_rows=5)
    >>> ring.commit(3)
    >>> ring.release(2)
    >>> ring.readable(), ring.writable()
    ((2, 1), (3, 1))
    """

    capacity: int
    first: int
    last: int

    def __init__(self, most_rows: int) -> None:
        self.capacity = 1 << (most_rows.bit_length() - 1)

    @property
    def empty(self) -> bool:
        """Whether the reader has had every row."""
        return self.first == self.last

    @inlined
    def place(self, row: int) -> int:
        """Where a row lies in the buffer."""
        return row & (self.capacity - 1)

    @inlined
    def waiting(self) -> int:
        """For the reader: how many rows it may read."""
        return int(observe(self, "last") - self.first)

    @inlined
    def room(self) -> int:
        """For the writer: how many rows it may write."""
        return int(self.capacity - (self.last - observe(self, "first")))

    @inlined
    def readable(self) -> tuple[int, int]:
        """Where the next rows to read start, and how many lie before the buffer's end."""
        start = self.place(self.first)
        return start, min(self.waiting(), self.capacity - start)

    @inlined
    def writable(self) -> tuple[int, int]:
        """Where the next rows are to be written, and how many fit before the buffer's end."""
        start = self.place(self.last)
        return start, min(self.room(), self.capacity - start)

    @inlined
    def release(self, count: int) -> None:
        """Give rows that have been read back to the writer."""
        publish(self, "first", self.first + count)

    @inlined
    def commit(self, count: int) -> None:
        """Give rows that have been written to the reader."""
        publish(self, "last", self.last + count)
