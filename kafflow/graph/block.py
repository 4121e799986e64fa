"""What a block is: its settings, its ports, and the state that does its work."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from kafflow.errors import UsageError
from kafflow.graph.summary import Figures
from kafflow.native import Array, Struct, Window
from kafflow.native.callback import Callback
from kafflow.settings import Location, Positive, Settings, within

if TYPE_CHECKING:
    from kafflow.graph.edges.pump import Pump
    from kafflow.graph.pictures import Picture

MOST_CHANNELS = 1 << 16
STANDARD_STREAM = Path("-")


class Role(Enum):
    """Marks the settings that the graph itself must understand."""

    PORT = auto()
    READS = auto()
    WRITES = auto()


Input = Annotated[str, Role.PORT]
InputPath = Annotated[Path, Role.READS]
OutputPath = Annotated[Path, Role.WRITES]
Rate = Annotated[Positive | None, Field(description="Samples per second.")]
SampleType = Literal["float32", "float64", "complex64", "complex128"]


@dataclass(frozen=True)
class Stream:
    """What flows along a connection: rows of `width` numbers, at `rate` rows a second if known.

    `names` are the channels' titles, where a table gave them. The numbers of a `dated` stream are
    seconds since 1970, as the clock on the wall showed them. A stream of text has NumPy's type
    `S`: UTF-8, padded with zeros to a multiple of eight bytes. `newest_first` marks all that stems
    from a table that ran that way: it flows oldest first, and a table sink turns it round again.
    """

    dtype: np.dtype[Any]
    width: int = 1
    rate: float | None = None
    names: tuple[str, ...] = ()
    dated: bool = False
    newest_first: bool = False

    @property
    def is_text(self) -> bool:
        """Whether its cells are text, which only some ports take."""
        return self.dtype.kind == "S"

    def known_rate(self) -> float:
        """The rate, for a block that cannot do without."""
        if self.rate is None:
            raise UsageError("its input has no rate; give one to the source")
        return self.rate

    def real_only(self) -> Self:
        """This stream, for a block that cannot take complex numbers."""
        if self.dtype.kind == "c":
            raise UsageError(f"it takes real numbers, but its input is {self.dtype}")
        return self

    def __str__(self) -> str:
        kind = "text" if self.is_text else self.dtype
        return f"{self.width} × {kind}" + (f" at {self.rate:g} Hz" if self.rate else "")


@dataclass(frozen=True)
class Ports:
    """A block's connections, as `Block.start` sees them.

    `inputs` and `outputs` give each port's stream, and `input` and `output` its window. A port in
    a list or a mapping is named like `inputs.0`. `wanted` names the outputs that something reads.
    """

    name: str
    inputs: Mapping[str, Stream]
    outputs: Mapping[str, Stream]
    wanted: frozenset[str]
    in_loop: bool
    input: Mapping[str, Window]
    output: Mapping[str, Window]


@dataclass
class Report:
    """What a block has to say in the closing summary."""

    figures: Figures = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class State(Struct):
    """The compiled state of a block.

    `step` finds `count` rows in each of its windows, and fills those of its outputs. If `lockstep`
    is false, the inputs' and the outputs' windows differ in length, and `step` returns how many
    rows it took and how many it made.
    """

    lockstep: ClassVar[bool] = True

    def step(self, count: int) -> tuple[int, int] | None:
        """Process the windows."""
        raise NotImplementedError

    @property
    def row_for_row(self) -> bool:
        """Whether row n of its outputs belongs to row n of its inputs, however late it is made."""
        return self.lockstep

    def is_in_transit(self, part: Struct) -> bool:
        """Whether a struct within it remembers only rows on their way, which a reset leaves."""
        return False

    def tail(self) -> int | None:
        """How many rows of padding to take after the inputs end; for a source, its length."""
        return 0

    def report(self) -> Report:
        """The figures so far."""
        return Report()

    def status(self) -> Report:
        """The figures of the last moment, for a live meter. It may be called during a step."""
        return Report()

    @property
    def needs_attending(self) -> bool:
        """Whether `step` may stop for `attend`, which nothing calls beside a sound device."""
        return type(self).attend is not State.attend

    def attend(self) -> bool:
        """Do in Python, such as allocating, what `step` has stopped for. Returns whether it had."""
        return False

    def close(self) -> None:
        """Called when a run ends well, or is stopped."""


class Edge:
    """The state of a block that works in Python, on many rows at a time, between compiled runs."""

    def report(self) -> Report:
        """The figures so far."""
        return Report()

    def status(self) -> Report:
        """The figures of the last moment, for any thread. A link counts its `connected` peers."""
        return Report()

    def pump(self) -> type[Pump] | None:
        """What serves it, if that is not the usual pump for its kind."""
        return None


class Source(Edge):
    """Brings samples in. `rows` is how many there will be, where that is known.

    One that is `fleeting` cannot give its rows again, and nor can any that reads a pipe. They are
    journalled with the state, and a later `read` is taken to go on from them. Stopping an
    `endless` one is a run's normal end.
    """

    rows: int | None = None
    fleeting = False
    endless = False

    def read(self) -> Iterator[Mapping[str, Array] | None]:
        """Successive (rows, width) arrays for the first output and each wanted one.

        A source that would have to wait gives None, so that the rows before can go through.
        """
        raise NotImplementedError

    def wait(self, seconds: float) -> None:
        """After a None from `read`: return as soon as there is more, or when the time is up."""
        raise NotImplementedError


class Sink(Edge):
    """Takes samples out. It must touch nothing until it is opened.

    One that cannot add to what an earlier run wrote gives the reason in `unresumable`.
    """

    unresumable: str | None = None

    def open(self, resume_at: int) -> None:
        """Begin afresh, or at a position that `write` returned if that is not 0."""
        raise NotImplementedError

    def write(self, arrays: Mapping[str, Array]) -> int:
        """Take a (rows, width) array for each input, and return the position now reached.

        The arrays are reused afterwards.
        """
        raise NotImplementedError

    def flush(self) -> int | None:
        """Pass all that it holds back to its `Destination`, as a valid file if it can.

        Returns the position now reached, or None if that is what `write` last returned.
        """
        return None

    def close(self, failed: bool) -> None:
        """Leave a valid file."""
        raise NotImplementedError


class Transform(Edge):
    """Maps samples to samples."""

    def apply(self, arrays: Mapping[str, Array]) -> Mapping[str, Array]:
        """The outputs for at most one buffer of the inputs."""
        raise NotImplementedError


class Caller(Edge):
    """Stands for the program that calls `Graph.process`."""


class Device(Edge):
    """A sound device, which makes its graph a live one. Its streams are float32.

    It records its block's output, for `rows` rows if that is given, and plays its block's input.
    `latency_s` is how late a buffer may be without a gap in the sound.
    """

    rate: float
    latency_s: float
    input_channels: int
    rows: int | None

    def opened(self, callback: Callback, frames: int) -> AbstractContextManager[Callable[[], None]]:
        """Hold the device, for buffers of `frames` rows. It gives the function that starts it."""
        raise NotImplementedError


class Block(Settings):
    """A node of a graph. Its fields are its settings; those of type `Input` are its ports.

    A block goes on until all of its inputs have ended, and reads `padding` from any that ends
    early. The ports in `followers` never keep it going, and only those in `text_ports` take text.
    A bare block name means its first output. One that `only_checks` is connected, but not started.
    `to_speed_up` is the advice given when the block is too slow for a live graph. The settings in
    `incidental` do not bear on its results, and may change between the runs that share a state.
    """

    package: ClassVar[str] = "kafflow.blocks"
    outputs: ClassVar[tuple[str, ...] | None] = ("output",)
    followers: ClassVar[tuple[str, ...]] = ()
    text_ports: ClassVar[tuple[str, ...]] = ()
    incidental: ClassVar[tuple[str, ...]] = ()
    padding: ClassVar[float] = 0.0
    breaks_loops: ClassVar[bool] = False
    only_checks: ClassVar[bool] = False
    to_speed_up: ClassVar[str] = "lower the rate, or give it fewer channels"

    @classmethod
    def settings_in_role(
        cls, role: Role, settings: Mapping[str, Any]
    ) -> Iterator[tuple[Location, Any]]:
        """Each value given for a port or a file, with its place. They need not be valid."""
        for name, info in cls.model_fields.items():
            if role not in (*info.metadata, *within(info.annotation)):
                continue
            value = settings.get(name)
            if isinstance(value, Mapping):
                yield from (((name, key), item) for key, item in value.items())
            elif isinstance(value, list | tuple):
                yield from (((name, index), item) for index, item in enumerate(value))
            elif value is not None:
                yield (name,), value

    @classmethod
    def compile_edge(cls) -> None:
        """Compile ahead of time whatever its `Edge` will call, if anything."""

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any] | None:
        """The type to which all inputs of numbers are converted, or None to leave them."""
        return np.result_type(*(stream.dtype for stream in inputs.values()))

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The outputs' streams, or a UsageError. The inputs already agree in type and rate."""
        if len({stream.width for stream in inputs.values()}) > 1:
            widths = " and ".join(str(stream.width) for stream in inputs.values())
            raise UsageError(f"its inputs must have one width, but their widths are {widths}")
        return dict.fromkeys(self.outputs or (), next(iter(inputs.values())))

    def start(self, ports: Ports) -> State | Edge:
        """Allocate a fresh state."""
        raise NotImplementedError

    def pictures(self, ports: Ports, state: Any) -> Iterable[Picture]:
        """What a report or a monitor is to show of this block. `state` is what `start` gave."""
        return ()

    def resampler(self, source: str, rate: float) -> Block | None:
        """For a source whose rate is incidental: a block that brings it to another rate."""
        return None
