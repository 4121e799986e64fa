"""A web server that only programs on this machine can reach."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from socketserver import ThreadingMixIn
from typing import Any
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import WSGIApplication

from kafflow.errors import KafflowError, UsageError

HOST = "127.0.0.1"
_PORTS = range(1 << 16)
_SECONDS_BETWEEN_POLLS = 0.1


class _Handler(WSGIRequestHandler):
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError, TimeoutError):
            super().handle()

    def parse_request(self) -> bool:
        if not super().parse_request():
            return False
        # A web page can point its own domain at this machine, but its requests still name that.
        with suppress(ValueError):
            if urlsplit(f"//{self.headers['Host']}").hostname in (HOST, "localhost"):
                return True
        self.send_error(HTTPStatus.FORBIDDEN, f"Ask for {HOST} or localhost")
        return False

    def log_message(self, format: str, *arguments: Any) -> None:
        """Requests are not worth a line each."""


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


@contextmanager
def serving(application: WSGIApplication, port: int) -> Iterator[str]:
    """Answer requests on threads, and give the address. Port 0 is any that is free."""
    if port not in _PORTS:
        raise UsageError(f"a port must be from 0 to {_PORTS[-1]}, got {port}")
    try:
        server = _Server((HOST, port), _Handler)
    except OSError as error:
        raise KafflowError(f"cannot listen on {HOST}:{port}: {error.strerror}") from None
    with server:
        server.set_app(application)
        threading.Thread(
            target=server.serve_forever, args=[_SECONDS_BETWEEN_POLLS], daemon=True
        ).start()
        try:
            yield f"http://{HOST}:{server.server_port}"
        finally:
            server.shutdown()
