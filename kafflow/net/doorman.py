"""Answers for a receiver that is still compiling, which can outlast any sender's patience."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from kafflow.errors import LinkError
from kafflow.net import wire
from kafflow.net.endpoints import Endpoint, wait_for

# Loading from the cache takes less, and then nothing is opened.
UNNOTICED_SECONDS = 2.0
_NAP_SECONDS = 0.05


@contextmanager
def asking_to_wait(endpoint: Endpoint) -> Iterator[None]:
    """Meanwhile a thread may have the endpoint open, and answer every frame with WAIT."""
    is_over = threading.Event()

    def answer() -> None:
        # What keeps this from listening is told when the receiver itself tries.
        with suppress(LinkError):
            endpoint.open()
            with closing(endpoint):
                while not is_over.is_set():
                    if wait_for([endpoint], _NAP_SECONDS) and (message := endpoint.receive()):
                        endpoint.send(message[0], wire.head(wire.WAIT, 0, 0, wire.Mark()))

    doorman = threading.Timer(UNNOTICED_SECONDS, answer)
    doorman.start()
    try:
        yield
    finally:
        is_over.set()
        doorman.cancel()
        doorman.join()
