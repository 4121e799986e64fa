"""The `audio_input` block."""

from collections.abc import Mapping

from pydantic import Field

from kafflow.blocks.parts import device_settings as shared
from kafflow.blocks.parts.sound_device import SoundDevice
from kafflow.graph.block import Block, Device, Ports, Stream
from kafflow.settings import Positive


class AudioInput(Block):
    """Records from a sound device, until the run is stopped or for `duration_s`.

    Of several inputs, the first sets the graph's pace. The others are delayed by their
    `latency_ms`, and resampled if their clocks drift from its clock.
    """

    device: shared.DeviceName = None
    rate: Positive = Field(shared.DEFAULT_RATE, le=1e6, description="Samples per second.")
    channels: shared.Channels = 1
    duration_s: shared.Duration = None
    latency_ms: shared.Latency = shared.DEFAULT_LATENCY_MS

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The stream as declared. The device is not looked for until the graph runs."""
        return {"output": Stream(shared.SAMPLES, self.channels, self.rate)}

    def start(self, ports: Ports) -> Device:
        """Nothing is opened yet."""
        rows = shared.rows_in(self.duration_s, ports.outputs["output"])
        return SoundDevice(self.device, self.rate, self.latency_ms / 1000, self.channels, rows=rows)
