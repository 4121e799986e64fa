"""The `audio_duplex` block."""

from collections.abc import Mapping

from pydantic import Field

from kafflow.blocks.parts import device_settings as shared
from kafflow.blocks.parts.playing import Player
from kafflow.blocks.parts.sound_device import SoundDevice
from kafflow.errors import UsageError
from kafflow.graph.block import Device, Ports, Stream
from kafflow.settings import Positive


class AudioDuplex(Player):
    """Plays its input and records its output on one sound device, in one callback.

    This has the least latency, and a fixed delay from what is played to what is recorded. The
    input may depend on the output, with no `delay` between them. With no `duration_s`, it records
    until shortly after its input ends.
    """

    breaks_loops = True

    device: shared.DeviceName = None
    rate: Positive | None = Field(
        None, le=1e6, description="Samples per second: by default the input's, or else 48,000."
    )
    channels: shared.Channels = 1
    duration_s: shared.Duration = None
    latency_ms: shared.Latency = shared.DEFAULT_LATENCY_MS

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """Both directions have one rate."""
        given = inputs["input"].real_only().rate
        rate = self.rate or given or shared.DEFAULT_RATE
        if given and given != rate:
            raise UsageError(f"its input is at {given:g} Hz, not {rate:g}; add a resample block")
        return {"output": Stream(shared.SAMPLES, self.channels, rate)}

    def start(self, ports: Ports) -> Device:
        """Nothing is opened yet."""
        heard, played = ports.outputs["output"], ports.inputs["input"]
        rate, rows = heard.known_rate(), shared.rows_in(self.duration_s, heard)
        return SoundDevice(
            self.device, rate, self.latency_ms / 1000, heard.width, played.width, rows
        )
