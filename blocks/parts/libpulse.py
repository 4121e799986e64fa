"""A ctypes binding of libpulse, the client library of PulseAudio and of PipeWire's Pulse server."""

import ctypes
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint8, c_uint32, c_uint64
from ctypes import c_void_p as c_pointer
from functools import cache
from typing import Any

from kafflow.blocks.parts.c_library import Prototypes, load_library
from kafflow.errors import DeviceError

MAX_CHANNELS = 32
INVALID_INDEX = 0xFFFFFFFF
_TIMEOUT_S = 10
_POLL_INTERVAL_S = 0.002
_CONTEXT_READY = 4
_OPERATION_RUNNING = 0


class SampleSpec(ctypes.Structure):
    """`pa_sample_spec`."""

    _fields_ = (("format", c_int), ("rate", c_uint32), ("channels", c_uint8))


class ChannelMap(ctypes.Structure):
    """`pa_channel_map`. `pa_cvolume` has the same layout."""

    _fields_ = (("channels", c_uint8), ("values", c_uint32 * MAX_CHANNELS))


class BufferAttributes(ctypes.Structure):
    """`pa_buffer_attr`, in bytes."""

    _fields_ = tuple(
        (name, c_uint32) for name in ("maxlength", "tlength", "prebuf", "minreq", "fragsize")
    )


class ServerInfo(ctypes.Structure):
    """The leading fields of `pa_server_info`."""

    _fields_ = (
        *((name, c_char_p) for name in ("user", "host", "version", "name")),
        ("sample_spec", SampleSpec),
        ("default_sink", c_char_p),
        ("default_source", c_char_p),
    )


class PortInfo(ctypes.Structure):
    """The leading fields of `pa_source_port_info` and `pa_sink_port_info`."""

    _fields_ = (
        ("name", c_char_p),
        ("description", c_char_p),
        ("priority", c_uint32),
        ("available", c_int),
    )


class DeviceInfo(ctypes.Structure):
    """The leading fields of `pa_source_info` and `pa_sink_info`, which have one layout."""

    _fields_ = (
        ("name", c_char_p),
        ("index", c_uint32),
        ("description", c_char_p),
        ("sample_spec", SampleSpec),
        ("channel_map", ChannelMap),
        ("owner_module", c_uint32),
        ("volume", ChannelMap),
        ("mute", c_int),
        ("monitor_index", c_uint32),
        ("monitor_name", c_char_p),
        ("latency", c_uint64),
        ("driver", c_char_p),
        ("flags", c_int),
        ("properties", c_pointer),
        ("configured_latency", c_uint64),
        *((name, c_uint32) for name in ("base_volume", "state", "steps", "card", "port_count")),
        ("ports", c_pointer),
        ("active_port", POINTER(PortInfo)),
    )


class ModuleInfo(ctypes.Structure):
    """The leading fields of `pa_module_info`."""

    _fields_ = (("index", c_uint32), ("name", c_char_p), ("argument", c_char_p))


class SourceOutputInfo(ctypes.Structure):
    """The leading fields of `pa_source_output_info`."""

    _fields_ = (
        ("index", c_uint32),
        ("name", c_char_p),
        *((name, c_uint32) for name in ("owner_module", "client", "source")),
    )


