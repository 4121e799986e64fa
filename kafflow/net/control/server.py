"""Answers the requests on a control socket, one at a time."""

import inspect
import logging
import socket
import time
from collections.abc import Sequence

import zmq

from kafflow.errors import BusyError, KafflowError, UsageError, suggestion
from kafflow.net.control import messages
from kafflow.net.control.listener import Verbs
from kafflow.net.control.messages import Reply

_MOST_WAITING = 4
_LINGER_MS = 200
_log = logging.getLogger(__name__)


def serve(door: socket.socket, ear: socket.socket, verbs: Verbs) -> None:
    """Take over a listening socket, until `ear` can be read.

    A ROUTER never waits to send: it drops the replies of a client that has stalled or gone.
    """
    with zmq.Context() as context, context.socket(zmq.ROUTER) as router:
        router.linger, router.maxmsgsize = _LINGER_MS, messages.MOST_REQUEST_BYTES
        router.sndhwm = router.rcvhwm = _MOST_WAITING
        address = f"ipc://{door.getsockname()}"
        router.setsockopt(zmq.USE_FD, door.detach())
        router.bind(address)
        poller = zmq.Poller()
        for each in router, ear.fileno():
            poller.register(each, zmq.POLLIN)
        while ear.fileno() not in dict(poller.poll()):
            frames = router.recv_multipart()
            start = frames.index(b"") + 1 if b"" in frames else 1
            router.send_multipart([*frames[:start], *_answer(frames[start:], verbs)])


def _answer(request: Sequence[bytes], verbs: Verbs) -> list[bytes]:
    try:
        verb, arguments, deadline = messages.unpack_request(request)
        if verb not in verbs:
            raise UsageError(f"there is no verb {verb!r}{suggestion(verb, verbs)}")
        if time.time() > deadline:
            raise BusyError("the graph was busy for too long, so nothing was done")
        try:
            inspect.signature(verbs[verb]).bind(**arguments)
        except TypeError as error:
            raise UsageError(f"{verb}: {error}") from None
        result = verbs[verb](**arguments)
        return messages.pack_reply(result if isinstance(result, Reply) else Reply(result or {}))
    except Exception as error:
        if not isinstance(error, KafflowError | OSError):
            _log.exception("a request to the control socket failed")
        return messages.pack_error(error)
