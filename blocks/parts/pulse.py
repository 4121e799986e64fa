"""The sources and sinks of a PulseAudio or PipeWire server, and which of them a name selects."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from kafflow.blocks.parts.c_library import decode_string
from kafflow.blocks.parts.devices import MAX_RATE_ERROR, Direction, Listing, choose
from kafflow.blocks.parts.libpulse import (
    INVALID_INDEX,
    MAX_CHANNELS,
    Connection,
    DeviceInfo,
    ServerInfo,
)
from kafflow.errors import DeviceError, UsageError

PREFIX = "pulse:"
DEFAULT = "default"
PLAYING = "playing"
# The property of a virtual microphone that holds its name and the ID of its process.
OWNER_PROPERTY = "kafflow.owner"
_KINDS: dict[Direction, str] = {"input": "source", "output": "sink"}
_PORT_UNPLUGGED = 1


class Selector(NamedTuple):
    """A device as the user named it: `DEFAULT`, `PLAYING`, a name or, unless exact, part of one."""

    name: str
    is_exact: bool = False


class ServerDevice(NamedTuple):
    """A source or sink. `monitored_sink` is empty unless it is a monitor source."""

    name: str
    device_index: int
    listing: Listing
    monitored_sink: str
    owner: str
    is_plugged_in: bool

    @property
    def is_regular(self) -> bool:
        """Whether it is neither a monitor nor one of kafflow's virtual microphones."""
        return not (self.monitored_sink or self.owner)


def check_format(rate: float, channels: int) -> None:
    """Raise a `UsageError` if no stream of the server can have this format."""
    if channels > MAX_CHANNELS:
        raise UsageError(
            f"channels must be at most {MAX_CHANNELS} on PulseAudio or PipeWire, got {channels}"
        )
    if abs(round(rate) / rate - 1) > MAX_RATE_ERROR:
        raise UsageError(f"rate must be an integer on PulseAudio or PipeWire, got {rate:g}")


def is_orphaned(owner: str) -> bool:
    """Whether the process in a value of `OWNER_PROPERTY` has exited."""
    return bool(owner) and not os.path.exists(f"/proc/{owner.rpartition(':')[2]}")


def list_devices(connection: Connection, direction: Direction) -> dict[str, ServerDevice]:
    """The sources or the sinks, by name."""

    def convert(info: DeviceInfo) -> ServerDevice:
        name = decode_string(info.name)
        is_source = direction == "input"
        spec = info.sample_spec
        widths: tuple[int, int] = (spec.channels, 0) if is_source else (0, spec.channels)
        is_monitor = is_source and info.monitor_index != INVALID_INDEX
        owner = connection.library.pa_proplist_gets(info.properties, OWNER_PROPERTY.encode())
        return ServerDevice(
            name,
            info.index,
            Listing(name, PREFIX + name, decode_string(info.description), *widths, spec.rate),
            decode_string(info.monitor_name) if is_monitor else "",
            decode_string(owner),
            not info.active_port or info.active_port.contents.available != _PORT_UNPLUGGED,
        )

    devices = connection.list_info(_KINDS[direction], DeviceInfo, convert)
    return {device.name: device for device in devices}


def listings() -> list[Listing]:
    """Every source and sink."""
    with Connection() as connection:
        return [
            device.listing
            for direction in _KINDS
            for device in list_devices(connection, direction).values()
        ]


@dataclass
class ServerState:
    """The server's defaults, and its devices for one direction."""

    direction: Direction
    defaults: dict[Direction, str]
    devices: dict[str, ServerDevice]

    @classmethod
    def query(cls, connection: Connection, direction: Direction) -> ServerState:
        """The present state."""

        def convert(info: ServerInfo) -> dict[Direction, str]:
            return {
                "input": decode_string(info.default_source),
                "output": decode_string(info.default_sink),
            }

        # In this order, a device whose removal changed the default is never listed.
        defaults = connection.get_info(convert)
        return cls(direction, defaults, list_devices(connection, direction))

    @property
    def default_name(self) -> str:
        """The name of the default device for this direction."""
        return self.defaults[self.direction]

    def find_playback_monitor(self) -> ServerDevice | None:
        """The monitor of the default sink."""
        monitors = (device for device in self.devices.values() if device.monitored_sink)
        return next((m for m in monitors if m.monitored_sink == self.defaults["output"]), None)

    def select_device(self, selector: Selector) -> ServerDevice:
        """The device that `selector` names, or an error."""
        kind = _KINDS[self.direction]
        if selector.name == DEFAULT:
            device = self.devices.get(self.default_name)
            has_microphone = any(each.is_regular for each in self.devices.values())
            if device and device == self.find_playback_monitor() and not has_microphone:
                raise DeviceError(
                    f"there is no microphone, so the default source is the monitor {device.name!r};"
                    f" connect one, or name {PREFIX}{PLAYING} to record what is played"
                )
        elif selector.name == PLAYING and self.direction == "input":
            device = self.find_playback_monitor()
        elif selector.is_exact:
            device = self.devices.get(selector.name)
        else:
            candidates = [each.listing for each in self.devices.values()]
            device = self.devices[str(choose(selector.name, self.direction, candidates).key)]
        if device is None:
            raise DeviceError(
                f"the sound server has no {kind} for {selector.name!r}; see `kafflow devices`"
            )
        return device
