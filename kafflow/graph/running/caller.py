"""Moves a caller's own buffers in and out of a graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kafflow.arguments import align_columns, get_column_labels, table
from kafflow.errors import UsageError, suggestion
from kafflow.graph.edges.pumps import CallerPump
from kafflow.graph.running.exchange import Exchange
from kafflow.graph.running.execution import Execution
from kafflow.native import Array


class CallerSide:
    """The inlets and outlets of one execution."""

    def __init__(self, execution: Execution) -> None:
        self._execution = execution
        pumps = execution.network.pumps
        callers = {name: pump for name, pump in pumps.items() if isinstance(pump, CallerPump)}
        self.names = list(callers)
        self._inlets = {name: pump for name, pump in callers.items() if pump.feed}
        self._outlets = {name: pump for name, pump in callers.items() if pump.tray}
        self._sole_inlet = next(iter(self._inlets)) if len(self._inlets) == 1 else None
        self._open = self._finished = False
        self._exchange: Exchange | None = None

    def process(self, samples: ArrayLike | None, named: Mapping[str, ArrayLike]) -> Any:
        """See `Graph.process`."""
        if samples is not None:
            if self._sole_inlet is None or named:
                raise UsageError(f"name each array after its inlet{suggestion('', self._inlets)}")
            named = {self._sole_inlet: samples}
        if (exchange := self._exchange) and exchange.load(named):
            try:
                results = exchange.run()
            except BaseException:
                self._abandon()
                raise
            return self._settled() if results is None else results
        checked = {name: self._checked(name, given) for name, given in named.items()}
        if not self._open:
            self._require_life()
            self._execution.open()
            self._open = True
            self._exchange = Exchange.of(self._execution)
        for name, rows in checked.items():
            self._inlets[name].feed.give({"output": rows})
        return self._settled()

    def review(self) -> None:
        """Look again at whether calls can take the quick way, as the graph is being reloaded."""
        is_at_rest = all(pump.feed.empty for pump in self._inlets.values())
        is_quick = self._open and is_at_rest and not self._execution.postponed
        self._exchange = Exchange.of(self._execution) if is_quick else None

    def _require_life(self) -> None:
        if self._execution.broken or self._finished:
            raise UsageError("the graph has finished or failed; reset it to start again")

    def _settled(self) -> Any:
        try:
            self._settle()
        except BaseException:
            self._abandon()
            raise
        return self._results()

    def _abandon(self) -> None:
        self._open, self._exchange, self._execution.broken = False, None, True
        self._execution.close(failed=True)

    def finish(self) -> Any:
        """See `Graph.finish`."""
        self._require_life()
        for pump in self._inlets.values():
            pump.feed.end()
        self._open, self._exchange, self._finished = False, None, True
        self._execution.run()
        return self._results()

    def _checked(self, name: str, given: ArrayLike) -> Array:
        if name not in self._inlets:
            raise UsageError(f"there is no inlet {name!r}{suggestion(name, self._inlets)}")
        stream = self._execution.stages[name].ports.outputs["output"]
        inlet = self._inlets[name]
        labels = stream.names or inlet.labels
        rows = table(align_columns(given, labels, name), name)
        if rows.shape[1] != stream.width or (rows.dtype.kind == "c" and stream.dtype.kind != "c"):
            raise UsageError(f"inlet {name!r} takes {stream}, got {rows.shape[1]} × {rows.dtype}")
        inlet.labels = labels or get_column_labels(given)
        return rows

    def _settle(self) -> None:
        """Run until nothing moves and the caller's arrays are no longer needed."""
        execution = self._execution
        while True:
            while execution.turn():
                pass
            network = execution.network
            held = [pump.feed for pump in self._inlets.values() if not pump.feed.empty]
            if held and execution.waiting.is_sending:
                execution.waiting.wait()
            elif not held:
                return
            elif not (network.relieve() or network.enlarge(held[0].node)):
                # An exchange would write over the rows that are held.
                self._exchange = None
                return

    def _results(self) -> Any:
        results = {}
        for name, pump in self._outlets.items():
            rows = np.concatenate([*pump.collected, pump.take()])
            results[name] = rows[:, 0] if rows.shape[1] == 1 else rows
            pump.collected.clear()
        return results.popitem()[1] if len(results) == 1 else results
