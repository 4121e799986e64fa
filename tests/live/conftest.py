import ctypes.util

import pytest

from tests.conftest import lacking
from tests.live.servers import Jack, PipeWire, Pulse, Server


@pytest.fixture
def silence(folder):
    """No server at all."""
    if not ctypes.util.find_library("portaudio"):
        lacking("the library PortAudio is not installed")
    with Server() as server:
        yield server


@pytest.fixture
def jack(silence, program):
    for name in "jackd", "jack_lsp", "jack_disconnect", "jack_metro":
        program(name)
    with Jack() as server:
        yield server.start()


@pytest.fixture
def pulse(silence, program):
    for name in "pulseaudio", "pactl", "pacat", "paplay":
        program(name)
    with Pulse() as server:
        yield server.start()


@pytest.fixture
def pipewire(silence, program):
    for name in "pipewire", "pipewire-pulse", "wireplumber", "pactl", "pacat", "paplay":
        program(name)
    with PipeWire() as server:
        yield server.start()