_ResultCallback = CFUNCTYPE(None, c_pointer, c_uint32, c_pointer)
_InfoCallback = CFUNCTYPE(None, c_pointer, c_pointer, c_pointer)
_ListCallback = CFUNCTYPE(None, c_pointer, c_pointer, c_int, c_pointer)
_PROTOTYPES: Prototypes = {
    "pa_threaded_mainloop_new": (c_pointer,),
    "pa_threaded_mainloop_get_api": (c_pointer, c_pointer),
    "pa_threaded_mainloop_start": (c_int, c_pointer),
    **{
        f"pa_threaded_mainloop_{name}": (None, c_pointer)
        for name in ("stop", "free", "lock", "unlock")
    },
    "pa_context_new": (c_pointer, c_pointer, c_char_p),
    "pa_context_connect": (c_int, c_pointer, c_char_p, c_int, c_pointer),
    "pa_context_disconnect": (None, c_pointer),
    "pa_context_unref": (None, c_pointer),
    "pa_context_get_state": (c_int, c_pointer),
    "pa_context_errno": (c_int, c_pointer),
    "pa_context_get_server_info": (c_pointer, c_pointer, c_pointer, c_pointer),
    **{
        f"pa_context_get_{kind}_info_list": (c_pointer, c_pointer, c_pointer, c_pointer)
        for kind in ("source", "sink", "module", "source_output")
    },
    "pa_context_load_module": (c_pointer, c_pointer, c_char_p, c_char_p, c_pointer, c_pointer),
    "pa_context_unload_module": (c_pointer, c_pointer, c_uint32, c_pointer, c_pointer),
    "pa_context_kill_source_output": (c_pointer, c_pointer, c_uint32, c_pointer, c_pointer),
    "pa_context_rttime_new": (c_pointer, c_pointer, c_uint64, c_pointer, c_pointer),
    "pa_operation_get_state": (c_int, c_pointer),
    "pa_operation_cancel": (None, c_pointer),
    "pa_operation_unref": (None, c_pointer),
    "pa_strerror": (c_char_p, c_int),
    "pa_proplist_gets": (c_char_p, c_pointer, c_char_p),
    "pa_channel_map_init_extend": (c_pointer, POINTER(ChannelMap), c_uint32, c_int),
    "pa_stream_new": (c_pointer, c_pointer, c_char_p, POINTER(SampleSpec), POINTER(ChannelMap)),
    "pa_stream_connect_record": (c_int, c_pointer, c_char_p, POINTER(BufferAttributes), c_int),
    "pa_stream_connect_playback": (
        *(c_int, c_pointer, c_char_p, POINTER(BufferAttributes)),
        *(c_int, c_pointer, c_pointer),
    ),
    "pa_stream_disconnect": (c_int, c_pointer),
    "pa_stream_unref": (None, c_pointer),
    "pa_stream_get_state": (c_int, c_pointer),
    "pa_stream_get_device_index": (c_uint32, c_pointer),
    "pa_stream_writable_size": (c_size_t, c_pointer),
    "pa_stream_write": (c_int, c_pointer, c_char_p, c_size_t, c_pointer, c_uint64, c_int),
    "pa_stream_cork": (c_pointer, c_pointer, c_int, c_pointer, c_pointer),
    "pa_stream_drain": (c_pointer, c_pointer, c_pointer, c_pointer),
    **{
        f"pa_stream_set_{event}_callback": (None, c_pointer, c_pointer, c_pointer)
        for event in ("read", "write", "underflow", "overflow")
    },
}


@cache
def load_libpulse() -> ctypes.CDLL:
    """The library, with the prototypes of the functions in use."""
    try:
        return load_library("libpulse.so.0", _PROTOTYPES)
    except OSError:
        raise DeviceError(
            "libpulse is not installed; run: sudo apt install libpulse0"
            " (Fedora: sudo dnf install pulseaudio-libs)"
        ) from None


def wait_until(condition: Callable[[], bool]) -> None:
    """Poll `condition`, which depends on a reply from the server."""
    # Polls are counted, because the clock also advances while the process is suspended.
    for _ in range(round(_TIMEOUT_S / _POLL_INTERVAL_S)):
        if condition():
            return
        time.sleep(_POLL_INTERVAL_S)
    raise DeviceError(f"the PulseAudio or PipeWire server did not reply within {_TIMEOUT_S} s")


