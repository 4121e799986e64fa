"""The same traffic over bare pyzmq and over ezmsg."""

import logging
import time
from collections.abc import AsyncIterator

import numpy as np
import zmq


def push(address: str, buffer: int, buffers: int) -> float:
    """Send each buffer as a message. Returns the CPU seconds."""
    samples, started = np.ones(buffer, np.float32), time.process_time()
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.connect(address)
        for _ in range(buffers):
            socket.send(samples)
    return time.process_time() - started


def pull(address: str, buffers: int) -> float:
    """Receive them as arrays. Returns the CPU seconds."""
    started = time.process_time()
    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.bind(address)
        for _ in range(buffers):
            np.frombuffer(socket.recv(), np.float32)
    return time.process_time() - started


def bounce(own: str, other: str, buffer: int, trips: int, serves: bool) -> float:
    """Pass a buffer to and fro. Returns the seconds for each round trip."""
    with (
        zmq.Context() as context,
        context.socket(zmq.PULL) as inward,
        context.socket(zmq.PUSH) as outward,
    ):
        inward.bind(own)
        outward.connect(other)
        if serves:
            outward.send(np.ones(buffer, np.float32))
        times = []
        for _ in range(trips):
            outward.send(np.frombuffer(inward.recv(), np.float32))
            times.append(time.perf_counter())
        outward.linger = 1000
    return float(np.median(np.diff(times)))


def through_ezmsg(buffer: int, buffers: int) -> None:
    """Publish the buffers in one process, and receive them in another."""
    import ezmsg.core as ez
    from ezmsg.core.graphserver import GraphService

    class Producer(ez.Unit):
        OUTPUT = ez.OutputStream(np.ndarray)

        @ez.publisher(OUTPUT)
        async def produce(self) -> AsyncIterator[object]:
            samples = np.ones(buffer, np.float32)
            for _ in range(buffers):
                yield self.OUTPUT, samples

    class Consumer(ez.Unit):
        INPUT = ez.InputStream(np.ndarray)
        received = 0

        @ez.subscriber(INPUT)
        async def consume(self, samples: np.ndarray) -> None:
            self.received += 1
            if self.received == buffers:
                raise ez.NormalTermination

    logging.getLogger("ezmsg").setLevel(logging.ERROR)
    # A server of its own, so that it cannot join one that is running here.
    server, units = GraphService(("127.0.0.1", 0)).create_server(), (Producer(), Consumer())
    try:
        ez.run(
            dict(zip(("PRODUCER", "CONSUMER"), units, strict=True)),
            connections=[(units[0].OUTPUT, units[1].INPUT)],
            process_components=units,
            graph_address=server.address,
        )
    finally:
        server.stop()
