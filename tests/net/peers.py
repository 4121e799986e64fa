"""The ends of links, for tests."""

import threading
import time
from pathlib import Path

import numpy as np
import zmq

import kafflow as kf
from kafflow.net import wire
from kafflow.net.wire import Greeting, Layout, Mark

PATIENCE = 240


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.005)
    return found


def lines(path):
    return Path(path).read_bytes().count(b"\n") if Path(path).exists() else 0


class Running:
    def __init__(self, blocks, buffer=None, **options):
        self.graph = blocks if isinstance(blocks, kf.Graph) else kf.Graph(blocks, buffer=buffer)
        self.graph.compile()
        self.thread = threading.Thread(target=self._run, kwargs=options, daemon=True)
        self.thread.start()

    def _run(self, **options):
        try:
            self._outcome = self.graph.run(**options)
        except Exception as error:
            self._outcome = error

    def result(self):
        self.thread.join(PATIENCE)
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    def stop(self):
        self.graph.stop()
        return self.result()

    def figure(self, name):
        return self.graph["link"].report().figures.get(name, 0)


def sending(rows, to, path="in.npy", **settings):
    np.save(path, rows)
    return {
        "source": {"type": "array_source", "path": path, "rate": settings.pop("rate", None)},
        "link": {"type": "zmq_sink", "input": "source", "connect_to": to, **settings},
    }


def receiving(at, path="out.npy", **settings):
    return {
        "link": {"type": "zmq_source", "listen": at, **settings},
        "sink": {"type": "array_sink", "input": "link", "path": path},
    }


class Raw:
    """A sender that says whatever it is told to."""

    def __init__(self, address, name="raw", layout=Layout("<f8")):  # noqa: B008
        self.socket = zmq.Context.instance().socket(zmq.DEALER)
        self.socket.linger, self.socket.rcvtimeo = 0, 1000 * PATIENCE
        self.socket.connect(address)
        self.label = layout.label(name)

    def frame(self, kind, end=0, rows=0, body=b"", flags=wire.ASK):
        return wire.head(kind, flags, 7, Mark(end), rows) + self.label + body

    def greet(self, **greeting):
        self.socket.send(
            self.frame(wire.HELLO, body=Greeting(**greeting).model_dump_json().encode())
        )
        return self.expect(wire.WELCOME)

    def data(self, first, values):
        body = np.array(values, float).tobytes()
        self.socket.send(self.frame(wire.DATA, first + len(values), len(values), body))

    def expect(self, kind):
        while (head := wire.read_head(frame := self.socket.recv())).kind != kind:
            pass
        return head, frame[wire.HEAD_BYTES :].decode()
