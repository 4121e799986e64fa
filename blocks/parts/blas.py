"""Holds BLAS to one thread while a block trains."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_changing = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On a busy machine, BLAS's threads spin against each other and slow training tenfold.

    The limit is the whole process's, so only the thread that lowers it may put it back.
    """
    from threadpoolctl import ThreadpoolController

    blas, lowered = ThreadpoolController().select(user_api="blas"), ExitStack()
    with _changing:
        if any(library["num_threads"] != 1 for library in blas.info()):
            lowered.enter_context(blas.limit(limits=1))
    try:
        yield
    finally:
        with _changing:
            lowered.close()
