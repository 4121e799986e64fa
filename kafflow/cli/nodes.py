"""Runs each node of a graph as a process of its own, on this machine."""

import fcntl
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from kafflow import storage
from kafflow.errors import KafflowError, UsageError
from kafflow.graph.graph import Graph
from kafflow.graph.recording.snapshot import Snapshot
from kafflow.graph.summary import Summary
from kafflow.view.summary import cause

_WATCH_SECONDS = 0.02
_GRACE_SECONDS = 5
_RESULTS = "node's results"


class LocalNodes:
    """The processes. They meet in a private folder, and each leaves its summary there.

    After a run, even one that failed, `summary` and `snapshot` join what they have left.
    """

    def __init__(self, nodes: Sequence[str], arguments: Sequence[str]) -> None:
        self._nodes, self._arguments, self._stopping = nodes, arguments, False
        self.summary, self.snapshot = Summary.joined([]), Snapshot.joined([])

    def stop(self) -> None:
        """Have `run` stop the nodes. Safe from a signal handler."""
        self._stopping = True

    def run(self) -> None:
        """Start every node, and wait for all to end. If one fails, the others are stopped."""
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="kafflow-")))
            fcntl.flock(stack.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX)
            processes = {}
            for node in self._nodes:
                own = ["--node", node, "--local", str(folder)]
                command = [sys.executable, "-m", "kafflow", "run", *self._arguments, *own]
                # Apart from the terminal's session, each gets one signal, and that from here.
                started = subprocess.Popen(command, start_new_session=True)  # noqa: S603
                processes[node] = stack.enter_context(started)
                stack.callback(started.kill)
            failed = self._watch(processes)
            # Those upstream go first, so that what they have sent can still be taken.
            for process in processes.values():
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_GRACE_SECONDS)
            self._gather(folder)
            if failed:
                status = processes[failed].returncode
                how = f"was killed by signal {-status}" if status < 0 else "failed"
                raise (UsageError if status == 2 else KafflowError)(f"node {failed!r} {how}")

    def _gather(self, folder: Path) -> None:
        files = [file for node in self._nodes if (file := folder / f"{node}.npz").exists()]
        results = [storage.load(file, _RESULTS) for file in files]
        self.summary = Summary.joined([Summary(**header["summary"]) for header, _ in results])
        self.summary.complete &= len(results) == len(self._nodes)
        self.snapshot = Snapshot.joined(
            [
                Snapshot(header["snapshot"], arrays)
                for header, arrays in results
                if header["snapshot"]
            ]
        )

    def _watch(self, processes: dict[str, subprocess.Popen[bytes]]) -> str | None:
        while not self._stopping:
            statuses = {node: process.poll() for node, process in processes.items()}
            failed = next((node for node, status in statuses.items() if status), None)
            if failed or None not in statuses.values():
                return failed
            time.sleep(_WATCH_SECONDS)
        return None


def follow_leader(folder: Path) -> None:
    """In a node: end at once if the process that started it is killed."""
    # That process notices a death, so a silent node is only compiling.
    logging.getLogger("kafflow.net").setLevel(logging.ERROR)

    def watch() -> None:
        with suppress(FileNotFoundError), (folder / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH)
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def handing_in(graph: Graph, folder: Path, node: str, recorded: bool) -> Iterator[None]:
    """In a node: afterwards, leave its results for the process that started it."""
    recorder = graph.record() if recorded else None

    def hand_in(*notes: str) -> None:
        summary, snapshot = graph.summary(), recorder.snapshot() if recorder else Snapshot({}, {})
        summary.notes[:0] = notes
        header = {"summary": asdict(summary), "snapshot": snapshot.header}
        storage.save(folder / f"{node}.npz", _RESULTS, header, snapshot.arrays, compressed=False)

    try:
        yield
    except Exception as failure:
        # A block that has failed may have no figures to give, and that must not hide why.
        with suppress(Exception):
            hand_in(f"node {node!r}: {cause(failure)}")
        raise
    hand_in()
