"""The `gnuradio_sink` block."""

import math
import time
from collections.abc import Iterator, Mapping
from typing import Any, Literal

import numpy as np
import zmq
from pydantic import Field

from kafflow.blocks.parts.gnuradio_settings import GNURadioSettings
from kafflow.errors import DataError, LinkError, UsageError
from kafflow.graph.block import Block, Input, Ports, Report, Sink, Stream
from kafflow.native import Array
from kafflow.net import gnuradio
from kafflow.settings import Positive

_MESSAGE_BYTES = 1 << 16


class GNURadioSink(Block, GNURadioSettings):
    """Sends samples to GNU Radio's ZMQ PULL, SUB or REQ Source. Channels are an item's vector.

    It waits for GNU Radio to connect, or subscribe, and to keep up. The summary tells if GNU Radio
    hung up on the way, or if several flowgraphs shared the samples out.
    """

    outputs = ()

    input: Input
    listen: bool = Field(True, description="Listen at the address, rather than connect to it.")
    dtype: Literal["float32", "complex64"] | None = Field(
        None, description="GNU Radio's float or complex; by default, as the input is."
    )
    timeout_s: Positive = Field(60.0, le=1e6, description="Fail when nothing is taken for so long.")

    def input_dtype(self, inputs: Mapping[str, Stream]) -> np.dtype[Any]:
        """Single precision, as GNU Radio's blocks have."""
        is_complex = inputs["input"].dtype.kind == "c"
        if is_complex and self.dtype == "float32":
            raise UsageError("dtype is float32, but its input is complex")
        return np.dtype(self.dtype or ("complex64" if is_complex else "float32"))

    def start(self, ports: Ports) -> Sink:
        """Nothing is opened yet."""
        return _Sink(self)


class _Sink(Sink):
    def __init__(self, block: GNURadioSink) -> None:
        self._block, self._sent, self._timeout_ms = block, 0, math.ceil(1000 * block.timeout_s)
        self._notes: list[str] = []

    def open(self, resume_at: int) -> None:
        block, self._sent, self._subscribers = self._block, resume_at, set[bytes]()
        self._socket, self._peers = gnuradio.open_socket(
            self, block.pattern, True, block.address, block.listen
        )
        self._socket.sndtimeo = self._socket.rcvtimeo = self._timeout_ms

    def write(self, arrays: Mapping[str, Array]) -> int:
        block, rows = self._block, arrays["input"]
        key = [block.key.encode()] if block.key else []
        try:
            while len(rows):
                count = min(
                    self._await_demand(), max(_MESSAGE_BYTES // rows[0].nbytes, 1), len(rows)
                )
                header = gnuradio.header(self._sent) if block.pass_tags else b""
                self._socket.send_multipart([*key, header + rows[:count].tobytes()])
                rows, self._sent = rows[count:], self._sent + count
        except zmq.Again:
            raise self._unheard() from None
        self._peers.update()
        self._notes = list(self._losses())
        return self._sent

    def _await_demand(self) -> int:
        """The most items that may be sent now."""
        if self._block.pattern == "req_rep":
            request = self._socket.recv_multipart()[-1]
            if len(request) != gnuradio.REQUEST.size:
                raise DataError(f"a request has {len(request)} bytes, so it is not GNU Radio's")
            return int(gnuradio.REQUEST.unpack(request)[0])
        # A publisher would drop what nobody has subscribed to.
        while self._block.pattern == "pub_sub" and (not self._subscribers or self._socket.poll(0)):
            notice = self._socket.recv()
            if notice[:1] == b"\x01" and self._block.key.encode().startswith(notice[1:]):
                self._subscribers.add(notice[1:])
            else:
                self._subscribers.discard(notice[1:])
        return _MESSAGE_BYTES

    def _unheard(self) -> LinkError:
        return LinkError(
            f"nothing took its samples at {self._block.address} for {self._block.timeout_s:g} s;"
            " check that GNU Radio's source is running, with the same pattern and key"
        )

    def close(self, failed: bool) -> None:
        started = time.monotonic()
        try:
            self._socket.close(0 if failed else self._timeout_ms)
            self._peers.await_close()
        finally:
            gnuradio.close_socket(self._socket)
        self._notes = list(self._losses())
        # ZeroMQ does not say whether its queue emptied, but it stops waiting once it has.
        if not failed and time.monotonic() - started >= 0.99 * self._block.timeout_s:
            raise self._unheard()

    def _losses(self) -> Iterator[str]:
        if self._peers.reconnection_count:
            yield (
                "the GNU Radio flowgraph hung up and then restarted or reconnected, and the samples"
                " that were in transit are lost"
            )
        elif self._peers.hang_ups:
            yield "GNU Radio hung up before the end, and whatever was on its way to it is lost"
        if self._peers.most > 1 and self._block.pattern != "pub_sub":
            yield (
                f"{self._peers.most} receivers were connected at once, and each got only part of"
                " the samples; with pattern: pub_sub, each gets all"
            )

    def status(self) -> Report:
        return Report(notes=list(self._notes))

    def report(self) -> Report:
        return Report({"rows": self._sent}, list(self._notes))
