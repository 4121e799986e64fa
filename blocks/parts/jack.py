"""A second, inactive JACK client, which sees what PortAudio does not report."""

from ctypes import POINTER, c_char_p, c_int, c_ulong
from ctypes import c_void_p as c_pointer
from itertools import takewhile

from kafflow.blocks.parts.c_library import Prototypes, decode_string, load_library
from kafflow.blocks.parts.devices import Direction
from kafflow.errors import DeviceError

_PROTOTYPES: Prototypes = {
    "jack_client_open": (c_pointer, c_char_p, c_int, c_pointer),
    "jack_client_close": (c_int, c_pointer),
    "jack_get_client_name": (c_char_p, c_pointer),
    "jack_get_uuid_for_client_name": (c_pointer, c_pointer, c_char_p),
    "jack_get_ports": (POINTER(c_char_p), c_pointer, c_char_p, c_char_p, c_ulong),
    "jack_free": (None, c_pointer),
}
_NO_START_SERVER = 0x1
# A recording connects to the device's output ports, and playback to its input ports.
_PORT_FLAGS: dict[Direction, int] = {"input": 0x2, "output": 0x1}


class JackObserver:
    """A client that has no ports and takes no part in processing."""

    def __init__(self) -> None:
        self._library = load_library("libjack.so.0", _PROTOTYPES)
        self._client = self._library.jack_client_open(b"kafflow-observer", _NO_START_SERVER, None)

    def is_server_running(self) -> bool:
        """Whether the server replies to a request."""
        if not self._client:
            return False
        name = self._library.jack_get_client_name(self._client)
        uuid = self._library.jack_get_uuid_for_client_name(self._client, name)
        self._library.jack_free(uuid)
        return bool(uuid)

    def list_ports(self, direction: Direction) -> list[str]:
        """The full names of all audio ports that a stream in `direction` can connect to."""
        if not self._client:
            return []
        ports = self._library.jack_get_ports(self._client, None, b"audio", _PORT_FLAGS[direction])
        names = [decode_string(name) for name in takewhile(bool, ports)] if ports else []
        self._library.jack_free(ports)
        return names

    def find_device_ports(self, device: str, direction: Direction, channels: int) -> list[str]:
        """The ports that PortAudio will connect to for `device`. They must be that device's."""
        # PortAudio takes the first ports whose names contain, rather than start with, "device:".
        ports = [port for port in self.list_ports(direction) if f"{device}:" in port][:channels]
        for port in ports:
            if not port.startswith(f"{device}:"):
                raise DeviceError(
                    f"PortAudio would connect to the JACK port {port!r} instead of the client"
                    f" {device!r}; rename one of the two clients"
                )
        return ports

    def check_ports(self, ports: list[str], direction: Direction) -> None:
        """Raise a `DeviceError` if any of `ports` is gone. JACK would deliver silence."""
        if removed := sorted(set(ports) - set(self.list_ports(direction))):
            raise DeviceError(
                f"its JACK port {removed[0]!r} was removed; its client or the server has stopped"
            )

    def close(self) -> None:
        """Leave a server that is still running."""
        self._library.jack_client_close(self._client)
        self._client = None
