"""The compiled libpulse callbacks, which move audio between server streams and a `Callback`."""

from ctypes import CDLL

import numpy as np

from kafflow.native import Array, Struct, aligned_zeros, compiled, inlined
from kafflow.native.callback import LOSS_FLAGS
from kafflow.native.clock import monotonic
from kafflow.native.compiler import c_address_of
from kafflow.native.foreign import call_c, get_function_address

_SEEK_RELATIVE = 0


class PulseTransfer(Struct):
    """Calls a device callback with buffers of a fixed number of frames.

    A `record_stream` sets the pace if there is one, and otherwise the `playback_stream` does.
    The server discards recorded audio that has waited for `overflow_s`, without notification.
    """

    function: int
    user_data: int
    record_stream: int
    playback_stream: int
    input_buffer: Array
    output_buffer: Array
    filled_bytes: int
    fragment: Array
    flags: int
    overflow_s: float
    last_read_time: float
    stream_peek: int
    stream_drop: int
    stream_write: int
    stream_writable_size: int
    memcpy: int

    def __init__(self, frame_count: int, input_channels: int, output_channels: int) -> None:
        self.input_buffer = aligned_zeros((frame_count, input_channels), np.float32)
        self.output_buffer = aligned_zeros((frame_count, output_channels), np.float32)
        self.fragment = np.zeros(2, np.int64)  # the address and size that pa_stream_peek returns
        self.last_read_time = np.inf

    def bind(self, libpulse: CDLL, function: int, user_data: int) -> None:
        """Set the addresses of the C functions, and of the device callback and its state."""
        self.function = function
        self.user_data = user_data
        for name in "stream_peek", "stream_drop", "stream_write", "stream_writable_size":
            setattr(self, name, get_function_address(libpulse, f"pa_{name}"))
        self.memcpy = get_function_address(CDLL(None), "memcpy")

    def link_callbacks(self) -> dict[str, int]:
        """The address of the C callback for each stream event. Its user data is this struct."""
        return {
            "read": c_address_of(_on_readable, 0, 0, self),
            "write": c_address_of(_on_writable, 0, 0, self),
            "loss": c_address_of(_on_loss, 0, self),
        }

    @inlined
    def process_buffer(self) -> bool:
        """Run the device callback, and play its output. Returns False if the stream has failed."""
        inputs = self.input_buffer.ctypes.data if self.record_stream else np.uintp(0)
        outputs = self.output_buffer.ctypes.data if self.playback_stream else np.uintp(0)
        frame_count = len(self.input_buffer)
        call_c(self.function, inputs, outputs, frame_count, 0, self.flags, self.user_data)
        self.flags = 0
        if not self.playback_stream:
            return True
        size = self.output_buffer.nbytes
        status = call_c(
            self.stream_write, self.playback_stream, outputs, size, 0, 0, _SEEK_RELATIVE
        )
        return bool(np.int32(status) == 0)

    @inlined
    def append_input(self, address: int, size: int) -> None:
        """Copy recorded bytes into the input buffer, and process it whenever it is full."""
        offset = 0
        while offset < size:
            count = min(size - offset, self.input_buffer.nbytes - self.filled_bytes)
            target = np.int64(self.input_buffer.ctypes.data) + self.filled_bytes
            call_c(self.memcpy, target, address + offset, count)
            offset += count
            self.filled_bytes += count
            if self.filled_bytes == self.input_buffer.nbytes:
                self.filled_bytes = 0
                self.process_buffer()


@compiled
def _on_readable(stream: int, byte_count: int, transfer: PulseTransfer) -> None:
    now = monotonic()
    if now - transfer.last_read_time > transfer.overflow_s:
        transfer.flags = LOSS_FLAGS
    transfer.last_read_time = now
    fragment = transfer.fragment
    while True:
        status = call_c(
            transfer.stream_peek, stream, fragment.ctypes.data, fragment[1:].ctypes.data
        )
        if np.int32(status) != 0 or fragment[1] == 0:
            return
        if fragment[0]:
            transfer.append_input(fragment[0], fragment[1])
        else:
            # A size without an address is a hole in the stream.
            transfer.flags = LOSS_FLAGS
        call_c(transfer.stream_drop, stream)


@compiled
def _on_writable(stream: int, byte_count: int, transfer: PulseTransfer) -> None:
    while call_c(transfer.stream_writable_size, stream) > 0 and transfer.process_buffer():
        pass


@compiled
def _on_loss(stream: int, transfer: PulseTransfer) -> None:
    transfer.flags = LOSS_FLAGS
