"""The libpulse streams of one block, which the server can end but never move to another device."""

from collections.abc import Mapping
from contextlib import suppress

from kafflow.blocks.parts import libpulse
from kafflow.blocks.parts.devices import Direction
from kafflow.blocks.parts.libpulse import BufferAttributes, ChannelMap, Connection, SampleSpec
from kafflow.blocks.parts.pulse import ServerDevice
from kafflow.errors import DeviceError
from kafflow.graph.live.pulse_transfer import PulseTransfer
from kafflow.native.callback import LOSS_FLAGS

_FLOAT32LE = 5
_CHANNEL_MAP_ALSA = 1
_STREAM_READY = 2
_START_CORKED = 0x1
_DONT_MOVE = 0x200
_EARLY_REQUESTS = 0x4000
_SERVER_DEFAULT = 0xFFFFFFFF
_PERIODS_PER_LATENCY = 4
_MIN_RECORD_QUEUE_S = 2.0


class PulseStreams:
    """A record stream, a playback stream or both, served by `transfer` on the event thread."""

    def __init__(
        self, connection: Connection, transfer: PulseTransfer, rate: int, latency_s: float
    ) -> None:
        self._connection = connection
        self._library = connection.library
        self._transfer = transfer
        self._rate = rate
        frame_count = len(transfer.input_buffer)
        self._latency_frames = max(round(latency_s * rate), 2 * frame_count)
        buffers_per_period = max(self._latency_frames // _PERIODS_PER_LATENCY // frame_count, 1)
        self._period_frames = buffers_per_period * frame_count
        self._streams: dict[Direction, int] = {}
        transfer.overflow_s = max(_MIN_RECORD_QUEUE_S, 2 * self._latency_frames / rate)

    def connect(self, devices: Mapping[Direction, ServerDevice]) -> None:
        """Replace the streams by corked ones on `devices`. No audio flows until `start`."""
        self.disconnect()
        for direction, device in devices.items():
            self._connect_stream(direction, device)

    def _connect_stream(self, direction: Direction, device: ServerDevice) -> None:
        library = self._library
        is_input = direction == "input"
        buffer = self._transfer.input_buffer if is_input else self._transfer.output_buffer
        spec = SampleSpec(_FLOAT32LE, self._rate, buffer.shape[1])
        channel_map = ChannelMap()
        library.pa_channel_map_init_extend(channel_map, spec.channels, _CHANNEL_MAP_ALSA)
        attributes = self._make_attributes(is_input, buffer[0].nbytes)
        target = device.name.encode(), attributes, _START_CORKED | _DONT_MOVE | _EARLY_REQUESTS
        action = f"open {device.listing.name!r} at {self._rate} Hz"
        with self._connection.lock():
            context = self._connection.context
            stream = library.pa_stream_new(context, direction.encode(), spec, channel_map)
            if not stream:
                raise self._connection.make_error(action)
            self._streams[direction] = stream
            if is_input:
                status = library.pa_stream_connect_record(stream, *target)
            else:
                status = library.pa_stream_connect_playback(stream, *target, None, None)
        if status == 0:
            libpulse.wait_until(lambda: library.pa_stream_get_state(stream) >= _STREAM_READY)
        if not self.is_connected(direction):
            raise self._connection.make_error(action)
        if library.pa_stream_get_device_index(stream) != device.device_index:
            raise DeviceError(f"cannot {action}: the server connected another device")

    def _make_attributes(self, is_input: bool, frame_bytes: int) -> BufferAttributes:
        if is_input:
            max_frames = round(self._transfer.overflow_s * self._rate)
        else:
            # In duplex, the surplus from a faster input clock must overflow, not add latency.
            max_frames = 4 * self._latency_frames
        return BufferAttributes(
            maxlength=max_frames * frame_bytes,
            tlength=self._latency_frames * frame_bytes,
            prebuf=_SERVER_DEFAULT,
            minreq=self._period_frames * frame_bytes,
            fragsize=self._period_frames * frame_bytes,
        )

    def start(self) -> None:
        """Fill the playback buffer with silence, install the callbacks and uncork the streams."""
        library = self._library
        transfer = self._transfer
        callbacks = transfer.link_callbacks()
        with self._connection.lock():
            transfer.record_stream = self._streams.get("input", 0)
            transfer.playback_stream = self._streams.get("output", 0)
            transfer.filled_bytes = 0
            # After a change of device this counts a dropout. A first buffer's flags are ignored.
            transfer.flags = LOSS_FLAGS
            if stream := transfer.playback_stream:
                if self.is_connected("output"):
                    silence = bytes(library.pa_stream_writable_size(stream))
                    library.pa_stream_write(stream, silence, len(silence), None, 0, 0)
                library.pa_stream_set_underflow_callback(
                    stream, callbacks["loss"], transfer.address
                )
                library.pa_stream_set_overflow_callback(stream, callbacks["loss"], transfer.address)
            if transfer.record_stream:
                stream = transfer.record_stream
                library.pa_stream_set_read_callback(stream, callbacks["read"], transfer.address)
            else:
                library.pa_stream_set_write_callback(stream, callbacks["write"], transfer.address)
            for stream in self._streams.values():
                self._connection.send_request("pa_stream_cork", stream, 0)

    def is_connected(self, direction: Direction) -> bool:
        """Whether the stream is still on its device. This takes no lock."""
        stream = self._streams.get(direction)
        return bool(stream and self._library.pa_stream_get_state(stream) == _STREAM_READY)

    def drain(self) -> None:
        """Stop the callbacks, and wait until the server has played its buffer."""
        self._remove_callbacks()
        if self._transfer.playback_stream and self.is_connected("output"):
            with suppress(DeviceError):
                self._connection.run_operation("pa_stream_drain", self._streams["output"])

    def disconnect(self) -> None:
        """Close the streams."""
        with self._connection.lock():
            self._remove_callbacks()
            while self._streams:
                _, stream = self._streams.popitem()
                self._library.pa_stream_disconnect(stream)
                self._library.pa_stream_unref(stream)

    def _remove_callbacks(self) -> None:
        with self._connection.lock():
            for stream in self._streams.values():
                for event in "read", "write", "underflow", "overflow":
                    getattr(self._library, f"pa_stream_set_{event}_callback")(stream, None, None)
