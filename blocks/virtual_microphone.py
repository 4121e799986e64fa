"""The `virtual_microphone` block."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import Field, field_validator

from kafflow.blocks.parts import device_settings as shared
from kafflow.blocks.parts import pulse
from kafflow.blocks.parts.libpulse import Connection
from kafflow.blocks.parts.playing import Player
from kafflow.blocks.parts.supervision import supervise_device
from kafflow.blocks.parts.virtual_source import create_virtual_source
from kafflow.errors import DeviceError
from kafflow.graph.block import Device, Ports, Stream
from kafflow.graph.live.fifo_writer import FifoWriter
from kafflow.native.callback import Callback

_MAX_BUFFER_FRAMES = 256


class VirtualMicrophone(Player):
    """Offers a stream to other programs as a microphone, on PulseAudio or PipeWire.

    The microphone exists while the graph runs, and other programs' recordings of it end with it.
    One that a killed run left behind is replaced.
    """

    outputs = ()

    name: str = Field("kafflow", description="What other programs call it.")
    latency_ms: shared.Latency = shared.DEFAULT_LATENCY_MS

    @field_validator("name")
    @classmethod
    def _is_plain_text(cls, name: str) -> str:
        # It goes inside a module's arguments, where a quote would begin further arguments.
        if not re.fullmatch(r"\w[\w .()-]{0,59}", name):
            raise ValueError(f"must be up to 60 letters, digits, spaces or . ( ) -, got {name!r}")
        return name

    def start(self, ports: Ports) -> Device:
        """Nothing is created yet."""
        return _Device(self.name, ports.inputs["input"], self.latency_ms / 1000)


class _Device(Device):
    input_channels = 0
    rows = None

    def __init__(self, title: str, stream: Stream, latency_s: float) -> None:
        self.rate = stream.known_rate()
        self.latency_s = latency_s
        self._title = title
        self._channels = stream.width

    @contextmanager
    def opened(self, callback: Callback, frames: int) -> Iterator[Callable[[], None]]:
        pulse.check_format(self.rate, self._channels)
        # Shorter buffers keep many channels within the FIFO's capacity.
        writer = FifoWriter(min(frames, _MAX_BUFFER_FRAMES), self._channels, self.rate)
        layout = round(self.rate), writer.padded_buffer.shape[1]
        with (
            Connection() as control,
            create_virtual_source(control, self._title, *layout) as source,
            Connection() as audio,
        ):
            writer.bind(audio.library, callback.function, callback.address)
            writer.attach_fifo(source.descriptor, source.capacity_bytes, self.latency_s)
            writer.context = audio.context

            def check_source() -> None:
                audio.check_connected()
                if source.name not in pulse.list_devices(control, "input"):
                    raise DeviceError(f"its source {source.name!r} was removed from the server")

            def start() -> None:
                on_timer = writer.link_callback()
                with audio.lock():
                    audio.library.pa_context_rttime_new(audio.context, 0, on_timer, writer.address)

            with supervise_device(check_source, callback):
                yield start
            # Silence follows the end of the stream through the FIFO and the server's buffers.
            time.sleep(2 * self.latency_s)
