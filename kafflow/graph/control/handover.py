"""The compiled step that puts a new network in an old one's place, between two buffers.

Row n of a stream stays row n. Blocks that are kept go on from where they are. A new block starts at
the first row that anything will ask of it, and reads that from what the rings still hold.
"""

from collections.abc import Sequence

import numpy as np

from kafflow.graph.running.schedule import ENDLESS, Node, Ring
from kafflow.graph.running.transfer import OutTray
from kafflow.native import Struct, StructList, Window, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.native.patch import Patch

_seek = inlined(Node.seek)
_NO_RING, _NO_NODE = Ring(Window(1, np.float32), 1), Node(OutTray({}, 0), [], [])


class Heir(Struct):
    """A ring that shares an old one's rows. Unless that was `read`, its past may hold anything."""

    ring: Ring
    old: Ring
    read: bool

    def __init__(self, ring: Ring, old: Ring, read: bool) -> None:
        self.ring, self.old, self.read = ring, old, read

    @inlined
    def inherit(self, buffer: int) -> None:
        """Go on from the old ring."""
        ring, old = self.ring, self.old
        ring.written, ring.offset, ring.ended = old.written, old.offset, old.ended
        # The writer was free to use a whole window beyond its last row, but for unread rows.
        intact = min(old.written - old.capacity + buffer, old.written)
        for taken in old.taken:
            intact = min(intact, taken)
        ring.oldest = max(old.oldest, intact) if self.read else old.written


class Successor(Struct):
    """A node that goes on from where an old one is."""

    node: Node
    old: Node

    def __init__(self, node: Node, old: Node) -> None:
        self.node, self.old = node, old


class Newcomer(Struct):
    """The first and the last node of a new block, which makes `ratio` rows for each that it takes.

    One that has `inherited` its output rings must go on from their end.
    """

    reader: Node
    writer: Node
    ratio: float
    inherited: bool

    def __init__(self, reader: Node, writer: Node, ratio: float, inherited: bool) -> None:
        self.reader, self.writer, self.ratio, self.inherited = reader, writer, ratio, inherited

    @inlined
    def start_at(self, row: int) -> None:
        """Begin at a row; ENDLESS leaves that open."""
        self.reader.position = self.writer.position = row
        _seek(self.reader)
        for ring in self.writer.outputs:
            if not self.inherited:
                ring.written = ring.oldest = row if row == ENDLESS else round(row * self.ratio)
                ring.offset = ring.written % ring.capacity

    @inlined
    def start_with_inputs(self, otherwise: int) -> None:
        """If the start is still open, take the first row that no input has had."""
        if self.reader.position == ENDLESS:
            row = -1
            for cursor in self.reader.inputs:
                if cursor.ring.written != ENDLESS:
                    row = max(row, cursor.ring.written)
            self.start_at(row if row >= 0 else otherwise)

    @inlined
    def start_for_readers(self) -> bool:
        """Start earlier if a reader needs that. Returns whether one did."""
        row = self.reader.position
        for ring in self.writer.outputs:
            for taken in ring.taken:
                row = min(row, taken)
        if self.inherited or self.ratio != 1 or row == self.reader.position:
            return False
        self.start_at(row)
        return True


class Handover(Struct):
    """Places the new network's `nodes`, which nothing else sees yet, and then calls `commit`."""

    heirs: StructList[Heir]
    successors: StructList[Successor]
    newcomers: StructList[Newcomer]
    nodes: StructList[Node]
    commit: Entry
    buffer: int

    def __init__(
        self,
        heirs: Sequence[Heir],
        successors: Sequence[Successor],
        newcomers: Sequence[Newcomer],
        nodes: Sequence[Node],
        commit: Entry,
        buffer: int,
    ) -> None:
        self.heirs = StructList(heirs, Heir(_NO_RING, _NO_RING, True))
        self.successors = StructList(successors, Successor(_NO_NODE, _NO_NODE))
        self.newcomers = StructList(newcomers, Newcomer(_NO_NODE, _NO_NODE, 1.0, False))
        self.nodes, self.commit, self.buffer = StructList(nodes, _NO_NODE), commit, buffer

    @compiled
    def run(self, count: int) -> int:
        """Returns -1; or with nothing changed, the index of a node whose first row is gone."""
        for heir in self.heirs:
            heir.inherit(self.buffer)
        for each in self.successors:
            each.node.position, each.node.finished = each.old.position, each.old.finished
            _seek(each.node)
        self._place_newcomers()
        for index in range(len(self.nodes)):
            node = self.nodes[index]
            for cursor in node.inputs:
                if node.position < cursor.ring.oldest and not node.finished:
                    return index
        self.commit.call(0)
        return -1

    @inlined
    def _place_newcomers(self) -> None:
        for each in self.newcomers:
            each.start_at(each.writer.outputs[0].written if each.inherited else ENDLESS)
        for each in self.newcomers:
            each.start_with_inputs(ENDLESS)
        moved = True
        while moved:
            moved = False
            for each in self.newcomers:
                moved |= each.start_for_readers()
        for each in self.newcomers:
            each.start_with_inputs(0)


def compile_handover() -> None:
    """Compile what steering and reloading run, which is the same for every graph."""
    Entry(Handover([], [], [], [], Patch().entry(), 1).run).link()
