"""Links between two processes over loopback TCP, and a hub with a thousand nodes.

Throughput counts the CPU time of both processes, with ZeroMQ's threads. A round trip is timed by
the clock.
"""

import logging
import multiprocessing
import os
import resource
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zmq
from kill_test import Process, free_port

import kafflow as kf
from benchmarks import network_peers
from benchmarks.harness import HERE, Row, Timer, process_timer, python_peer, race
from kafflow.net.endpoints import Dialer
from kafflow.net.sender import Manner, Sender
from kafflow.net.surprise import SurprisePacker
from kafflow.net.wire import Greeting, Layout

SMALL, LARGE, SAMPLES = 64, 4096, 1 << 27
NODES, RATE, PATIENCE_S = 1000, 10, 120


def _address() -> str:
    return f"tcp://127.0.0.1:{free_port()}"


def _run(blocks: dict[str, Any], buffer: int, calls: int = 0) -> float:
    graph, samples = kf.Graph(blocks, buffer=buffer), np.ones(buffer, np.float32)
    graph.compile()
    started = time.process_time()
    for _ in range(calls):
        graph.process(samples)
    graph.finish() if calls else graph.run()
    return time.process_time() - started


def _send(address: str, path: Path | None, buffer: int, buffers: int) -> float:
    source = kf.blocks.ArraySource(path) if path else kf.blocks.Inlet(dtype="float32")
    link = kf.blocks.ZMQSink("source", connect_to=address)
    return _run({"source": source, "link": link}, buffer, 0 if path else buffers)


def _receive(address: str, buffer: int) -> float:
    link = kf.blocks.ZMQSource(address, dtype="float32")
    return _run({"link": link, "sink": kf.blocks.ArraySink("link", path=os.devnull)}, buffer)


def _one_way(
    pool: Executor, send: Callable[[str], float], receive: Callable[[str], float], buffers: int
) -> Timer:
    def measure() -> float:
        address = _address()
        ends = [pool.submit(end, address) for end in (receive, send)]
        return sum(end.result() for end in ends) / buffers

    return measure


def _bounce(own: str, other: str, buffer: int, trips: int, serves: bool) -> float:
    """Each graph sends on whatever it receives. A third sender throws the one buffer in."""
    live = {"mode": "live", "keep_s": 60}
    source = kf.blocks.ZMQSource(own, dtype="float32", mode="live", senders="any")
    sink = kf.blocks.ZMQSink("in", connect_to=other, **live)
    graph, times, seen = kf.Graph({"in": source, "out": sink}, buffer=buffer), [], [0]
    if serves:
        signal = kf.blocks.Signal("constant", samples=buffer, dtype="float32")
        first = kf.blocks.ZMQSink("signal", connect_to=other, name="first", **live)
        threading.Thread(target=kf.Graph({"signal": signal, "link": first}).run).start()

    def watch(samples: int, total: int | None) -> None:
        if samples > seen[0]:
            seen[0] = samples
            times.append(time.perf_counter())
            if len(times) == trips:
                graph.stop()

    graph.run(watch)
    return float(np.median(np.diff(times)))


def _round_trip(pool: Executor, bounce: Callable[..., float], trips: int) -> Timer:
    def measure() -> float:
        a, b = _address(), _address()
        ends = [pool.submit(bounce, *pair, SMALL, trips, pair[0] == a) for pair in ((a, b), (b, a))]
        return max(end.result() for end in ends)

    return measure


def _ezmsg(buffers: int) -> Timer:
    """Its start-up is left out, by taking away the time of a short run."""
    python_peer("ezmsg")
    code = "from benchmarks.network_peers import through_ezmsg; through_ezmsg({}, {})".format
    long, short = (
        process_timer([sys.executable, "-c", code(SMALL, count)], cwd=HERE.parent)
        for count in (buffers + 10, 10)
    )
    return lambda: (long() - short()) / buffers


