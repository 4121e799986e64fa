"""A microphone for other programs: a source of the sound server that reads a FIFO.

It has no sink. The server could make a sink the default, or move other programs' playback to it,
and the microphone would then carry their audio.
"""

import fcntl
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from kafflow.blocks.parts import libpulse, pulse
from kafflow.blocks.parts.c_library import decode_string
from kafflow.blocks.parts.libpulse import Connection, ModuleInfo, SourceOutputInfo
from kafflow.errors import DeviceError, UsageError

_DIRECTORY_PREFIX = "kafflow-microphone-"
_FIFO_BYTES = 1 << 20


class VirtualSource(NamedTuple):
    """A source's name in the server, and a descriptor of its FIFO for reading and writing."""

    name: str
    descriptor: int
    capacity_bytes: int


class _Module(NamedTuple):
    module_index: int
    arguments: str
    owner: str


@contextmanager
def create_virtual_source(
    control: Connection, title: str, rate: int, channels: int
) -> Iterator[VirtualSource]:
    """Offer a source of float32 frames. `title` must contain no quote or backslash."""
    name = re.sub(r"[^A-Za-z0-9]", "_", title)
    owner = f"{name}:{os.getpid()}"
    for other in {module.owner for module in _list_modules(control)}:
        if other.startswith(f"{name}:") and pulse.is_orphaned(other):
            remove_virtual_source(control, other)
    if name in pulse.list_devices(control, "input"):
        raise UsageError(f"there is a microphone called {title!r} already; choose another name")
    with ExitStack() as stack:
        # The server makes the FIFO accessible to all users, so its directory must not be.
        directory = stack.enter_context(
            tempfile.TemporaryDirectory(
                prefix=_DIRECTORY_PREFIX, dir=os.environ.get("XDG_RUNTIME_DIR") or None
            )
        )
        path = Path(directory, "fifo")
        stack.callback(_remove_if_connected, control, owner)
        arguments = (
            f'source_name={name} file="{path}" format=float32le rate={rate} channels={channels}'
            f" source_properties=\"device.description='{title}' {pulse.OWNER_PROPERTY}={owner}\""
        )
        try:
            control.load_module("module-pipe-source", arguments)
            descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        except (DeviceError, OSError) as error:
            raise DeviceError(
                f"{error}; the server must run as this user, and have access to {directory}"
            ) from None
        stack.callback(os.close, descriptor)
        # If the user's quota of pipe memory is used up, the FIFO keeps its default capacity.
        with suppress(PermissionError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, _FIFO_BYTES)
        # PipeWire lists the source only after it has replied.
        libpulse.wait_until(lambda: name in pulse.list_devices(control, "input"))
        yield VirtualSource(name, descriptor, fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ))


def remove_virtual_source(control: Connection, owner: str) -> None:
    """Unload the source whose `pulse.OWNER_PROPERTY` is `owner`, and end the recordings of it.

    The server would otherwise move those recordings to another microphone, or to a monitor.
    """

    def list_source_indices() -> list[int]:
        sources = pulse.list_devices(control, "input").values()
        return [source.device_index for source in sources if source.owner == owner]

    sources = list_source_indices()
    modules = [module for module in _list_modules(control) if module.owner == owner]
    recordings = control.list_info(
        "source_output", SourceOutputInfo, lambda info: (info.index, info.source)
    )
    # The requests go out together, so that no program can start a new recording between them.
    with control.lock():
        for index, source in recordings:
            if source in sources:
                control.send_request("pa_context_kill_source_output", control.context, index)
        for module in reversed(modules):
            control.send_request("pa_context_unload_module", control.context, module.module_index)
    libpulse.wait_until(lambda: not list_source_indices())
    for module in modules:
        if match := re.search(rf'file="([^"]*/{_DIRECTORY_PREFIX}\w+)/fifo"', module.arguments):
            # The server deletes the FIFO, which leaves the directory of a killed run empty.
            with suppress(OSError):
                os.rmdir(match[1])


def _remove_if_connected(control: Connection, owner: str) -> None:
    # A server that has stopped has no modules left.
    with suppress(DeviceError):
        remove_virtual_source(control, owner)


def _list_modules(control: Connection) -> list[_Module]:
    """The modules of all virtual microphones."""

    def convert(info: ModuleInfo) -> _Module:
        arguments = decode_string(info.argument)
        match = re.search(rf"{re.escape(pulse.OWNER_PROPERTY)}=(\w+:\d+)", arguments)
        return _Module(info.index, arguments, match[1] if match else "")

    return [module for module in control.list_info("module", ModuleInfo, convert) if module.owner]
