"""The threads that serve files and Python functions while the audio goes on."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

from kafflow.errors import BusyError
from kafflow.graph.edges.pipes import PipePump
from kafflow.graph.edges.pump import Pump
from kafflow.graph.edges.pumps import DevicePump, SinkPump
from kafflow.graph.running.baton import Baton
from kafflow.graph.running.network import Network

_IDLE_SECONDS = 0.002
_SINK_SECONDS = 10
_OTHER_EDGE_SECONDS = 1


class Worker:
    """Calls `serve` again and again. A callback cannot wake it without a lock, so it polls.

    Whoever borrows its `baton` holds it between two calls.
    """

    def __init__(self, name: str, serve: Callable[[], bool], baton: Baton) -> None:
        self.busy, self.baton = 0.0, baton
        self.error: Exception | None = None
        self._serve, self._stopping, self._parking = serve, False, ExitStack()
        # A read from a silent pipe never returns, and must not keep the process alive.
        self._thread = threading.Thread(target=self._work, name=f"kafflow {name}", daemon=True)
        self._thread.start()

    def _work(self) -> None:
        try:
            while not self._stopping:
                with self.baton:
                    started, moved = time.perf_counter(), self._serve()
                if moved:
                    self.busy += time.perf_counter() - started
                else:
                    time.sleep(_IDLE_SECONDS)
        except Exception as error:
            self.error = error

    def stop(self, timeout: float) -> bool:
        """End the thread, and say whether it did end in time."""
        self._stopping = True
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def park(self) -> bool:
        """If it has lent its baton, as to wait for a pipe, keep that for good. Says whether."""
        try:
            self._parking.enter_context(self.baton.borrowed(0))
        except BusyError:
            return False
        return True


class Crew:
    """The `workers` of a graph's edges. `attempt` is as for a `Keeper`, and `notes` are the run's.

    Other threads read `workers`, so it is replaced and never changed.
    """

    def __init__(self, attempt: Callable[..., Any], notes: list[str]) -> None:
        self._attempt, self._notes = attempt, notes
        self.workers: dict[str, Worker] = {}

    def hire(self, network: Network) -> None:
        """Start a worker for each edge that has none, and that no callback serves."""
        self._pumps = network.pumps
        self.workers = self.workers | {
            name: self._worker(name, pump)
            for name, pump in network.pumps.items()
            if not isinstance(pump, DevicePump) and name not in self.workers
        }

    def _worker(self, name: str, pump: Pump) -> Worker:
        baton = Baton()
        if isinstance(pump, PipePump):
            # A checkpoint must not wait for a silent pipe.
            pump.while_reading = baton.lent
        return Worker(name, partial(self._attempt, name, pump.serve), baton)

    def stop(self, names: Iterable[str]) -> list[str]:
        """End the threads of some blocks. Returns the blocks that are stuck in theirs."""
        return [name for name in names if name in self.workers and not self._stop(name)]

    def _stop(self, name: str) -> bool:
        is_sink = isinstance(self._pumps[name], SinkPump)
        stopped = self.workers[name].stop(_SINK_SECONDS if is_sink else _OTHER_EDGE_SECONDS)
        if is_sink and not stopped:
            self._notes.append(f"{name}: it has stopped taking data, and is unfinished")
        return stopped

    def forget(self, names: list[str]) -> None:
        """Be told that some blocks have left the graph."""
        self.workers = {name: each for name, each in self.workers.items() if name not in names}

    @property
    def errors(self) -> dict[str, Exception]:
        """What has ended each worker that failed."""
        return {name: worker.error for name, worker in self.workers.items() if worker.error}
