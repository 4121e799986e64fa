"""The compiled schedule: one driver that walks a table of blocks, with no Python between them.

Every block is reached through an `Entry`, so the driver compiles once for all graphs.
"""

from collections.abc import Sequence

import numpy as np

from kafflow.graph.block import State
from kafflow.native import Array, Struct, StructList, Window, aligned_zeros, compiled, inlined
from kafflow.native.calls import Entry
from kafflow.native.clock import monotonic

ENDLESS = 1 << 62
_PADDING_ROWS = 64


class Ring(Struct):
    """One stream: a circular buffer with one writer and any number of readers.

    Row n of the stream lies at n % capacity. `taken` counts the rows that each reader has had, and
    is ENDLESS once the reader has finished. The buffer has never held a row before the `oldest`.
    The writer leaves the latest `history` rows that all readers have had, for a reload to use.
    """

    start: int
    row_bytes: int
    capacity: int
    written: int
    oldest: int
    history: int
    offset: int
    ended: bool
    taken: Array
    placement: Array

    def __init__(self, window: Window, capacity: int) -> None:
        self.placement = window.placement
        self.taken = np.zeros(0, np.int64)
        self._empty = window.samples[:0]
        self.lay_out(capacity, self._empty)

    def lay_out(self, capacity: int, backlog: Array) -> None:
        """Allocate the buffer anew, holding `backlog` as the latest rows."""
        self._rows = aligned_zeros((capacity, self._empty.shape[1]), self._empty.dtype)
        self._rows[np.arange(self.written - len(backlog), self.written) % capacity] = backlog
        self.start, self.row_bytes = self._rows.ctypes.data, self._rows[0].nbytes
        self.capacity, self.offset = capacity, self.written % capacity
        self.oldest = self.written - len(backlog)

    def share(self, other: Ring) -> None:
        """Use another ring's buffer."""
        self._rows, self.start, self.capacity = other._rows, other.start, other.capacity
        self.history = other.history

    def backlog(self) -> Array:
        """A copy of the rows that some reader has yet to take."""
        first = self.taken.min(initial=self.written)
        return self._rows.take(np.arange(first, self.written) % self.capacity, axis=0)

    @property
    def full(self) -> bool:
        """Whether the writer must wait."""
        return bool(self.written - self.taken.min(initial=ENDLESS) >= self.capacity - self.history)

    def add_reader(self) -> int:
        """Make a place in `taken`."""
        self.taken = np.append(self.taken, 0)
        return len(self.taken) - 1


class Cursor(Struct):
    """One reader's place in a ring. Past the ring's end, its window shows `padding`."""

    ring: Ring
    reader: int
    offset: int
    driving: bool
    padding: int
    placement: Array

    def __init__(self, ring: Ring, window: Window, driving: bool, padding: float) -> None:
        self.ring, self.reader, self.driving = ring, ring.add_reader(), driving
        self.placement = window.placement
        self._padding = aligned_zeros((_PADDING_ROWS, ring.row_bytes), np.uint8)
        self.padding = self._padding.ctypes.data
        if padding:
            self._padding.view(window.samples.dtype)[...] = padding


_NO_RING = Ring(Window(1, np.float32), 1)
_NO_CURSOR = Cursor(_NO_RING, Window(1, np.float32), False, 0)