def _links(pool: Executor, folder: Path, quick: bool) -> Iterator[Row]:
    rounds, calls = 2 if quick else 5, 100_000
    np.save(path := folder / "in.npy", np.ones(SAMPLES, np.float32))

    def ours(buffer: int, path: Path | None, buffers: int) -> Timer:
        send = partial(_send, path=path, buffer=buffer, buffers=buffers)
        return _one_way(pool, send, partial(_receive, buffer=buffer), buffers)

    from_file, from_python, theirs = race(
        ours(SMALL, path, SAMPLES // SMALL), ours(SMALL, None, calls), _ezmsg(10_000), rounds=rounds
    )
    yield Row("reliable link, a 64-sample buffer, run", from_file, theirs, "ezmsg", 10, 40)
    yield Row("reliable link, a 64-sample buffer, process", from_python, theirs, "ezmsg")
    count = SAMPLES // LARGE
    push = partial(network_peers.push, buffer=LARGE, buffers=count)
    bare = _one_way(pool, push, partial(network_peers.pull, buffers=count), count)
    times = race(ours(LARGE, path, count), bare, rounds=rounds)
    yield Row("reliable link, a 4,096-sample buffer", *times, "pyzmq PUSH/PULL", 0.6, 0.9)
    times = race(
        *(_round_trip(pool, each, 5000) for each in (_bounce, network_peers.bounce)), rounds=rounds
    )
    yield Row("live link, round trip through two graphs", *times, "pyzmq", 1 / 2, 1 / 1.3)


def _cpu_seconds(process: Process) -> float:
    fields = Path(f"/proc/{process.running.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def _nodes(address: str, names: range, context: zmq.Context[Any]) -> list[Sender]:
    stream, manner = (Layout("<f8", predicted=True), Greeting(tolerance=0.01)), Manner(1 << 14)
    nodes = []
    for name in names:
        dialer = Dialer(address, None, context)
        nodes.append(Sender(str(name), *stream, [dialer], manner, SurprisePacker))
        nodes[-1].compile()
    for node in nodes:
        node.open()
    return nodes


def _play(nodes: list[Sender], seconds: int) -> None:
    """Each sample is a surprise, which is the hub's worst case. Then wait until all are safe."""
    rng, started = np.random.default_rng(seconds), time.monotonic()
    for turn in range(seconds * RATE * len(nodes)):
        if (early := started + turn / (RATE * len(nodes)) - time.monotonic()) > 0.001:
            time.sleep(early)
        nodes[turn % len(nodes)].write([rng.normal(size=(1, 1))])
        nodes[turn % len(nodes)].attend()
    while any(node.undelivered for node in nodes):
        if time.monotonic() - started > seconds + PATIENCE_S:
            raise RuntimeError("the hub has not kept up")
        time.sleep(0.05)
        for node in nodes:
            node.attend()


def _hub(folder: Path, seconds: int) -> Iterator[Row]:
    """The hub is the shipped command, held to one core, and its checkpoints are counted."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    # While the hub builds a thousand predictors, each node would say that it gets no answer.
    logging.getLogger("kafflow.net").setLevel(logging.ERROR)
    address, context, nodes = _address(), zmq.Context(), []
    context.max_sockets = 4 * NODES
    hub = Process(folder, "hub", "sensor-hub", "--listen", address, "--out", "hub.csv")
    try:
        os.sched_setaffinity(hub.running.pid, [max(os.sched_getaffinity(0))])
        _play(nodes := _nodes(address, range(1), context), 1)
        alone = hub.resident_mib()
        nodes += _nodes(address, range(1, NODES), context)
        _play(nodes, 2)
        before = _cpu_seconds(hub)
        _play(nodes, seconds)
        each = (_cpu_seconds(hub) - before) / (seconds * RATE * NODES)
        # The least of a few readings leaves out a checkpoint's passing copy.
        resident = min(time.sleep(1) or hub.resident_mib() for _ in range(4))
        memory = 1024 * (resident - alone) / (NODES - 1)
    finally:
        hub.kill()
        context.destroy(0)
    against = f"real time on one core; {memory:.0f} KiB a node"
    yield Row("hub, a sample of 1,000 nodes at 10 Hz", each, 1 / (RATE * NODES), against, 1)


def rows(quick: bool) -> Iterator[Row]:
    """The links, and then the hub."""
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield from _links(pool, Path(folder), quick)
        yield from _hub(Path(folder), 20 if quick else 60)
