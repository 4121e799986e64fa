"""A monitor's web site. Its files hold no data: that goes only to requests that bear the key."""

import json
from collections.abc import Iterable
from http import HTTPStatus
from importlib.resources import files
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from bokeh.core.json_encoder import serialize_json
from bokeh.settings import settings

from kafflow.view.monitor.admission import Admission
from kafflow.view.monitor.board import Board

_MOST_REQUEST_BYTES = 1 << 16
_FILES = {
    "/": ("text/html", files(__package__) / "page.html"),
    "/monitor.js": ("text/javascript", files(__package__) / "monitor.js"),
    "/controls.js": ("text/javascript", files(__package__) / "controls.js"),
    "/elements.js": ("text/javascript", files(__package__) / "elements.js"),
    "/monitor.css": ("text/css", files(__package__) / "monitor.css"),
    "/page.css": ("text/css", files("kafflow.view") / "page.css"),
    "/bokeh.js": ("text/javascript", settings.bokehjs_path() / "js" / "bokeh.min.js"),
}
_HEADERS = [
    (
        "Content-Security-Policy",
        "default-src 'none'; script-src 'self'; connect-src 'self'; style-src 'self'"
        " 'unsafe-inline'; img-src data: blob:; frame-ancestors 'none'; base-uri 'none'",
    ),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("Cache-Control", "no-store"),
]


class _RefusedError(Exception):
    """Its argument is the status."""


class Site:
    """The WSGI application. There is no cookie, as a browser would send that to every port."""

    def __init__(self, board: Board, admission: Admission) -> None:
        self._board, self._admission = board, admission

    def __call__(self, request: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        """Answer a request."""
        try:
            status, (kind, body) = HTTPStatus.OK, self._content(request)
        except _RefusedError as refusal:
            (status,) = refusal.args
            kind, body = "text/plain", status.phrase.encode()
        headers = [("Content-Type", f"{kind}; charset=utf-8"), *_HEADERS]
        start(f"{status.value} {status.phrase}", headers)
        return [body]

    def _content(self, request: WSGIEnvironment) -> tuple[str, bytes]:
        if request["REQUEST_METHOD"] == "POST":
            return "application/json", serialize_json(self._answer(request)).encode()
        if request["REQUEST_METHOD"] != "GET" or request["PATH_INFO"] not in _FILES:
            raise _RefusedError(HTTPStatus.NOT_FOUND)
        kind, file = _FILES[request["PATH_INFO"]]
        return kind, file.read_bytes()

    def _answer(self, request: WSGIEnvironment) -> Any:
        if request.get("HTTP_ORIGIN") != f"http://{request['HTTP_HOST']}":
            raise _RefusedError(HTTPStatus.FORBIDDEN)
        secret = request.get("HTTP_AUTHORIZATION", "").removeprefix("Bearer ")
        if request["PATH_INFO"] == "/enter" and (key := self._admission.redeem(secret)):
            return {"key": key}
        if not self._admission.admits(secret):
            raise _RefusedError(HTTPStatus.FORBIDDEN)
        match request["PATH_INFO"], _body(request):
            case "/state", {"edition": edition}:
                return self._board.state(edition)
            case "/steer", order:
                return self._board.steer(order)
        raise _RefusedError(HTTPStatus.NOT_FOUND)


def _body(request: WSGIEnvironment) -> Any:
    try:
        length = int(request["CONTENT_LENGTH"])
        if not 0 <= length <= _MOST_REQUEST_BYTES:
            raise _RefusedError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        return json.loads(request["wsgi.input"].read(length))
    except ValueError, RecursionError, TimeoutError:
        raise _RefusedError(HTTPStatus.BAD_REQUEST) from None
