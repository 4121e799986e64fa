"""The state of a block that works on overlapping frames of audio."""

from typing import ClassVar

from kafflow.echo.framing import Framing, Hop, HopProcessor
from kafflow.echo.offset import Offset
from kafflow.echo.transform import Analysis, Synthesis
from kafflow.graph.block import Ports, State
from kafflow.native import Struct, compiled


class Framed(State):
    """Holds its first outputs back, so that its output is aligned with its input and as long."""

    lockstep: ClassVar[bool] = False
    row_for_row: ClassVar[bool] = True

    framing: Framing

    def __init__(self, processor: HopProcessor, ports: Ports, reference: str, signal: str) -> None:
        self.latency = processor.layout.latency
        windows = ports.input[reference], ports.input[signal], ports.output["output"]
        self.framing = Framing(processor, windows, aligned=True)

    def is_in_transit(self, part: Struct) -> bool:
        """The frames that are being filled and emptied, so that a reset leaves no gap."""
        return isinstance(part, Framing | Hop | Offset | Analysis | Synthesis)

    def tail(self) -> int:
        """The rows that flush the last frame."""
        return self.latency

    @compiled
    def step(self, count: int) -> tuple[int, int]:
        """Process the windows."""
        return self.framing.step(count)
