"""The `audio_output` block."""

from kafflow.blocks.parts import device_settings as shared
from kafflow.blocks.parts.playing import Player
from kafflow.blocks.parts.sound_device import SoundDevice
from kafflow.graph.block import Device, Ports


class AudioOutput(Player):
    """Plays a stream on a sound device, at the stream's rate and with its channels.

    It clips at full scale, and plays NaN as silence. If the device's clock drifts from that of the
    graph's input, the stream is resampled to it.
    """

    outputs = ()

    device: shared.DeviceName = None
    latency_ms: shared.Latency = shared.DEFAULT_LATENCY_MS

    def start(self, ports: Ports) -> Device:
        """Nothing is opened yet."""
        played = ports.inputs["input"]
        return SoundDevice(
            self.device, played.known_rate(), self.latency_ms / 1000, output_channels=played.width
        )
