"""Kills a sensor hub and its nodes at random moments, cuts their link, and checks the result.

The hub's table must equal that of an unbroken run, node by node. All is on loopback.
"""

import argparse
import csv
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

TOLERANCE = 0.05
PATIENCE_S = 600


def free_port() -> int:
    """A port on loopback that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cable:
    """Relays TCP. Cutting it swallows all that is sent, with no word to either end.

    Connections from before it is mended stay dead, as when a router forgets them.
    """

    def __init__(self, target: int) -> None:
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port, self._target = self._server.getsockname()[1], target
        self._cut = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, seconds: float) -> None:
        """Cut it, wait, and mend it."""
        self._cut.set()
        time.sleep(seconds)
        self._cut = threading.Event()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                near = self._server.accept()[0]
                try:
                    far = socket.create_connection(("127.0.0.1", self._target))
                except OSError:
                    near.close()
                    continue
                for ends in (near, far), (far, near):
                    arguments = (*ends, self._cut)
                    threading.Thread(target=self._relay, args=arguments, daemon=True).start()

    @staticmethod
    def _relay(source: socket.socket, sink: socket.socket, cut: threading.Event) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if not cut.is_set():
                    sink.sendall(data)
        if not cut.is_set():
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        """Take no more connections."""
        with self._server, suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)


class Process:
    """A `kafflow run` that can be killed and started again."""

    def __init__(self, folder: Path, name: str, *arguments: object) -> None:
        self._folder, self.log = folder, folder / f"{name}.log"
        self._command = [sys.executable, "-m", "kafflow", "run", *map(str, arguments)]
        self.start()

    def start(self) -> None:
        """Run the command."""
        with self.log.open("a") as log:
            self.running = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)

    def kill(self) -> None:
        """Give it no chance to tidy up."""
        self.running.kill()
        self.running.wait()

    def succeed(self) -> None:
        """Wait for it to end well."""
        if status := self.running.wait(PATIENCE_S):
            raise RuntimeError(f"{self.log.stem} ended with {status}:\n{self.log.read_text()}")

    def resident_mib(self) -> float:
        """Its memory."""
        return int(subprocess.check_output(["ps", "-o", "rss=", str(self.running.pid)])) / 1024


@dataclass
class Outcome:
    """Each node's rows of index, value and sent; and the hub's memory while it was last alive."""

    rows: dict[str, np.ndarray]
    hub_kills: int
    node_kills: int
    memory_mib: list[float]


def write_readings(folder: Path, nodes: int, samples: int, seed: int) -> dict[str, np.ndarray]:
    """A chaotic series for each node, in NAME.csv."""
    rng, readings = np.random.default_rng(seed), {}
    for name in (f"node{number}" for number in range(nodes)):
        series = [0.1, rng.uniform(0, 0.3)]
        while len(series) < samples:
            series.append(1 - 1.4 * series[-1] ** 2 + 0.3 * series[-2])
        readings[name] = np.round(series + 0.005 * rng.normal(size=samples), 4)
        np.savetxt(folder / f"{name}.csv", readings[name], "%.4f", header="x", comments="")
    return readings


def run(
    folder: Path,
    names: list[str],
    *,
    kills: int = 0,
    pace: float | None = None,
    state: bool = False,
    seed: int = 0,
) -> Outcome:
    """Send each node's file. A kill waits for the table to grow, and then for a random time."""
    rng, port = np.random.default_rng(seed), free_port()
    work = Path(tempfile.mkdtemp(dir=folder))
    out, counts, memory = work / "out.csv", [0, 0], []
    with ExitStack() as stack:
        stack.callback((cable := Cable(port)).close)

        def started(name: str, *arguments: object) -> Process:
            process = Process(work, name, *arguments, *["--state", f"{name}.state"] * state)
            stack.callback(process.kill)
            return process

        hub = started("hub", "sensor-hub", "--listen", port, "--out", out)
        common = ["sensor-node", "--column", "x", "--hub", cable.port, "--tolerance", TOLERANCE]
        common += ["--pace", pace] if pace else []
        nodes = [started(n, *common, "--name", n, "--input", folder / f"{n}.csv") for n in names]

        def alive() -> list[Process]:
            return [node for node in nodes if node.running.poll() is None]

        for number in range(kills):
            # Two in three strike while rows flow, and the others as things start up again.
            if number % 3 != 2:
                size = _size(out)
                while _size(out) <= size + 100 and alive():
                    size = min(size, _size(out))
                    time.sleep(0.01)
            if number == kills // 2:
                cable.cut(rng.uniform(0.5, 1.5))
            time.sleep(rng.uniform(0, 0.6))
            victim = rng.choice(alive()) if number % 2 and alive() else hub
            if victim.running.poll():
                victim.succeed()
            victim.kill()
            victim.start()
            counts[victim is not hub] += 1
        while alive():
            memory.append(hub.resident_mib())
            time.sleep(0.2)
        for node in nodes:
            node.succeed()
        # What the nodes were told is safe must be in the table, with no clean stop to help.
        hub.kill()
    rows = defaultdict(list)
    with out.open(newline="") as table:
        for name, *numbers in list(csv.reader(table))[1:]:
            rows[name].append(list(map(float, numbers)))
    return Outcome({name: np.array(each) for name, each in rows.items()}, *counts, memory)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def faults(found: Outcome, unbroken: Outcome, readings: dict[str, np.ndarray]) -> list[str]:
    """What is wrong with a run."""
    wrong = []
    for name, values in readings.items():
        rows = found.rows.get(name, np.zeros((0, 3)))
        if not np.array_equal(rows[:, 0], np.arange(len(values))):
            wrong.append(f"{name}: rows are lost, doubled or out of order")
        elif not np.all(np.abs(rows[:, 1] - values) <= TOLERANCE):
            wrong.append(f"{name}: a value is beyond the tolerance")
        elif not np.array_equal(rows, unbroken.rows[name]):
            wrong.append(f"{name}: it differs from the unbroken run")
    return wrong


def main() -> int:
    """Run it with and without --state."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--nodes", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options, failures, pace = parser.parse_args(), 0, 4000
    with tempfile.TemporaryDirectory() as name:
        folder, samples = Path(name), pace * (options.kills + 30)
        readings = write_readings(folder, options.nodes, samples, options.seed)
        unbroken = run(folder, list(readings))
        for state in True, False:
            chance = {"kills": options.kills, "seed": options.seed}
            found = run(folder, list(readings), pace=pace, state=state, **chance)
            wrong, memory = faults(found, unbroken, readings), found.memory_mib or [0]
            thirds = [max(part, default=0) for part in np.array_split(memory, 3)]
            print(
                f"{'With' if state else 'Without'} --state: the hub was killed {found.hub_kills}"
                f" times and the nodes {found.node_kills}, and the link was cut once.\n  "
                + ("; ".join(wrong) or f"All {samples * options.nodes:,} rows equal the unbroken.")
                + f"\n  The hub's memory in each third of the last {len(memory) / 5:.0f} s: "
                + ", ".join(f"{each:.0f} MiB" for each in thirds),
                flush=True,
            )
            failures += len(wrong)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
