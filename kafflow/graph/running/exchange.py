"""`Graph.process` in a tenth of the time, where Python has only the caller and functions."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from kafflow.graph.block import State
from kafflow.graph.edges.pumps import CallerPump, TransformPump
from kafflow.graph.running.execution import Execution
from kafflow.graph.running.schedule import ENDLESS
from kafflow.native import Array

# More would keep Ctrl-C waiting.
_MOST_ROWS = 4096


def _squeezed(rows: Array) -> Array:
    return rows[:, 0] if rows.shape[1] == 1 else rows


class Exchange:
    """Writes straight into the inlets' trays, which must be empty, and reads the outlets'."""

    def __init__(self, execution: Execution) -> None:
        self._execution, self._drive = execution, execution.driver.runner()
        self._network = execution.network
        self._inlets: dict[str, tuple[Any, dict[tuple[int, ...], Array]]] = {}
        self._outlets, self._functions = [], []
        max_rows = min(_MOST_ROWS, *(node.max_rows for node in execution.network.nodes))
        for name, pump in execution.network.pumps.items():
            if isinstance(pump, TransformPump):
                self._functions.append((name, pump.serve))
            elif pump.tray:
                self._outlets.append((name, pump.tray.ring, _squeezed(pump.tray.arrays["input"])))
            elif (rows := pump.feed.tray.arrays.get("output")) is not None:
                views = (rows[:max_rows], _squeezed(rows[:max_rows]))
                self._inlets[name] = pump.feed.tray.ring, {view.shape[1:]: view for view in views}
        self._rings = [ring for ring, _ in self._inlets.values()]

    @classmethod
    def of(cls, execution: Execution) -> Self | None:
        """One for this execution, unless it has other work to do in Python."""
        states = (stage.state for stage in execution.stages.values())
        if any(isinstance(state, State) and state.needs_attending for state in states):
            return None
        pumps = execution.network.pumps.values()
        is_simple = all(isinstance(pump, CallerPump | TransformPump) for pump in pumps)
        return cls(execution) if is_simple else None

    def load(self, named: Mapping[str, Any]) -> bool:
        """Put the arrays in the trays; or, if any needs checking, leave those empty and say so."""
        for name, samples in named.items():
            if type(samples) is not np.ndarray or name not in self._inlets or not samples.ndim:
                break
            (ring, views), count = self._inlets[name], len(samples)
            view = views.get(samples.shape[1:])
            if view is None or count > len(view):
                break
            if samples.dtype is not view.dtype and samples.dtype.kind != "f":
                break
            view[:count] = samples
            ring.first, ring.last = 0, count
        else:
            return True
        for ring in self._rings:
            ring.first = ring.last
        return False

    def run(self) -> Any:
        """What reaches the outlets; or None if something is in the way, and turns must go on."""
        if not self._move():
            return None
        for ring in self._rings:
            if ring.first != ring.last:
                return None
        for _, ring, rows in self._outlets:
            if ring.last == len(rows):
                return None
        results = {}
        for name, ring, rows in self._outlets:
            results[name], ring.last = rows[: ring.last].copy(), 0
        return results[name] if len(results) == 1 else results

    def _move(self) -> bool:
        """Drive the schedule and call the functions until all rests. Returns whether it could."""
        execution, name = self._execution, None
        try:
            self._drive(ENDLESS)
            while self._functions:
                # Only turns time the functions for a watcher, and see a reload through.
                is_reloaded = execution.postponed or execution.network is not self._network
                if is_reloaded or self._network.schedule.watchers:
                    return False
                moved = False
                for name, serve in self._functions:  # noqa: B007
                    moved |= serve()
                if not moved:
                    break
                name = None
                self._drive(ENDLESS)
        except Exception as error:
            failure = execution.blamed(error, name)
        else:
            return True
        raise failure