class Node(Struct):
    """A block's place in the schedule. It takes the same number of rows from all its inputs.

    One step gets at most `max_rows`, which is the least `max_step_rows` of the structs in its
    state, so that a slow filter does not delay Ctrl-C.
    """

    entry: Entry
    inputs: StructList[Cursor]
    outputs: StructList[Ring]
    lockstep: bool
    passive: bool
    tail: int
    position: int
    finished: bool
    steady: bool
    busy: float
    max_rows: int

    def __init__(self, state: State, inputs: Sequence[Cursor], outputs: Sequence[Ring]) -> None:
        self.entry = Entry(state.step)
        self.inputs, self.outputs = StructList(inputs, _NO_CURSOR), StructList(outputs, _NO_RING)
        self.lockstep, tail = state.lockstep, state.tail()
        self.tail = ENDLESS if tail is None else tail
        self.max_rows = min(getattr(part, "max_step_rows", ENDLESS) for _, part in state._tree())

    def seek(self) -> None:
        """Bring the cursors in line with `position`, after it or a ring's layout has changed."""
        for cursor in self.inputs:
            cursor.offset = self.position % cursor.ring.capacity
            cursor.ring.taken[cursor.reader] = ENDLESS if self.finished else self.position

    @inlined
    def advance(self, buffer: int) -> bool:
        """Step the block over at most one buffer. Returns whether anything changed."""
        inputs, outputs = self.inputs, self.outputs
        available = self._place_inputs(min(buffer, self.max_rows))
        room = self._place_outputs(buffer)
        if room < 0:
            return self._finish()
        if self.lockstep:
            available = room = min(available, room)
        taken = made = 0
        if room > 0:
            for cursor in inputs:
                cursor.placement[1] = available
            for ring in outputs:
                ring.placement[1] = room
            taken, made = self.entry.call(available)
            if self.lockstep:
                taken = made = available
        self.steady = self.is_full_step(taken, made, buffer)
        if taken == 0 and made == 0:
            rows, final = self._horizon()
            flushed = self.lockstep or room > 0
            return self._finish() if final and flushed and self.position >= rows else False
        self.count(taken, made)
        return True

    @inlined
    def is_asked(self, buffer: int) -> bool:
        """Whether some reader has less than a buffer left, or there is no reader."""
        unread = True
        for ring in self.outputs:
            for taken in ring.taken:
                if ring.written - taken < buffer:
                    return True
                unread = False
        return unread

    @inlined
    def is_full_step(self, taken: int, made: int, buffer: int) -> bool:
        """Whether a step moved one whole buffer through each port."""
        return taken == buffer and (made == buffer or len(self.outputs) == 0)

    @inlined
    def count(self, taken: int, made: int) -> None:
        """Record rows as taken and made. They end at or before each ring's end, or at its start."""
        self.position += taken
        for cursor in self.inputs:
            ring = cursor.ring
            cursor.offset = cursor.offset + taken if cursor.offset + taken < ring.capacity else 0
            ring.taken[cursor.reader] = self.position
        for ring in self.outputs:
            ring.offset = ring.offset + made if ring.offset + made < ring.capacity else 0
            ring.written += made

    @inlined
    def repeats(self, buffer: int) -> int:
        """How often its last step may recur with the same windows, if every other node's does."""
        if self.finished or not self.steady:
            return 0
        for ring in self.outputs:
            if ring.capacity != buffer:
                return 0
        return ENDLESS if len(self.inputs) else max(self.tail - self.position, 0) // buffer

    @inlined
    def _place_inputs(self, count: int) -> int:
        padded = len(self.inputs) == 0
        for cursor in self.inputs:
            ring = cursor.ring
            if ring.written > self.position:
                cursor.placement[0] = ring.start + cursor.offset * ring.row_bytes
                count = min(count, ring.written - self.position, ring.capacity - cursor.offset)
            elif ring.ended:
                cursor.placement[0] = cursor.padding
                count, padded = min(count, _PADDING_ROWS), True
            else:
                return 0
        return max(min(count, self._horizon()[0] - self.position), 0) if padded else count

    @inlined
    def _place_outputs(self, count: int) -> int:
        """The room for output, or -1 if the block is passive and all its readers have finished."""
        wanted = not self.passive
        for ring in self.outputs:
            ring.placement[0] = ring.start + ring.offset * ring.row_bytes
            count = min(count, ring.capacity - ring.offset)
            for taken in ring.taken:
                count = min(count, ring.capacity - ring.history - (ring.written - taken))
                wanted |= taken != ENDLESS
        return max(count, 0) if wanted else -1

    @inlined
    def _horizon(self) -> tuple[int, bool]:
        """How many rows the block is sure to take, and whether that is all."""
        rows, final = 0, True
        for cursor in self.inputs:
            if cursor.driving:
                rows, final = max(rows, cursor.ring.written), final and cursor.ring.ended
        return rows + self.tail if final else rows, final

    @inlined
    def _finish(self) -> bool:
        for cursor in self.inputs:
            cursor.ring.taken[cursor.reader] = ENDLESS
        for ring in self.outputs:
            ring.ended = True
        self.finished = True
        return True


class _Nobody(Struct):
    @compiled
    def watch(self, after_pass: int) -> int:
        return ENDLESS


class Schedule(Struct):
    """The nodes in running order. After an exception, `current` is the one that raised it.

    While it is `timed` or has `watchers`, each node's `busy` adds up the seconds that it takes. The
    `watcher` is called with 0 before the first pass, and with 1 after each, while the rows of that
    pass are still in their rings. It returns the most rows that the next step may have.

    One that works `on_demand` does not fill its rings ahead, so that a change is heard at once.
    """

    nodes: StructList[Node]
    buffer: int
    current: int
    timed: bool
    on_demand: bool
    watcher: Entry
    watchers: int

    def __init__(self, nodes: Sequence[Node], buffer: int) -> None:
        self.nodes, self.buffer = StructList(nodes), buffer
        self.watcher = Entry(_Nobody().watch)

    @compiled
    def drive(self, passes: int) -> int:
        """Give every node a turn, up to `passes` times. Returns the passes that did anything."""
        nodes, buffer, done = self.nodes, self.buffer, 0
        watched, most = self.watchers > 0, buffer
        timed, eager = self.timed or watched, not self.on_demand
        if passes < ENDLESS:
            # The caller sized `passes` by earlier calls, but a filter's cost can rise abruptly.
            for node in nodes:
                passes = min(passes, max(node.max_rows // buffer, 1))
        if watched:
            most = min(buffer, self.watcher.call(0)[0])
        while done < passes:
            changed, steady = False, True
            for index in range(len(nodes)):
                if not nodes[index].finished and (eager or nodes[index].is_asked(buffer)):
                    self.current = index
                    started = monotonic() if timed else 0.0
                    changed |= nodes[index].advance(most)
                    if timed:
                        nodes[index].busy += monotonic() - started
                steady &= nodes[index].steady
            if not changed:
                break
            done += 1
            if watched:
                most = min(buffer, self.watcher.call(1)[0])
            elif steady and eager:
                done += self._repeat(passes - done)
        return done

    @compiled
    def _repeat(self, passes: int) -> int:
        """Replay a pass that moved a whole buffer everywhere, until some block does otherwise.

        Such a pass leaves every window where it was, so only the calls remain to be made.
        """
        nodes, buffer = self.nodes, self.buffer
        for node in nodes:
            passes = min(passes, node.repeats(buffer))
        for done in range(passes):
            for index in range(len(nodes)):
                node, self.current = nodes[index], index
                taken, made = node.entry.call(buffer)
                if not (node.lockstep or node.is_full_step(taken, made, buffer)):
                    for other in range(len(nodes)):
                        rows = (done + (other < index)) * buffer
                        nodes[other].count(rows, rows)
                    node.count(taken, made)
                    return done
        for node in nodes:
            node.count(passes * buffer, passes * buffer)
        return passes