class Connection(ExitStack):
    """A connection to the server at `address`, or the default one, with its own event thread.

    `get_info`, `list_info` and `load_module` run Python on that thread, so a connection that
    carries audio must not use them.
    """

    def __init__(self, address: str | None = None) -> None:
        super().__init__()
        self.library = load_libpulse()
        try:
            self._connect(address)
        except BaseException:
            self.close()
            raise

    def _connect(self, address: str | None) -> None:
        library = self.library
        self._mainloop = library.pa_threaded_mainloop_new()
        self.callback(library.pa_threaded_mainloop_free, self._mainloop)
        api = library.pa_threaded_mainloop_get_api(self._mainloop)
        self.context = library.pa_context_new(api, b"kafflow")
        self.callback(library.pa_context_unref, self.context)
        self.callback(library.pa_context_disconnect, self.context)
        if library.pa_context_connect(self.context, address and address.encode(), 0, None) == 0:
            library.pa_threaded_mainloop_start(self._mainloop)
            self.callback(library.pa_threaded_mainloop_stop, self._mainloop)
            wait_until(lambda: library.pa_context_get_state(self.context) >= _CONTEXT_READY)
        if not self.is_connected:
            raise self.make_error("connect to the PulseAudio or PipeWire server")

    @property
    def is_connected(self) -> bool:
        """Whether the server is still there. This takes no lock."""
        return bool(self.library.pa_context_get_state(self.context) == _CONTEXT_READY)

    def check_connected(self) -> None:
        """Raise a `DeviceError` if the server has closed the connection."""
        if not self.is_connected:
            raise DeviceError("the PulseAudio or PipeWire server has stopped")

    def make_error(self, action: str) -> DeviceError:
        """An error for the failed `action`, with the reason that libpulse gives."""
        reason = self.library.pa_strerror(self.library.pa_context_errno(self.context)).decode()
        return DeviceError(f"cannot {action}: {reason}")

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Pause the event thread, as any call that changes a libpulse object requires."""
        self.library.pa_threaded_mainloop_lock(self._mainloop)
        try:
            yield
        finally:
            self.library.pa_threaded_mainloop_unlock(self._mainloop)

    def send_request(self, function: str, *arguments: Any) -> None:
        """Call a libpulse function that starts an operation, and ignore the reply."""
        with self.lock():
            if operation := getattr(self.library, function)(*arguments, None, None):
                self.library.pa_operation_unref(operation)

    def run_operation(self, function: str, *arguments: Any, on_reply: Any = None) -> None:
        """Call a libpulse function that starts an operation, and wait for the reply."""
        library = self.library
        with self.lock():
            operation = getattr(library, function)(*arguments, on_reply, None)
        if operation:
            try:
                wait_until(lambda: library.pa_operation_get_state(operation) != _OPERATION_RUNNING)
            finally:
                with self.lock():
                    library.pa_operation_cancel(operation)
                    library.pa_operation_unref(operation)
        self.check_connected()

    def get_info[T](self, convert: Callable[[ServerInfo], T]) -> T:
        """The server's description. It is valid only during the call of `convert`."""
        results = []

        def on_reply(context: int, address: int | None, user_data: None) -> None:
            if address:
                results.append(convert(ServerInfo.from_address(address)))

        function = "pa_context_get_server_info"
        self.run_operation(function, self.context, on_reply=_InfoCallback(on_reply))
        if not results:
            raise self.make_error("query the PulseAudio or PipeWire server")
        return results[0]

    def list_info[S: ctypes.Structure, T](
        self, kind: str, structure: type[S], convert: Callable[[S], T]
    ) -> list[T]:
        """The server's objects of one `kind`. Each is valid only during its call of `convert`."""
        results = []

        def on_reply(context: int, address: int | None, is_last: int, user_data: None) -> None:
            if address:
                results.append(convert(structure.from_address(address)))

        function = f"pa_context_get_{kind}_info_list"
        self.run_operation(function, self.context, on_reply=_ListCallback(on_reply))
        return results

    def load_module(self, name: str, arguments: str) -> None:
        """Load a module into the server."""
        indices = []
        on_reply = _ResultCallback(lambda context, index, user_data: indices.append(index))
        encoded = name.encode(), arguments.encode()
        self.run_operation("pa_context_load_module", self.context, *encoded, on_reply=on_reply)
        if indices in ([], [INVALID_INDEX]):
            raise self.make_error(f"load {name} into the PulseAudio or PipeWire server")
