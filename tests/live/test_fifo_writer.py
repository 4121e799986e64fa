"""The virtual microphone's pacing, against a simulated server clock and a real pipe."""

import ctypes
import fcntl
import os
from contextlib import suppress

import numpy as np
import pytest

from kafflow.graph.live.fifo_writer import FifoWriter

RATE = 48_000
FRAME_COUNT = 256
LATENCY_S = 0.04
DeviceCallback = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * 6)


@pytest.fixture
def writer(tmp_path):
    """It writes the index of each buffer, modulo 1,000, in all of that buffer's frames."""
    writer = FifoWriter(FRAME_COUNT, 1, RATE)

    @DeviceCallback
    def fill_buffer(*arguments):
        writer.output_buffer[:] = (writer.output_buffer[0] + 1) % 1000
        return 0

    libc = ctypes.CDLL(None)
    writer.function = ctypes.cast(fill_buffer, ctypes.c_void_p).value
    for name in "ioctl", "read", "write":
        setattr(writer, name, ctypes.cast(libc[name], ctypes.c_void_p).value)
    os.mkfifo(tmp_path / "fifo")
    descriptor = os.open(tmp_path / "fifo", os.O_RDWR | os.O_NONBLOCK)
    writer.attach_fifo(descriptor, fcntl.fcntl(descriptor, fcntl.F_GETPIPE_SZ), LATENCY_S)
    yield writer
    os.close(descriptor)


def write_until(writer, time_s):
    while writer.deadline < time_s:
        writer.write_buffer()


def read_frames(writer, frame_count):
    with suppress(BlockingIOError):
        return np.frombuffer(os.read(writer.descriptor, 4 * frame_count), np.float32)
    return np.zeros(0, np.float32)


@pytest.mark.parametrize("drift_ppm", [-300, 0, 300])
def test_a_reader_on_its_own_clock_gets_every_frame_and_no_growing_delay(writer, drift_ppm):
    """In 200 s, 300 ppm is more than the whole backlog."""
    quantum = 1024
    reads = []
    for time_s in np.arange(1, 201, quantum / RATE / (1 + 1e-6 * drift_ppm)):
        write_until(writer, time_s)
        reads.append(read_frames(writer, quantum))
        assert drift_ppm or writer.correction == 0
    assert {len(frames) for frames in reads} == {quantum}
    assert set(np.diff(np.concatenate(reads)) % 1000) == {0, 1}
    assert len(read_frames(writer, RATE)) < 1.5 * LATENCY_S * RATE


def test_a_reader_that_empties_the_fifo_at_once_leaves_the_period_unchanged(writer):
    for _ in range(1000):
        writer.write_buffer()
        assert len(read_frames(writer, RATE)) == FRAME_COUNT
    assert writer.deadline == pytest.approx(1000 * FRAME_COUNT / RATE, rel=1e-9)


def test_the_backlog_from_a_stalled_reader_is_discarded(writer):
    quantum = 512
    for time_s in np.arange(1, 4, quantum / RATE):
        write_until(writer, time_s)
        if not 2 < time_s < 2.1:
            read_frames(writer, quantum)
    assert len(read_frames(writer, RATE)) < 1.5 * LATENCY_S * RATE
