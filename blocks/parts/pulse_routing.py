"""Keeps a block's streams on the devices that the user chose, as the server's devices change."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from kafflow.blocks.parts import pulse
from kafflow.blocks.parts.devices import Direction
from kafflow.blocks.parts.libpulse import Connection
from kafflow.blocks.parts.pulse import Selector, ServerDevice, ServerState
from kafflow.blocks.parts.pulse_streams import PulseStreams
from kafflow.blocks.parts.supervision import supervise_device
from kafflow.blocks.parts.virtual_source import remove_virtual_source
from kafflow.errors import DeviceError
from kafflow.native.callback import Callback


class _Route:
    """The device for one direction of a block."""

    def __init__(self, control: Connection, direction: Direction, selector: Selector) -> None:
        self._control = control
        self._direction = direction
        self._follows_default = selector.name == pulse.DEFAULT
        self.follows_playback = selector.name == pulse.PLAYING and direction == "input"
        state = ServerState.query(control, direction)
        # The virtual microphone of a killed run is silent, and may still be the default source.
        while pulse.is_orphaned(owner := state.select_device(selector).owner):
            remove_virtual_source(control, owner)
            state = ServerState.query(control, direction)
        self.device = state.select_device(selector)
        self._default_name = state.default_name

    def update_device(self, is_connected: bool) -> bool:
        """Set `device`, and return whether the stream must connect to it anew."""
        if not (is_connected or self.follows_playback):
            raise self._make_removal_error()
        if not (self.follows_playback or self._follows_default):
            return False
        state = ServerState.query(self._control, self._direction)
        if self.follows_playback:
            device = state.find_playback_monitor()
        else:
            device = self._find_chosen_default(state)
        if device is None or (is_connected and device.device_index == self.device.device_index):
            return False
        self.device = device
        return True

    def _find_chosen_default(self, state: ServerState) -> ServerDevice | None:
        """The new default, unless it is a fallback, a monitor or a virtual microphone."""
        previous_name = self._default_name
        self._default_name = state.default_name
        if state.default_name == previous_name:
            return None
        present = {name: each for name, each in state.devices.items() if each.is_plugged_in}
        if self.device.name not in present:
            raise self._make_removal_error()
        default = present.get(state.default_name)
        return default if default and default.is_regular and previous_name in present else None

    def _make_removal_error(self) -> DeviceError:
        return DeviceError(
            f"its {self._direction} device {self.device.listing.name!r} was removed or"
            " disconnected; no other device was used in its place"
        )


@contextmanager
def route_streams(
    control: Connection,
    streams: PulseStreams,
    selectors: Mapping[Direction, Selector],
    callback: Callback,
) -> Iterator[Callable[[], None]]:
    """Connect `streams` to the selected devices, and yield the function that starts them."""
    routes = {direction: _Route(control, direction, each) for direction, each in selectors.items()}
    is_started = False

    def connect() -> None:
        streams.connect({direction: route.device for direction, route in routes.items()})

    def start() -> None:
        nonlocal is_started
        streams.start()
        is_started = True

    def update_routes() -> None:
        if not is_started:
            return
        control.check_connected()
        changed = [
            route
            for direction, route in routes.items()
            if route.update_device(streams.is_connected(direction))
        ]
        if not changed:
            return
        try:
            connect()
        except DeviceError:
            # If the new default sink has just gone too, the next update tries its successor.
            if not all(route.follows_playback for route in routes.values()):
                raise
        else:
            streams.start()

    try:
        connect()
        with supervise_device(update_routes, callback):
            yield start
        streams.drain()
    finally:
        streams.disconnect()
