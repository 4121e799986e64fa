"""The wire format and the sockets of GNU Radio's ZeroMQ stream blocks.

A message is whole items in one frame, with no type or rate. If the blocks pass tags, the frame
starts with a header and the tags. A key, if there is one, is a frame of its own before it.
"""

import math
import struct
import time
import weakref
from typing import Any, Literal

import zmq
from zmq.utils.monitor import recv_monitor_message

from kafflow.errors import DataError, LinkError
from kafflow.net import addresses
from kafflow.net.socket_events import open_monitor

Pattern = Literal["push_pull", "pub_sub", "req_rep"]

REQUEST = struct.Struct("<I")
"""A request: the most items that are wanted."""
MOST_MESSAGE_BYTES = 1 << 26

_HEADER = struct.Struct("<HBQQ")
_MAGIC, _VERSION = 0x5FF0, 1
_TAG_OFFSET_BYTES = 8
_QUEUED_MESSAGES = 256
_PROBE_SECONDS, _PROBES = 5, 24
_RETRY_SECONDS = 1
_FAILED_HANDSHAKE = zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
_EVENTS = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_DISCONNECTED
    | zmq.EVENT_CONNECT_RETRIED
    | zmq.EVENT_MONITOR_STOPPED
    | _FAILED_HANDSHAKE
)
# A REQ socket would wait for ever for the reply of a peer that has restarted.
_RECEIVERS = {"push_pull": zmq.PULL, "pub_sub": zmq.SUB, "req_rep": zmq.DEALER}
_SENDERS = {"push_pull": zmq.PUSH, "pub_sub": zmq.XPUB, "req_rep": zmq.REP}

# A tag's key, value and source are serialised PMTs. Each starts with a byte that gives its kind.
_FIXED_BYTES = {0x00: 0, 0x01: 0, 0x03: 4, 0x04: 8, 0x05: 16, 0x06: 0, 0x0B: 8, 0x0D: 8}
_SYMBOL, _UNIFORM_VECTOR, _PAIRS, _SEQUENCES = 0x02, 0x0A, (0x07, 0x09), (0x08, 0x0C)
_ELEMENT_BYTES = (1, 1, 2, 2, 4, 4, 8, 8, 4, 8, 8, 16)


def _after_pmts(frame: bytes, at: int, count: int) -> int:
    """Where some PMTs end. Nothing in them is decoded, and nesting takes no stack."""
    while count:
        kind, at, count = frame[at], at + 1, count - 1
        if kind == _SYMBOL:
            at += 2 + struct.unpack_from(">H", frame, at)[0]
        elif kind in _PAIRS:
            count += 2
        elif kind in _SEQUENCES:
            at, count = at + 4, count + struct.unpack_from(">I", frame, at)[0]
        elif kind == _UNIFORM_VECTOR:
            element, length, padding = struct.unpack_from(">BIB", frame, at)
            at += 6 + padding + length * _ELEMENT_BYTES[element]
        else:
            at += _FIXED_BYTES[kind]
    return at


def has_header(frame: bytes) -> bool:
    """Whether a frame starts as one with tags does. Samples hardly ever do by chance."""
    if len(frame) < _HEADER.size:
        return False
    magic, version, _, tags = _HEADER.unpack_from(frame)
    return bool((magic, version) == (_MAGIC, _VERSION) and tags < len(frame))


def header(offset: int) -> bytes:
    """What goes before the items, with no tags. `offset` counts the items sent before.

    >>> unwrap(header(7) + b"items")
    (7, 0, b'items')
    """
    return _HEADER.pack(_MAGIC, _VERSION, offset, 0)


def unwrap(frame: bytes) -> tuple[int, int, bytes]:
    """Of a frame with a header: its first item's offset, its number of tags, and its items."""
    if not has_header(frame):
        raise DataError("a message has no tag header; set `pass_tags` as it is in GNU Radio")
    _, _, offset, tags = _HEADER.unpack_from(frame)
    at = _HEADER.size
    try:
        for _ in range(tags):
            at = _after_pmts(frame, at + _TAG_OFFSET_BYTES, 3)
    except LookupError, struct.error:
        at = len(frame) + 1
    if at > len(frame):
        raise DataError("a message's tags are cut off or damaged")
    return offset, tags, frame[at:]


class Peers:
    """Who has come and gone, as of the last `update`. A socket itself tells of neither."""

    def __init__(self, socket: zmq.Socket[Any]) -> None:
        self.connected = self.most = self.hang_ups = self._latest = 0
        self.reconnection_count = 0  # connections that replaced one that had closed
        self._dropped_at = math.inf
        self._monitor = open_monitor(socket, _EVENTS)

    def update(self) -> None:
        """Take in what has happened."""
        while self._monitor.poll(0):
            self._take_event()

    def await_close(self) -> None:
        """Once the socket is told to close, go on until its queue is empty or its time is up."""
        while self._latest != zmq.EVENT_MONITOR_STOPPED:
            self._take_event()

    def _take_event(self) -> None:
        event, self._dropped_at = recv_monitor_message(self._monitor)["event"], math.inf
        if event == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            self.connected += 1
            self.reconnection_count += self.hang_ups > self.reconnection_count
            self.most = max(self.most, self.connected)
        elif event == zmq.EVENT_DISCONNECTED:
            self._dropped_at = time.monotonic()
            if self.connected and not self._latest & _FAILED_HANDSHAKE:
                self.connected, self.hang_ups = self.connected - 1, self.hang_ups + 1
        self._latest = event

    @property
    def is_given_up(self) -> bool:
        """Whether a socket that connects has stopped trying, as after any breach of protocol."""
        return time.monotonic() - self._dropped_at > _RETRY_SECONDS


def close_socket(socket: zmq.Socket[Any]) -> None:
    """Close a socket and its context at once."""
    socket.context.destroy(0)


def open_socket(
    owner: object, pattern: Pattern, sends: bool, address: str, listens: bool
) -> tuple[zmq.Socket[Any], Peers]:
    """A socket in a context of its own. At the latest, it is closed when its owner goes."""
    socket = zmq.Context().socket((_SENDERS if sends else _RECEIVERS)[pattern])
    peers = Peers(socket)
    # The context would wait for ever for a socket that is left to the interpreter's exit, or that
    # is collected along with the owner. So both sockets are held here.
    weakref.finalize(owner, lambda held: close_socket(held[0]), (socket, peers))
    socket.linger, socket.maxmsgsize, socket.hwm = 0, MOST_MESSAGE_BYTES, _QUEUED_MESSAGES
    socket.ipv6 = address.startswith("tcp://[")
    # A receiver sends nothing, and so would never learn that its peer's machine has restarted.
    socket.tcp_keepalive, socket.tcp_keepalive_cnt = 1, _PROBES
    socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = _PROBE_SECONDS
    if socket.type == zmq.XPUB:
        socket.xpub_nodrop = True
    try:
        path = addresses.socket_file(address) if listens else None
        if path:
            addresses.require_free(path)
        socket.bind(addresses.bindable(address)) if listens else socket.connect(address)
        if path:
            path.chmod(0o600)
    except (zmq.ZMQError, OSError) as error:
        close_socket(socket)
        raise LinkError(f"cannot use {address}: {error.strerror}") from None
    return socket, peers
