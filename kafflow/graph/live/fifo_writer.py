"""A compiled timer callback that plays a device callback's output into a sound server's FIFO."""

import math
import termios
from ctypes import CDLL

import numpy as np

from kafflow.native import Array, Struct, aligned_zeros, compiled, inlined
from kafflow.native.callback import LOSS_FLAGS
from kafflow.native.clock import monotonic
from kafflow.native.compiler import c_address_of
from kafflow.native.foreign import call_c, get_function_address

_FIONREAD = termios.FIONREAD
_IDLE_TIMEOUT_S = 0.25  # longer than PipeWire's largest quantum
_MAX_CATCH_UP_S = 0.5
_WINDOW_S = 0.5
_TIME_CONSTANT_S = 20.0
_MAX_CORRECTION = 1e-3


class FifoWriter(Struct):
    """Writes one buffer per period of the monotonic clock. Backlogs are counted in frames.

    While nothing reads the FIFO, only the newest `target_backlog` frames stay in it. A server that
    reads at once needs no feedback. For one that reads on its own clock, such as PipeWire 0.3,
    `correction` adjusts the period so that the FIFO neither empties nor fills.
    """

    function: int
    user_data: int
    context: int
    descriptor: int
    output_buffer: Array
    padded_buffer: Array
    scratch: Array
    byte_count: Array
    rate: float
    target_backlog: int
    max_backlog: int
    deadline: float
    correction: float
    flags: int
    previous_backlog: int
    unread_frames: int
    min_backlog: int
    period_count: int
    empty_count: int
    restart_timer: int
    ioctl: int
    read: int
    write: int

    def __init__(self, frame_count: int, channels: int, rate: float) -> None:
        self.output_buffer = aligned_zeros((frame_count, channels), np.float32)
        # PulseAudio reads 4,096 bytes at a time, and aborts if that splits a frame.
        padded_channels = 1 << (channels - 1).bit_length()
        self.padded_buffer = aligned_zeros((frame_count, padded_channels), np.float32)
        self.scratch = np.zeros_like(self.padded_buffer)
        self.byte_count = np.zeros(1, np.int32)
        self.rate = rate

    def bind(self, libpulse: CDLL, function: int, user_data: int) -> None:
        """Set the addresses of the C functions, and of the device callback and its state."""
        self.function = function
        self.user_data = user_data
        self.restart_timer = get_function_address(libpulse, "pa_context_rttime_restart")
        for name in "ioctl", "read", "write":
            setattr(self, name, get_function_address(CDLL(None), name))

    def attach_fifo(self, descriptor: int, capacity_bytes: int, latency_s: float) -> None:
        """Use a non-blocking descriptor that is open for both reading and writing."""
        self.descriptor = descriptor
        self.max_backlog = capacity_bytes // self.padded_buffer[0].nbytes // 2
        self.target_backlog = min(math.ceil(latency_s * self.rate), self.max_backlog // 2)

    def link_callback(self) -> int:
        """The address of the C callback for a libpulse timer. Its user data is this struct."""
        return c_address_of(_on_timer, 0, 0, 0, self)

    @inlined
    def write_buffer(self) -> None:
        """Run the device callback, and append its output to the FIFO."""
        outputs = self.output_buffer
        frame_count = len(outputs)
        call_c(self.function, 0, outputs.ctypes.data, frame_count, 0, self.flags, self.user_data)
        self.flags = 0
        for frame in range(frame_count):
            for channel in range(outputs.shape[1]):
                self.padded_buffer[frame, channel] = outputs[frame, channel]
        self.previous_backlog = self._regulate_backlog() + frame_count
        size = self.padded_buffer.nbytes
        if call_c(self.write, self.descriptor, self.padded_buffer.ctypes.data, size) != size:
            self.flags = LOSS_FLAGS
        self.deadline += frame_count / (self.rate * (1 + self.correction))

    @inlined
    def _regulate_backlog(self) -> int:
        """Discard stale frames and update `correction`. Returns the remaining backlog."""
        call_c(self.ioctl, self.descriptor, _FIONREAD, self.byte_count.ctypes.data)
        backlog = int(self.byte_count[0] // self.scratch.strides[0])
        frame_count = len(self.output_buffer)
        if backlog < self.previous_backlog:
            self.unread_frames = 0
        else:
            self.unread_frames += frame_count
        if self.unread_frames > _IDLE_TIMEOUT_S * self.rate or backlog > self.max_backlog:
            self.period_count = 0
            self.correction = 0.0
            return backlog - self._discard_frames(backlog - self.target_backlog)
        if self.period_count == 0:
            self.min_backlog = backlog
            self.empty_count = 0
        self.min_backlog = min(self.min_backlog, backlog)
        self.empty_count += backlog == 0
        self.period_count += 1
        if self.period_count * frame_count < _WINDOW_S * self.rate:
            return backlog
        return backlog - self._end_window()

    @inlined
    def _end_window(self) -> int:
        """Act on the window's smallest backlog. Returns the number of frames discarded."""
        is_read_at_once = 2 * self.empty_count > self.period_count
        self.period_count = 0
        self.correction = 0.0
        upper_bound = self.target_backlog + len(self.output_buffer)
        if self.min_backlog > 2 * upper_bound:
            # A stall of either side has left this backlog, which would stay as latency.
            self.flags = LOSS_FLAGS
            return self._discard_frames(self.min_backlog - self.target_backlog)
        if not is_read_at_once:
            bounded = min(max(self.min_backlog, self.target_backlog // 4), upper_bound)
            correction = (bounded - self.min_backlog) / (_TIME_CONSTANT_S * self.rate)
            self.correction = min(max(correction, -_MAX_CORRECTION), _MAX_CORRECTION)
        return 0

    @inlined
    def _discard_frames(self, frame_count: int) -> int:
        """Remove up to `frame_count` of the FIFO's oldest frames, and return how many."""
        frame_bytes = self.scratch.strides[0]
        discarded = 0
        while discarded < frame_count:
            size = min(frame_count - discarded, len(self.scratch)) * frame_bytes
            read_bytes = call_c(self.read, self.descriptor, self.scratch.ctypes.data, size)
            if read_bytes <= 0:
                break
            discarded += read_bytes // frame_bytes
        return discarded


@compiled
def _on_timer(mainloop_api: int, timer: int, timeval: int, writer: FifoWriter) -> None:
    now = monotonic()
    if now - writer.deadline > _MAX_CATCH_UP_S:
        writer.deadline = now
        writer.flags = LOSS_FLAGS
    writer.write_buffer()
    call_c(writer.restart_timer, writer.context, timer, int(writer.deadline * 1e6))
