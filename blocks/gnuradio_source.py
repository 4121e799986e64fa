"""The `gnuradio_source` block."""

import math
import time
from collections.abc import Generator, Iterator, Mapping
from typing import Literal

import numpy as np
import zmq
from pydantic import Field

from kafflow.blocks.parts.gnuradio_settings import GNURadioSettings
from kafflow.errors import DataError, LinkError
from kafflow.graph.block import Block, Ports, Rate, Report, SampleType, Source, Stream
from kafflow.native import Array
from kafflow.net import gnuradio
from kafflow.settings import Count, Positive

_REQUESTED_BYTES = 1 << 18


class GNURadioSource(Block, GNURadioSettings):
    """Receives samples from GNU Radio's ZMQ PUSH, PUB or REP Sink.

    GNU Radio does not say when a stream ends, so this runs until it is stopped, unless `samples`
    or `idle_s` is set. With `pass_tags`, samples that were lost on the way are counted. A restart
    of the flowgraph is reported.
    """

    listen: bool = Field(False, description="Listen at the address, rather than connect to it.")
    dtype: SampleType | Literal["int16", "int8", "uint8"] = Field(
        "complex64", description="The items' type. Integers become float32, unscaled."
    )
    width: Count = Field(1, description="The items' vector length.")
    rate: Rate = None
    samples: Count | None = Field(None, description="End after so many.")
    idle_s: Positive | None = Field(None, description="End when nothing has come for so long.")

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The stream as the settings give it, for the wire does not."""
        return {"output": Stream(np.result_type(self.dtype, np.float32), self.width, self.rate)}

    def start(self, ports: Ports) -> Source:
        """Nothing is opened yet."""
        return _Source(self)


class _Source(Source):
    fleeting = True

    def __init__(self, block: GNURadioSource) -> None:
        self._block, self.rows, self.endless = block, block.samples, block.samples is None
        self._item_bytes = np.dtype(block.dtype).itemsize * block.width
        self._received = self._lost = self._tags = 0
        self._next_offset = 0
        self._offset_reset_count = 0
        self._first_reset_index = 0
        self._reconnection_count = 0
        self._early_reconnection_count = 0
        self._max_sender_count = 0

    def read(self) -> Iterator[dict[str, Array] | None]:
        block = self._block
        socket, self._peers = gnuradio.open_socket(
            self, block.pattern, False, block.address, block.listen
        )
        self._socket = socket
        try:
            if block.pattern == "pub_sub":
                socket.subscribe(block.key)
            while self.rows is None or self._received < self.rows:
                if not (yield from self._await_message()):
                    break
                # A busy source never waits, and must notice a reconnection too.
                self._update_peers()
                items = self._items(socket.recv_multipart()[-1])
                rows = items[: self.rows and self.rows - self._received]
                self._received += len(rows)
                if len(rows):
                    yield {"output": rows}
            self._update_peers()
        finally:
            gnuradio.close_socket(socket)
        if self._received < (self.rows or 1):
            raise LinkError(
                f"{self._received:,} samples came from {block.address}, and then none for"
                f" {block.idle_s:g} s; check that GNU Radio's sink runs, with the same pattern"
            )

    def _await_message(self) -> Generator[None, None, bool]:
        """Give way until a message is there. Returns whether one came in time."""
        deadline = time.monotonic() + (self._block.idle_s or math.inf)
        asks = must_ask = self._block.pattern == "req_rep"
        while not self._socket.poll(0):
            hang_ups = self._peers.hang_ups
            self._update_peers()
            if self._peers.is_given_up and not self._block.listen:
                raise LinkError(
                    f"{self._block.address} is not a sink of the pattern {self._block.pattern}, or"
                    f" sent a message of over {gnuradio.MOST_MESSAGE_BYTES >> 20} MiB"
                )
            # A request is lost with the connection that carried it.
            must_ask |= asks and self._peers.hang_ups > hang_ups
            if must_ask and self._socket.poll(0, zmq.POLLOUT):
                request = gnuradio.REQUEST.pack(max(_REQUESTED_BYTES // self._item_bytes, 1))
                self._socket.send_multipart([b"", request])
                must_ask = False
            if time.monotonic() > deadline:
                return False
            yield None
        return True

    def _update_peers(self) -> None:
        self._peers.update()
        if not self._received:
            # A restart before the first sample leaves no gap in the stream.
            self._early_reconnection_count = self._peers.reconnection_count
        self._reconnection_count = self._peers.reconnection_count - self._early_reconnection_count
        self._max_sender_count = self._peers.most

    def _items(self, frame: bytes) -> Array:
        block, offset = self._block, None
        if block.pass_tags:
            offset, tags, frame = gnuradio.unwrap(frame)
            self._tags += tags
        elif not self._received and gnuradio.has_header(frame):
            raise DataError("its messages have a tag header; set `pass_tags` as it is in GNU Radio")
        if len(frame) % self._item_bytes:
            raise DataError(
                f"a message of {len(frame):,} bytes is not a whole number of items of"
                f" {self._item_bytes} bytes; set `dtype` and `width` as they are in GNU Radio"
            )
        if offset is not None:
            if offset < self._next_offset:
                # A flowgraph counts from 0 at each start, also where its socket stays connected.
                self._offset_reset_count += 1
                self._first_reset_index = self._first_reset_index or self._received
                self._next_offset = 0
            self._lost += offset - self._next_offset
            self._next_offset = offset + len(frame) // self._item_bytes
        return np.frombuffer(frame, block.dtype).reshape(-1, block.width)

    def wait(self, seconds: float) -> None:
        self._socket.poll(math.ceil(1000 * seconds))

    def status(self) -> Report:
        return Report(notes=list(self._describe_discontinuities()))

    def report(self) -> Report:
        report = Report({"rows": self._received}, list(self._describe_discontinuities()))
        if self._tags:
            report.notes.append(
                f"{self._tags:,} tags came with the samples, and were not passed on"
            )
        return report

    def _describe_discontinuities(self) -> Iterator[str]:
        if self._max_sender_count > 1:
            # The offsets of several senders indicate neither restarts nor losses.
            yield (
                f"{self._max_sender_count} senders were connected at once, and their samples are"
                " interleaved"
            )
            return
        if restart_count := max(self._offset_reset_count, self._reconnection_count):
            times = "once" if restart_count == 1 else f"{restart_count:,} times"
            index = self._first_reset_index
            position = f"; its sample count first restarted at sample {index:,}" if index else ""
            yield (
                f"the GNU Radio flowgraph restarted or reconnected {times}, so the stream is not"
                f" continuous{position}"
            )
        if self._lost:
            yield f"{self._lost:,} samples that GNU Radio sent did not arrive"
