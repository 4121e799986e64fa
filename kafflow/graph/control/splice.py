"""Joins a fresh network to what is kept of a running one."""

from collections.abc import Iterator

from kafflow.graph.control.difference import Difference, Fate, is_row_for_row, shape_of
from kafflow.graph.control.handover import Handover, Heir, Newcomer, Successor
from kafflow.graph.running.network import Network
from kafflow.graph.running.schedule import ENDLESS, Node, Ring
from kafflow.graph.running.transfer import Convert
from kafflow.native import StructList
from kafflow.native.calls import Entry
from kafflow.native.patch import Patch


def _own_nodes(network: Network) -> dict[str, list[Node]]:
    """Each block's nodes, without those that convert its inputs."""
    found: dict[str, list[Node]] = {}
    for name, node, state in zip(network.owners, network.nodes, network.states, strict=True):
        if not isinstance(state, Convert):
            found.setdefault(name, []).append(node)
    return found


def _converted(network: Network, reader: Node) -> Iterator[tuple[int, Ring]]:
    """The places among a node's inputs that a conversion feeds, with its ring."""
    each = zip(network.nodes, network.states, strict=True)
    rings = {node.outputs[0] for node, state in each if isinstance(state, Convert)}
    return ((place, c.ring) for place, c in enumerate(reader.inputs) if c.ring in rings)


class Splice:
    """The new network's nodes are drafts. That of a block which goes on is grafted on its old one.

    So devices and pumps keep the nodes that they know. The old network is not touched before the
    handover commits, but for `hold`.
    """

    def __init__(self, old: Network, new: Network, difference: Difference) -> None:
        self._old, self._new, self._difference = old, new, difference
        self._heirs: list[Heir] = []
        self._successors: list[Successor] = []
        self._grafts: dict[Node, Node] = {}
        self._holds: list[tuple[Ring, int]] = []
        before, after = _own_nodes(old), _own_nodes(new)
        for name, nodes in after.items():
            if name in before and difference.counts_alike(name):
                self._relate(name, before[name], nodes)
        self._newcomers = list(self._find_newcomers(after))

    def _relate(self, name: str, old_nodes: list[Node], nodes: list[Node]) -> None:
        old, new = self._difference.old[name], self._difference.new[name]
        fate = self._difference.fates[name]
        outputs, old_outputs = (
            {port: shape_of(stage.ports.outputs[port]) for port in Network.outputs_of(stage)}
            for stage in (new, old)
        )
        same_rows = fate.goes_on or (is_row_for_row(old) and is_row_for_row(new))
        if same_rows and list(outputs.items()) == list(old_outputs.items()):
            rings = zip(outputs, nodes[-1].outputs, old_nodes[-1].outputs, strict=True)
            self._heirs += [Heir(ring, was, port in old.ports.wanted) for port, ring, was in rings]
        if fate.goes_on or not (new.ports.outputs or old.ports.outputs):
            self._successors += map(Successor, nodes, old_nodes, strict=False)
        if not fate.goes_on:
            return
        self._grafts |= dict(zip(nodes, old_nodes, strict=True))
        conversions = dict(_converted(self._old, old_nodes[0]))
        for place, ring in _converted(self._new, nodes[0]):
            if place in conversions:
                self._heirs.append(Heir(ring, conversions[place], True))
        if fate is Fate.KEPT:
            for draft, node in zip(nodes, old_nodes, strict=True):
                draft.entry = node.entry
                for cursor, old_cursor in zip(draft.inputs, node.inputs, strict=True):
                    cursor.placement = old_cursor.placement
                for ring, old_ring in zip(draft.outputs, node.outputs, strict=True):
                    ring.placement = old_ring.placement

    def _find_newcomers(self, own: dict[str, list[Node]]) -> Iterator[Newcomer]:
        placed = {each.node for each in self._successors}
        inherited = {heir.ring for heir in self._heirs}
        for name, node in zip(self._new.owners, self._new.nodes, strict=True):
            if node in placed or node in own[name][1:]:
                continue
            stage, is_conversion = self._difference.new[name], node not in own[name]
            writer, ratio = node if is_conversion else own[name][-1], 1.0
            if not (is_conversion or is_row_for_row(stage)) and stage.sources and writer.outputs:
                taken, made = (
                    next(iter(side.values())).rate
                    for side in (stage.ports.inputs, stage.ports.outputs)
                )
                ratio = made / taken if made and taken else 1.0
            yield Newcomer(node, writer, ratio, not inherited.isdisjoint(writer.outputs))

    def handover(self, patch: Patch) -> Entry:
        """What makes the change, with all that is in a patch. See `Handover.run`."""
        for heir in self._heirs:
            heir.ring.share(heir.old)
        for draft, node in self._grafts.items():
            for field in "entry", "inputs", "outputs", "passive":
                patch.assign(node, field, getattr(draft, field))
        nodes, schedule = self._new.nodes, self._old.schedule
        patch.assign(schedule, "nodes", StructList(self._grafts.get(node, node) for node in nodes))
        patch.afterwards(self._adopt)
        parts = self._heirs, self._successors, self._newcomers, nodes
        return Entry(Handover(*parts, patch.entry(), schedule.buffer).run).link()

    def _adopt(self) -> None:
        old, new, fates = self._old, self._new, self._difference.fates
        states = dict(zip(old.nodes, old.states, strict=True))
        for index, (name, node) in enumerate(zip(new.owners, new.nodes, strict=True)):
            if fates[name] is Fate.KEPT and node in self._grafts:
                new.states[index] = states[self._grafts[node]]
        for name, pump in new.pumps.items():
            if fates[name] is Fate.KEPT:
                new.pumps[name], old.pumps[name].endless_input = old.pumps[name], pump.endless_input
        new.nodes, new.awaited = (
            [self._grafts.get(node, node) for node in nodes] for nodes in (new.nodes, new.awaited)
        )
        new.readers = {n: (self._grafts.get(r, r), ports) for n, (r, ports) in new.readers.items()}
        new.schedule, new.repeatable = old.schedule, old.repeatable

    def hold(self) -> None:
        """Have the old rings, which no callback may be using, keep all rows from here on."""
        for ring in (heir.old for heir in self._heirs):
            if ring.capacity == self._old.schedule.buffer:
                # The schedule may go round a ring of one buffer with no look at its readers.
                ring.lay_out(2 * ring.capacity, ring.backlog())
            first = ring.taken.min(initial=ring.written)
            self._holds.append((ring, reader := ring.add_reader()))
            ring.taken[reader] = first
        for node in self._old.nodes:
            node.seek()

    @property
    def held_bytes(self) -> int:
        """What the longest of the held rings takes."""
        return max((ring.capacity * ring.row_bytes for ring, _ in self._holds), default=0)

    def release(self) -> None:
        """Undo `hold`."""
        for ring, reader in self._holds:
            ring.taken[reader] = ENDLESS
