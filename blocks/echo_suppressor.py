"""The `echo_suppressor` block."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.echo_views import before_and_after
from kafflow.blocks.parts.framed import Framed
from kafflow.blocks.parts.streams import real_as
from kafflow.echo.diagnosis import gap_notes
from kafflow.echo.layout import Layout
from kafflow.echo.processors import Suppression
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.graph.pictures import Picture


class EchoSuppressor(Block):
    """Removes the echo that any canceller has left, and fills the holes with comfort noise.

    The output is aligned with `input` and as long, for which it holds back at most 32 ms. After
    `echo_canceller`, prefer that block's `suppress`, which shares its frames and its knowledge.
    """

    followers = ("mic",)

    input: Input = Field(description="The canceller's output.")
    mic: Input = Field(description="The canceller's input, aligned with its output.")

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Single precision."""
        return real_as(inputs, np.float32)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The output is like both inputs."""
        Layout(inputs["input"].known_rate())
        return super().connect(inputs)

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        stream = ports.inputs["input"]
        return _State(Suppression(Layout(stream.known_rate()), stream.width), ports)

    def pictures(self, ports: Ports, state: State) -> Iterator[Picture]:
        """What it removes."""
        return before_and_after("input")


class _State(Framed):
    def __init__(self, suppression: Suppression, ports: Ports) -> None:
        super().__init__(suppression, ports, "mic", "input")
        self._suppression = suppression

    def report(self) -> Report:
        return Report(notes=list(gap_notes(self._suppression)))
