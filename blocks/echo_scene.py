"""The `echo_scene` block."""

from collections.abc import Iterator, Mapping

import numpy as np
from pydantic import Field

from kafflow.echo.simulation import simulate
from kafflow.graph.block import Block, Ports, Source, Stream
from kafflow.native import Array
from kafflow.settings import Count, Index, NonNegative, Number


class EchoScene(Block):
    """Simulates a call on an overdriven loudspeaker in a room, with synthetic voices.

    `far` is what is played. `mic` hears its `echo`, faint noise, and in the last quarter the second
    talker, `near`.
    """

    outputs = ("far", "mic", "near", "echo")

    rate: Count = Field(16000, ge=8000, le=48000, description="Samples per second.")
    duration_s: Number = Field(12.0, ge=0.1, le=300, description="The length, in seconds.")
    delay_ms: NonNegative = Field(100.0, le=10000, description="How late the echo is.")
    loudspeakers: Count = Field(1, le=2, description="Each plays a voice of its own.")
    distortion: bool = Field(True, description="Whether the loudspeakers saturate.")
    seed: Index = Field(0, description="Chooses the voices and the room.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """All but `far` are mono."""
        widths = dict.fromkeys(self.outputs, 1) | {"far": self.loudspeakers}
        return {port: Stream(np.dtype("f"), width, self.rate) for port, width in widths.items()}

    def start(self, ports: Ports) -> Source:
        """Nothing is simulated yet."""
        return _Source(self)


class _Source(Source):
    def __init__(self, block: EchoScene) -> None:
        self._block, self.rows = block, round(block.duration_s * block.rate)

    def read(self) -> Iterator[dict[str, Array]]:
        block = self._block
        scene = simulate(
            block.rate,
            block.duration_s,
            delay_s=block.delay_ms / 1000,
            loudspeakers=block.loudspeakers,
            distortion=block.distortion,
            seed=block.seed,
        )
        signals = scene._asdict().items()
        yield {port: each.reshape(len(each), -1).astype(np.float32) for port, each in signals}
