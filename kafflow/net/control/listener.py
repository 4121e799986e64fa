"""A graph's control socket. Until somebody calls, it is a plain socket and a sleeping thread."""

import os
import selectors
import shlex
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from kafflow.errors import KafflowError
from kafflow.net.control.cards import Card, private_folder

Verbs = Mapping[str, Callable[..., Any]]

_PARTING_SECONDS = 1


@contextmanager
def listening(
    name: str, verbs: Callable[[], Verbs], node: str | None = None, pid: int | None = None
) -> Iterator[Card]:
    """Answer requests on a thread. `verbs` is called at the first."""
    path = private_folder() / f"{os.getpid()}-{os.urandom(4).hex()}.sock"
    command = shlex.join([os.path.basename(sys.argv[0]), *sys.argv[1:]])
    card = Card(str(path), name, pid or os.getpid(), node, command)
    with ExitStack() as stack:
        door = stack.enter_context(socket.socket(socket.AF_UNIX))
        try:
            door.bind(card.socket)
        except OSError as error:
            raise KafflowError(
                f"no socket can be made in {path.parent} ({error});"
                " name another folder in KAFFLOW_RUNTIME_DIR"
            ) from None
        door.listen()
        door.setblocking(False)
        bell, ear = socket.socketpair()
        thread = threading.Thread(
            target=_attend, args=(door.dup(), ear, verbs), name="kafflow control", daemon=True
        )
        thread.start()
        stack.callback(thread.join, _PARTING_SECONDS)
        stack.enter_context(bell)
        stack.callback(bell.shutdown, socket.SHUT_WR)
        stack.callback(card.withdraw)
        card.post()
        yield card


def _attend(door: socket.socket, ear: socket.socket, verbs: Callable[[], Verbs]) -> None:
    with door, ear, selectors.PollSelector() as selector:
        for each in door, ear:
            selector.register(each, selectors.EVENT_READ)
        if any(key.fileobj is ear for key, _ in selector.select()):
            return
        from kafflow.net.control.server import serve

        serve(door, ear, verbs())
