"""The two kinds of socket, behind one interface that never blocks."""

import errno
import logging
import resource
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import zmq
from zmq.utils.monitor import recv_monitor_message

from kafflow.errors import LinkError
from kafflow.net import addresses
from kafflow.net.keys import Keys
from kafflow.net.socket_events import open_monitor
from kafflow.net.wire import MOST_FRAME_BYTES

# ZeroMQ drops the connection at a larger message without a word, so smaller excesses get one.
MOST_MESSAGE_BYTES = 8 * MOST_FRAME_BYTES
_LINGER_MS = 500
_WAITING_CONNECTIONS = 4096
# By default, each peer could fill the memory with a thousand messages while nothing is read.
_WAITING_FRAMES = 64
_ENOUGH_FILES = 1 << 16
_SEVERAL_FRAMES = memoryview(b"several frames")
_EVENTS: dict[int, str] = {
    zmq.EVENT_HANDSHAKE_FAILED_AUTH: "unauthorised",
    zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL: "failed_handshakes",
    zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL: "failed_handshakes",
    zmq.EVENT_DISCONNECTED: "disconnections",
}
_NO_WAIT, _MORE_NO_WAIT = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)
_READABLE, _ROUTER = int(zmq.POLLIN), int(zmq.ROUTER)
# The methods of `zmq.Socket` add options that cost as much as sending a small message.
_send: Callable[..., object] = zmq.backend.Socket.send
_receive: Callable[..., Any] = zmq.backend.Socket.recv
_poll: Callable[..., list[Any]] = zmq.backend.zmq_poll


class Endpoint:
    """A socket that exchanges frames with peers. It has a context of its own unless given one."""

    kind: ClassVar[int]

    def __init__(
        self, address: str, keys: Keys | None, context: zmq.Context[Any] | None = None
    ) -> None:
        self.address, self._keys, self._shared_context = address, keys, context

    def open(self) -> None:
        """Start to listen, or to connect."""
        self._context = self._shared_context or zmq.Context()
        self.socket = self._context.socket(self.kind)
        self.socket.linger, self.socket.maxmsgsize = 0, MOST_MESSAGE_BYTES
        self.socket.rcvhwm = _WAITING_FRAMES
        self.socket.ipv6 = self.address.startswith("tcp://[")
        if self._keys:
            self.socket.curve_publickey = self._keys.public
            self.socket.curve_secretkey = self._keys.secret
        self._polled = [(self.socket, _READABLE)]
        # What `wait_for` has just found, if anything, which spares asking again.
        self.is_ready: bool | None = None
        self._monitor = open_monitor(self.socket, sum(_EVENTS))
        try:
            self._attach()
        except (zmq.ZMQError, OSError) as error:
            self.close()
            raise LinkError(f"cannot use {self.address}: {error.strerror}") from None

    def _attach(self) -> None:
        raise NotImplementedError

    def receive(self) -> tuple[bytes, memoryview] | None:
        """The next frame and its peer, if there is one. An empty frame tells of a connection."""
        ready, self.is_ready = self.is_ready, None
        if not (_poll(self._polled, 0) if ready is None else ready):
            return None
        peer = _receive(self.socket) if self.kind == _ROUTER else b""
        frame = _receive(self.socket, 0, False)
        if not frame.more:
            return peer, frame.buffer
        self.socket.recv_multipart(copy=False)
        return peer, _SEVERAL_FRAMES

    def send(self, peer: bytes, frame: bytes) -> bool:
        """Queue a frame, if that can be done. Bytes cannot change, so they need not be copied."""
        if len(frame) > MOST_FRAME_BYTES:
            raise LinkError(f"a frame may hold {MOST_FRAME_BYTES:,} bytes, not {len(frame):,}")
        try:
            if peer:
                _send(self.socket, peer, _MORE_NO_WAIT)
            _send(self.socket, frame, _NO_WAIT, len(frame) < zmq.COPY_THRESHOLD)
        except zmq.ZMQError as error:
            if error.errno not in (errno.EAGAIN, errno.EHOSTUNREACH):
                raise
            return False
        return True

    def events(self) -> Counter[str]:
        """What has gone wrong with connections since the last call."""
        found = Counter[str]()
        while self._monitor.poll(0):
            found[_EVENTS[recv_monitor_message(self._monitor)["event"]]] += 1
        return found

    def redial(self) -> None:
        """Replace a connection that may be dead, where this end is the one that can."""

    def close(self) -> None:
        """Give the last frames a moment to leave."""
        self.socket.disable_monitor()
        self._monitor.close(0)
        self.socket.close(_LINGER_MS)
        if not self._shared_context:
            self._context.term()


class Dialer(Endpoint):
    """Connects to one listener, again and again if need be. Its one peer has no name."""

    kind = zmq.DEALER

    def _attach(self) -> None:
        if self._keys:
            (self.socket.curve_serverkey,) = self._keys.trusted
        self.socket.probe_router = True
        self.socket.connect(self.address)

    def redial(self) -> None:
        """TCP takes minutes to notice a cut cable, and as long to notice that it is mended."""
        self.is_ready = None
        with suppress(zmq.ZMQError):
            self.socket.disconnect(self.address)
        self.socket.connect(self.address)


class _Allowed:
    def __init__(self, keys: frozenset[bytes]) -> None:
        self._keys = keys

    def callback(self, domain: str, key: bytes) -> bool:
        return key in self._keys


class Listener(Endpoint):
    """Takes any number of connections. Each has a new name as a peer."""

    kind = _ROUTER
    _guard: Any = None
    _file: Path | None = None

    def _attach(self) -> None:
        _allow_many_files()
        self.socket.router_mandatory, self.socket.backlog = True, _WAITING_CONNECTIONS
        if self._keys:
            self._guard_with(self._keys)
        if path := addresses.socket_file(self.address):
            addresses.require_free(path)
        self.socket.bind(addresses.bindable(self.address))
        if path:
            self._file = path.absolute()
            path.chmod(0o600)

    def _guard_with(self, keys: Keys) -> None:
        from zmq.auth.thread import ThreadAuthenticator

        self._guard = ThreadAuthenticator(self._context, log=logging.getLogger("zmq.auth"))
        self._guard.start()
        self._guard.configure_curve_callback("*", _Allowed(keys.trusted))
        # Otherwise ZeroMQ lets any key in whenever the guard is not there to be asked.
        self.socket.zap_enforce_domain = True
        self.socket.zap_domain, self.socket.curve_server = b"*", True

    def close(self) -> None:
        """Shut the door before the guard leaves."""
        if self._file:
            self._file.unlink(missing_ok=True)
            self._file = None
        if self._guard:
            with suppress(zmq.ZMQError):
                self.socket.unbind(self.socket.get_string(zmq.LAST_ENDPOINT))
            self._guard.stop()
            self._guard = None
        super().close()


def _allow_many_files() -> None:
    """Each connection is an open file, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _ENOUGH_FILES if hard == resource.RLIM_INFINITY else min(hard, _ENOUGH_FILES)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def wait_for(endpoints: Sequence[Endpoint], seconds: float) -> bool:
    """Return when any has a frame, or else when the time is up. Says whether any has."""
    if not endpoints:
        time.sleep(seconds)
    ready = _poll([each._polled[0] for each in endpoints], max(round(1000 * seconds), 1))
    for endpoint in endpoints:
        endpoint.is_ready = endpoint._polled[0] in ready
    return bool(ready)
