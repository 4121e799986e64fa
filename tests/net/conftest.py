import socket
import subprocess
import tempfile

import pytest

from tests.helpers import COMMAND
from tests.net.peers import Running


@pytest.fixture
def address():
    """Makes ipc addresses. pytest's own folders have names too long for a socket."""
    with tempfile.TemporaryDirectory() as folder:
        yield lambda name="link": f"ipc://{folder}/{name}"


@pytest.fixture
def port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture
def running(folder):
    """Runs graphs on threads, and stops any that are left."""
    started = []

    def start(blocks, **options):
        started.append(Running(blocks, **options))
        return started[-1]

    yield start
    for each in started:
        each.graph.stop()
        each.thread.join(60)


@pytest.fixture
def spawn(folder):
    """Starts commands, with both outputs in the file `process.log`, and kills any that are left."""
    started = []

    def start(*arguments, **options):
        log = folder / f"process-{len(started)}.log"
        with log.open("w") as file:
            command = [*COMMAND, *map(str, arguments)]
            started.append(subprocess.Popen(command, stdout=file, stderr=file, **options))
        started[-1].log = log
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
