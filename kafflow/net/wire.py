"""The wire format. Every message is one frame; docs/formats.md gives the bytes."""

import struct
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from kafflow.errors import LinkError, UsageError

MAGIC, VERSION = b"KAFL", 1
MOST_FRAME_BYTES = 1 << 21
MOST_NAME_BYTES = 64
MOST_INDEX = 1 << 62
HEARTBEAT_SECONDS = 1.0

# Kinds of message. They are plain numbers, as an enum would double the cost of a small frame.
HELLO, DATA, END, HEARTBEAT, BYE = range(1, 6)
WELCOME, ACK, AGAIN, REFUSE, WAIT = range(17, 22)

# A sender's flags, then a receiver's.
ASK, RESET, VOLATILE = 1, 2, 4
ENDED, ENOUGH, DIVERGED = 1, 2, 4

_HEAD = struct.Struct("<4sBBHIIQQ")
_LABEL = struct.Struct("<8sIHHd")
_TIMESTAMPS, _PREDICTED = 1, 2
_MOST_WORDS_BYTES = 1000
HEAD_BYTES = _HEAD.size

Bytes = bytes | memoryview


class WireError(LinkError):
    """A frame is not in the wire format."""


class Mark(NamedTuple):
    """A place in a stream: the rows before it, and their digest."""

    rows: int = 0
    digest: int = 0


class Head(NamedTuple):
    """How every frame starts. `first` is the index of its first row, if it has any."""

    kind: int
    flags: int
    session: int
    rows: int
    first: int
    digest: int

    @property
    def mark(self) -> Mark:
        """Where the stream stands after this frame."""
        return Mark(self.first + self.rows, self.digest)


def head(kind: int, flags: int, session: int, mark: tuple[int, int], rows: int = 0) -> bytes:
    """The start of a frame whose `rows` end at `mark`."""
    return _HEAD.pack(MAGIC, VERSION, kind, flags, session, rows, mark[0] - rows, mark[1])


def read_head(frame: Bytes) -> Head:
    """The start of a frame, or a WireError."""
    if len(frame) < HEAD_BYTES or (fields := _HEAD.unpack_from(frame))[0] != MAGIC:
        raise WireError("it is not in kafflow's wire format")
    if fields[1] != VERSION:
        raise WireError(f"it has wire format {fields[1]}, where {VERSION} was expected")
    if fields[5] + fields[6] > MOST_INDEX:
        raise WireError("its index is out of range")
    return Head._make(fields[2:])


def refusal(session: int, reason: str) -> bytes:
    """A receiver's last word to a sender."""
    return head(REFUSE, 0, session, Mark()) + reason.encode()[:_MOST_WORDS_BYTES]


def printable(text: Bytes) -> str:
    """A peer's words, made safe for a terminal."""
    letters = bytes(text[:_MOST_WORDS_BYTES]).decode(errors="replace")
    return "".join(letter if letter.isprintable() else "?" for letter in letters)


def check_name(name: str) -> str:
    """A sender's name, or a ValueError."""
    if not name.isprintable() or not 0 < len(name.encode()) <= MOST_NAME_BYTES:
        raise ValueError(f"must be printable text of 1 to {MOST_NAME_BYTES} bytes")
    return name


class Layout(NamedTuple):
    """What a link's rows are. `predicted` ones are sent only where they surprise."""

    dtype: str
    width: int = 1
    rate: float | None = None
    timestamps: bool = False
    predicted: bool = False

    def columns(self) -> list[tuple[np.dtype[Any], int]]:
        """The type and width of the samples, and then of the timestamps if there are any."""
        return [(np.dtype(self.dtype), self.width)] + [(np.dtype("<f8"), 1)] * self.timestamps

    @property
    def row_bytes(self) -> int:
        """The size of a row, with its timestamp."""
        return sum(dtype.itemsize * width for dtype, width in self.columns())

    def label(self, name: str) -> bytes:
        """What follows the head in each of a sender's frames."""
        try:
            text = check_name(name).encode()
        except ValueError as error:
            raise UsageError(f"a sender's name {error}") from None
        traits = _TIMESTAMPS * self.timestamps | _PREDICTED * self.predicted
        fixed = _LABEL.pack(self.dtype.encode(), self.width, traits, len(text), self.rate or 0)
        return fixed + text + bytes(-len(text) % 8)

    def __str__(self) -> str:
        names = {np.dtype(code).str: np.dtype(code).name for code in "fdFD"}
        kind = names.get(self.dtype, self.dtype.lstrip("|"))
        return (
            f"{self.width} × {kind}"
            + (f" at {self.rate:.12g} Hz" if self.rate else "")
            + " with timestamps" * self.timestamps
            + " sent on surprise" * self.predicted
        )


def read_label(frame: Bytes) -> tuple[str, Layout, int]:
    """A sender's name and layout, and where the rest of its frame starts; or a WireError."""
    try:
        dtype, width, traits, length, rate = _LABEL.unpack_from(frame, HEAD_BYTES)
        start = HEAD_BYTES + _LABEL.size
        name = check_name(bytes(frame[start : start + length]).decode())
    except struct.error, ValueError:
        raise WireError("its sender's name or type is malformed") from None
    traits = bool(traits & _TIMESTAMPS), bool(traits & _PREDICTED)
    layout = Layout(printable(dtype.rstrip(b"\0")), width, rate or None, *traits)
    return name, layout, start + length + -length % 8


class Greeting(BaseModel):
    """The rest of a HELLO.

    `origin` is 0 if the sender would give the same rows again, and otherwise tells its runs apart.
    `process` tells two senders of one name apart. `notes` is for the layers above.
    """

    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    live: bool = False
    names: tuple[str, ...] = ()
    dated: bool = False
    tolerance: Annotated[float, Field(ge=0)] = 0.0
    origin: Annotated[int, Field(ge=0, lt=1 << 63)] = 0
    process: int = 0
    notes: str = ""


def read_greeting(text: Bytes) -> Greeting:
    """The rest of a HELLO, or a WireError."""
    try:
        return Greeting.model_validate_json(bytes(text))
    except ValidationError:
        raise WireError("its greeting is malformed") from None
