"""The `echo_canceller` block."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from pydantic import Field

from kafflow.blocks.parts.echo_views import before_and_after, findings
from kafflow.blocks.parts.framed import Framed
from kafflow.blocks.parts.streams import real_as
from kafflow.echo.diagnosis import diagnose
from kafflow.echo.layout import Layout
from kafflow.echo.processors import Cancellation, check_channels
from kafflow.graph.block import Block, Input, Ports, Report, State, Stream
from kafflow.graph.pictures import Picture
from kafflow.settings import Live


class EchoCanceller(Block):
    """Removes the echo of a loudspeaker from a microphone, at 8 to 48 kHz.

    It finds a delay of up to 1 s, and follows jumps, clock drift, distortion and changes in the
    room. The output is aligned with `mic` and as long, for which it holds back at most 32 ms.
    """

    followers = ("far",)

    far: Input = Field(description="What the loudspeakers were given: mono or stereo.")
    mic: Input = Field(description="What was recorded. Each channel is treated apart.")
    kernel: bool = Field(True, description="Learn how the loudspeaker and microphone distort.")
    suppress: Live[bool] = Field(
        True, description="Also do the work of `echo_suppressor`, with no further latency."
    )

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Single precision."""
        return real_as(inputs, np.float32)

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The output is like the microphone."""
        Layout(inputs["mic"].known_rate())
        check_channels(inputs["far"].width, inputs["mic"].width)
        return {"output": inputs["mic"]}

    def start(self, ports: Ports) -> State:
        """Allocate a fresh state."""
        far, mic = ports.inputs["far"], ports.inputs["mic"]
        layout = Layout(mic.known_rate())
        return _State(Cancellation(layout, far.width, mic.width, self.kernel, self.suppress), ports)

    def pictures(self, ports: Ports, state: _State) -> Iterator[Picture]:
        """What it removes, and what it has found out."""
        yield from before_and_after("mic")
        yield from findings(state.cancellation)


class _State(Framed):
    def __init__(self, cancellation: Cancellation, ports: Ports) -> None:
        super().__init__(cancellation, ports, "far", "mic")
        self.cancellation = cancellation

    def _report(self, recent: bool) -> Report:
        figures, notes = diagnose(self.cancellation, recent)
        return Report({**figures}, notes)

    def report(self) -> Report:
        return self._report(recent=False)

    def status(self) -> Report:
        return self._report(recent=True)
