"""The blocks that talk to brokers, boards and GNU Radio. The time is that of both ends."""

import os
import pty
import shutil
import subprocess
import tempfile
import time
import tty
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kill_test import free_port

import kafflow as kf
from benchmarks.growth import Growth, Usage, of_call
from benchmarks.harness import PeerMissingError, Row

BLOCKS = {"gnuradio_sink", "gnuradio_source", "mqtt_sink", "mqtt_source", "serial_source"}
SETTLING_SECONDS = 1


def _received(source: dict[str, Any], count: int, send: Callable[[], object]) -> Usage:
    graph = kf.Graph({"link": source, "out": kf.blocks.ArraySink("link", path=os.devnull)})
    graph.compile()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(graph.run, lambda rows, _: rows >= count and graph.stop())
        time.sleep(SETTLING_SECONDS)
        try:
            return of_call(lambda: (send(), running.result(timeout=120)))
        finally:
            graph.stop()


def _sender(sink: dict[str, Any], count: int) -> Callable[[], object]:
    graph = kf.Graph({"x": kf.blocks.Signal("noise", samples=count, dtype="float32"), "link": sink})
    graph.compile()
    return graph.run


def _gnu_radio(count: int) -> Usage:
    address = {"address": f"tcp://127.0.0.1:{free_port()}", "dtype": "float32"}
    send = _sender({"type": "gnuradio_sink", "input": "x", **address}, count)
    return _received({"type": "gnuradio_source", **address}, count, send)


def _mqtt(count: int) -> Usage:
    if not (program := shutil.which("mosquitto")):
        raise PeerMissingError("Debian's mosquitto is needed")
    port = free_port()
    where = {"broker": f"127.0.0.1:{port}", "topic": "readings"}
    # Its queue must hold them all: by default it drops what a slow subscriber has no room for.
    settings = f"listener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n"
    with tempfile.NamedTemporaryFile("w") as file:
        print(settings, file=file, flush=True)
        with subprocess.Popen([program, "-c", file.name], stderr=subprocess.DEVNULL) as broker:
            try:
                time.sleep(SETTLING_SECONDS)
                send = _sender({"type": "mqtt_sink", "columns": {"value": "x"}, **where}, count)
                return _received({"type": "mqtt_source", **where}, count, send)
            finally:
                broker.terminate()


def _serial(count: int) -> Usage:
    near, far = pty.openpty()
    tty.setraw(far)
    lines = "".join(f"{row / 8}\n" for row in range(count)).encode()
    with open(near, "wb") as board, open(far, "rb"):
        source = {"type": "serial_source", "port": os.ttyname(far)}
        return _received(source, count, lambda: (board.write(lines), board.flush()))


def rows(quick: bool) -> Iterator[Row]:
    """The time for a row."""
    for work, measure, usual in (
        ("gnuradio_sink to gnuradio_source", _gnu_radio, 1_000_000),
        ("mqtt_sink to mqtt_source", _mqtt, 2000),
        ("serial_source", _serial, 10_000),
    ):
        count = usual // 5 if quick else usual
        growth = Growth(measure(count), measure(10 * count))
        yield Row(work, growth.tenfold.seconds / (10 * count), growth=growth)
