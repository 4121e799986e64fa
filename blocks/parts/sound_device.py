"""Opens the device of an audio block through libpulse if a server owns it, or else PortAudio."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from kafflow.blocks.parts import portaudio, pulse
from kafflow.blocks.parts.alsa_plugins import ServerPlugin, find_server_plugin
from kafflow.blocks.parts.devices import Direction
from kafflow.blocks.parts.libpulse import Connection
from kafflow.blocks.parts.pulse_routing import route_streams
from kafflow.blocks.parts.pulse_streams import PulseStreams
from kafflow.errors import DeviceError
from kafflow.graph.block import Device
from kafflow.graph.live.pulse_transfer import PulseTransfer
from kafflow.native.callback import Callback

type _ServerTarget = tuple[str | None, dict[Direction, pulse.Selector]]


@dataclass
class SoundDevice(Device):
    """The device that `name` selects, or the default one."""

    name: str | None
    rate: float
    latency_s: float
    input_channels: int = 0
    output_channels: int = 0
    rows: int | None = None

    @property
    def _channels(self) -> dict[Direction, int]:
        counts: dict[Direction, int] = {
            "input": self.input_channels,
            "output": self.output_channels,
        }
        return {direction: count for direction, count in counts.items() if count}

    @contextmanager
    def opened(self, callback: Callback, frames: int) -> Iterator[Callable[[], None]]:
        """Open the device, and yield the function that starts it."""
        target = self._find_server_target()
        if target is None:
            stream = portaudio.Stream(self.name, self.rate, self.latency_s, self._channels)
            with stream.open(callback, frames) as start:
                yield start
            return
        address, selectors = target
        pulse.check_format(self.rate, max(self._channels.values()))
        transfer = PulseTransfer(frames, self.input_channels, self.output_channels)
        with ExitStack() as stack:
            control = stack.enter_context(Connection(address))
            audio = stack.enter_context(Connection(address))
            transfer.bind(audio.library, callback.function, callback.address)
            streams = PulseStreams(audio, transfer, round(self.rate), self.latency_s)
            yield stack.enter_context(route_streams(control, streams, selectors, callback))

    def _find_server_target(self) -> _ServerTarget | None:
        """The server's address and devices, also where ALSA would reach them through a plugin.

        The server can move the stream of an ALSA plugin to another device, so that is bypassed.
        """
        if self.name and self.name.startswith(pulse.PREFIX):
            selector = pulse.Selector(self.name.removeprefix(pulse.PREFIX))
            return None, dict.fromkeys(self._channels, selector)
        plugins = {}
        for direction in self._channels:
            device = portaudio.find_device(self.name, direction)
            is_alsa = device.description == portaudio.ALSA
            plugin = find_server_plugin(device.name, direction) if is_alsa else None
            if plugin and _is_reachable(plugin):
                plugins[direction] = plugin
        if not plugins:
            return None
        addresses = {plugin.address for plugin in plugins.values()}
        is_direct = all(plugin.is_direct for plugin in plugins.values())
        if not is_direct or len(addresses) > 1 or len(plugins) < len(self._channels):
            raise DeviceError(
                f"the ALSA device {device.name!r} combines a sound server with other plugins or"
                " devices, so the server could move its stream; set device to"
                f" {pulse.PREFIX}{pulse.DEFAULT} or {pulse.PREFIX}NAME"
            )
        return addresses.pop(), {direction: each.selector for direction, each in plugins.items()}


def _is_reachable(plugin: ServerPlugin) -> bool:
    """Whether libpulse can connect to the plugin's server."""
    try:
        with Connection(plugin.address) as connection:
            is_pipewire = connection.get_info(lambda info: b"PipeWire" in info.name)
    except DeviceError:
        # The plugin may have a fallback device, and PipeWire may run without its Pulse server.
        return False
    return is_pipewire or plugin.plugin_type == "pulse"
