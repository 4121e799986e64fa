"""The state of a whole graph, as plain data and arrays."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from kafflow.errors import DataError
from kafflow.graph.block import State
from kafflow.graph.edges.outputs import Backup
from kafflow.graph.edges.pump import Pump
from kafflow.graph.edges.pumps import SinkPump
from kafflow.graph.planning.plan import Stage
from kafflow.graph.running.network import Network
from kafflow.graph.running.schedule import ENDLESS
from kafflow.graph.saving.compatibility import (
    Comparison,
    IncompatibleStateError,
    describe_blocks,
    describe_change,
)
from kafflow.native import Array, Struct

KIND = "graph state"


class Moment:
    """Reads a network that stands still. A subclass reads how one stood that has moved on."""

    def of[S: Struct](self, struct: S) -> S:
        """A node or a ring."""
        return struct

    def remembered(self, state: State) -> dict[str, Array]:
        """A state's snapshot."""
        return state.snapshot()

    def waiting(self, pump: Pump) -> dict[str, Array]:
        """The rows in a pump's feed."""
        return pump.feed.waiting(self.of(pump.feed.tray.ring))


NOW = Moment()


def capture(network: Network, moment: Moment = NOW) -> tuple[dict[str, Any], dict[str, Array]]:
    """Each block's state, and every row that is on its way between two blocks."""
    stages, arrays, counts = network.stages, dict[str, Array](), []
    for index, (node, state) in enumerate(zip(network.nodes, network.states, strict=True)):
        then, rings = moment.of(node), [moment.of(ring) for ring in node.outputs]
        counts.append([then.position, then.tail, then.finished, [ring.written for ring in rings]])
        arrays |= {f"{index}/{path}": array for path, array in moment.remembered(state).items()}
        arrays |= {f"{index}/ring{i}": ring.backlog() for i, ring in enumerate(rings)}
    for index, pump in enumerate(network.pumps.values()):
        sides = {
            "in": pump.feed and moment.waiting(pump),
            "out": pump.tray and pump.tray.held(moment.of(pump.tray.ring)),
        }
        for side, held in sides.items():
            arrays |= {f"{side}{index}/{i}": rows for i, rows in enumerate((held or {}).values())}
        arrays |= {f"pump{index}/{path}": array for path, array in pump.snapshot().items()}
    sinks = {name: pump for name, pump in network.pumps.items() if isinstance(pump, SinkPump)}
    header = {
        "blocks": describe_blocks(stages),
        "changes": {name: stage.changes for name, stage in stages.items() if stage.changes},
        "nodes": counts,
        "sinks": {name: pump.resume_at for name, pump in sinks.items()},
        "backups": {name: sorted(pump.backups) for name, pump in sinks.items() if pump.backups},
    }
    return header, arrays


def _count(value: Any) -> int:
    if not isinstance(value, int) or not 0 <= value <= ENDLESS:
        raise DataError("a count in it is out of range")
    return value


def _under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {path.removeprefix(prefix): arrays[path] for path in arrays if path.startswith(prefix)}


def _like(saved: Array, example: Array) -> Array:
    if (saved.dtype, saved.shape[1:]) != (example.dtype, example.shape[1:]):
        raise DataError("a stream in it has the wrong type or width")
    return saved


def restore(
    network: Network, header: Mapping[str, Any], arrays: Mapping[str, Array], comparison: Comparison
) -> list[str]:
    """Fill a new network from `capture`. Returns notes. After an error, discard the network."""
    _apply_overrides(network, comparison)
    feeds = {pump.feed.node for pump in network.pumps.values() if pump.feed}
    each_node = zip(network.nodes, network.states, header["nodes"], strict=True)
    for index, (node, state, (position, tail, finished, written)) in enumerate(each_node):
        prefix = f"{index}/"
        state.restore(_under(prefix, arrays))
        # Sums that give no figures are refused now, and not when the run has ended.
        state.report()
        # Only a feed learns of its end as it runs.
        if node not in feeds and tail != node.tail:
            raise DataError("a block's length in it is not this graph's")
        node.position, node.tail, node.finished = _count(position), _count(tail), bool(finished)
        for i, (ring, count) in enumerate(zip(node.outputs, written, strict=True)):
            backlog = _like(arrays[f"{prefix}ring{i}"], ring.backlog())
            ring.written, ring.ended = _count(count), node.finished
            ring.lay_out(max(ring.capacity, len(backlog)), backlog)
    for node in network.nodes:
        node.seek()
        for ring in (cursor.ring for cursor in node.inputs if not node.finished):
            if node.position < ring.oldest:
                raise DataError("its streams contradict one another")

    def held(name: str, examples: Mapping[str, Array]) -> dict[str, Array]:
        return {
            port: _like(arrays[f"{name}/{i}"], rows)
            for i, (port, rows) in enumerate(examples.items())
        }

    for index, (name, pump) in enumerate(network.pumps.items()):
        if pump.feed and pump.feed.tray.arrays:
            pump.feed.give(held(f"in{index}", pump.feed.tray.arrays))
        if pump.tray:
            rows = held(f"out{index}", pump.tray.arrays)
            count = len(next(iter(rows.values())))
            if pump.tray.put(rows, 0, count) < count:
                raise DataError("a stream in it is too long")
        pump.restore(_under(f"pump{index}/", arrays))
        if isinstance(pump, SinkPump):
            pump.resume_at = _count(header["sinks"][name])
            backups = header.get("backups", {}).get(name, ())
            pump.backups = frozenset(Backup(str(path), *map(int, rest)) for path, *rest in backups)
    return _accept_changed_settings(network, comparison)


def _apply_overrides(network: Network, comparison: Comparison) -> None:
    """Give the blocks the values that were set while the saved graph ran."""
    if comparison.overrides:
        from kafflow.graph.control.tuning import reapply

        stages = network.stages
        reapply(
            stages, {name: old | stages[name].changes for name, old in comparison.overrides.items()}
        )


def _accept_changed_settings(network: Network, comparison: Comparison) -> list[str]:
    """Let the new values of live settings apply from here on. Returns a note for each."""
    sources = [node for node in network.nodes if not (node.inputs or node.passive)]
    has_ended = bool(sources) and all(node.finished for node in sources)
    notes = []
    for name, changes in comparison.changed.items():
        for change in changes:
            if has_ended:
                raise IncompatibleStateError(
                    f"{describe_change(name, change)}, but its input has been read to the end"
                )
            if change.name == "frozen":
                _copy_frozen_flags(network.stages[name])
            notes.append(f"{describe_change(name, change)}, for the remaining rows")
    return notes


def _copy_frozen_flags(stage: Stage) -> None:
    """The flag is both a setting and part of the saved state, and the new setting wins."""
    from kafflow.graph.control.tuning import learners_of, twin

    described = replace(stage, state=twin(stage, stage.changes))
    for part, source in zip(learners_of(stage), learners_of(described), strict=True):
        part.frozen = source.frozen
