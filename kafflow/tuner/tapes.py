"""Records streams in memory, and plays them again."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from pydantic import InstanceOf

from kafflow.graph.block import Block, Input, Ports, Sink, Source, Stream
from kafflow.native import Array


@dataclass(eq=False)
class Tape(Sink):
    """A stream and its rows."""

    stream: Stream | None = None
    pieces: list[Array] = field(default_factory=list)

    def rows(self) -> Array:
        """All that was recorded, as (rows, width)."""
        return np.concatenate(self.pieces) if self.pieces else np.zeros((0, 1))

    def first(self, count: int) -> Tape:
        """A tape of the first rows."""
        return Tape(self.stream, [self.rows()[:count]])

    def open(self, resume_at: int) -> None:
        """Erase the tape."""
        self.pieces = []

    def write(self, arrays: Mapping[str, Array]) -> int:
        """Keep a copy."""
        self.pieces.append(arrays["input"].copy())
        return len(self.pieces)

    def close(self, failed: bool) -> None:
        """There is no file."""


class Record(Block):
    """Writes its input to a tape."""

    outputs = ()
    text_ports = ("input",)

    input: Input
    tape: InstanceOf[Tape]

    def start(self, ports: Ports) -> Sink:
        """Note what kind of stream it is."""
        self.tape.stream = ports.inputs["input"]
        return self.tape


class Play(Block):
    """Gives a tape's rows."""

    stream: InstanceOf[Stream]
    tape: InstanceOf[Tape]

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The stream as it was recorded."""
        return {"output": self.stream}

    def start(self, ports: Ports) -> Source:
        """Rewind."""
        return _Playing(self.tape.pieces)


class _Playing(Source):
    def __init__(self, pieces: list[Array]) -> None:
        self._pieces = pieces

    def read(self) -> Iterator[Mapping[str, Array]]:
        return ({"output": piece} for piece in self._pieces if len(piece))
