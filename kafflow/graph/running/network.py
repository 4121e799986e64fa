"""Lays a plan out as nodes and rings."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from kafflow.errors import KafflowError
from kafflow.graph.block import Caller, Device, Edge, Sink, Source, State, Stream, Transform
from kafflow.graph.edges.file_pipes import FilePipePump
from kafflow.graph.edges.pipes import PipePump
from kafflow.graph.edges.pump import Feed, Pump
from kafflow.graph.edges.pumps import CallerPump, DevicePump, SinkPump, SourcePump, TransformPump
from kafflow.graph.planning.files import reads_pipe
from kafflow.graph.planning.plan import Stage, is_live
from kafflow.graph.planning.wiring import Member
from kafflow.graph.running.schedule import ENDLESS, Cursor, Node, Ring, Schedule
from kafflow.graph.running.transfer import TRAY_BYTES, Convert, InTray, OutTray
from kafflow.native import Window

MOST_BACKLOG_BYTES = 1 << 28
_FIRST_RING_BYTES = 1 << 22
# Nothing can be enlarged under a running callback, so a live graph starts with room to spare.
_LIVE_RING_SECONDS, _LIVE_HISTORY_SECONDS = 0.5, 1.5
_LIVE_TRAY_BYTES = 1 << 22
_PUMPS = {
    Source: SourcePump,
    Sink: SinkPump,
    Transform: TransformPump,
    Caller: CallerPump,
    Device: DevicePump,
}


def _pump_type(edge: Edge, stage: Stage) -> type[Pump]:
    if own := edge.pump():
        return own
    if isinstance(edge, Source) and reads_pipe(stage.member):
        return FilePipePump
    if isinstance(edge, Source) and edge.fleeting:
        return PipePump
    return next(pump for kind, pump in _PUMPS.items() if isinstance(edge, kind))


class Network:
    """The schedule of a plan, and the pumps of its edge blocks.

    An edge block has a node for each side that it has, and an input whose type must change has one
    too. `owners` gives each node's block, and `awaited` the nodes whose end is the run's end.
    """

    def __init__(self, stages: Mapping[str, Stage], buffer: int) -> None:
        self.stages, self._buffer = stages, buffer
        self._live = is_live(stages)
        streams = (stream for stage in stages.values() for stream in stage.ports.outputs.values())
        self._highest_rate = max((stream.rate or 0 for stream in streams), default=0)
        self._tray_bytes = _LIVE_TRAY_BYTES if self._live else TRAY_BYTES
        self.nodes: list[Node] = []
        self.states: list[State] = []
        self.owners: list[str] = []
        self.awaited: list[Node] = []
        self.readers: dict[str, tuple[Node, list[str]]] = {}
        self.pumps: dict[str, Pump] = {}
        self.rings = {
            (name, port): self._ring(window, stage.ports.outputs[port])
            for name, stage in stages.items()
            for port, window in self.outputs_of(stage).items()
        }
        for name, stage in stages.items():
            self._add_stage(name, stage)
        self.schedule = Schedule(self.nodes, buffer)
        self.schedule.on_demand = self._live
        self.repeatable = all(pump.repeatable for pump in self.pumps.values())
        has_senders = any(pump.is_link and pump.feed for pump in self.pumps.values())
        for pump in self.pumps.values():
            pump.repeatable = self.repeatable
            pump.is_reproducible = self.repeatable and not has_senders

    @staticmethod
    def outputs_of(stage: Stage) -> dict[str, Window]:
        """A compiled block writes all its outputs; an edge only those that are read."""
        windows = dict(stage.ports.output)
        if isinstance(stage.state, State):
            return windows
        return {port: windows[port] for port in windows if port in stage.ports.wanted}

    def _ring(self, window: Window, stream: Stream) -> Ring:
        row_bytes = window.samples.shape[1] * window.samples.itemsize
        rate = (stream.rate or self._highest_rate) if self._live else 0
        most = _FIRST_RING_BYTES // (row_bytes or 1)
        ahead = min(self._buffer + round(_LIVE_RING_SECONDS * rate), most)
        history = min(round(_LIVE_HISTORY_SECONDS * rate), most)
        ring = Ring(window, ahead + history)
        ring.history = history
        return ring

    def _add_stage(self, name: str, stage: Stage) -> None:
        cursors = [self._cursor(name, stage, port) for port in stage.sources]
        rings = [self.rings[name, port] for port in self.outputs_of(stage)]
        if isinstance(stage.state, State):
            reader = last = self._add(name, stage.state, cursors, rings)
        else:
            pump = self.pumps[name] = _pump_type(stage.state, stage)(stage.state, self._buffer)
            pump.endless_input = stage.passive
            if isinstance(pump, FilePipePump):
                pump.has_dates = any(stage.ports.outputs[port].dated for port in stage.ports.wanted)
            if cursors:
                pump.tray = OutTray(stage.ports.input, self._tray_bytes)
                reader = last = pump.collector = self._add(name, pump.tray, cursors, [])
            if stage.ports.outputs:
                tray = InTray(self.outputs_of(stage), self._tray_bytes)
                last = self._add(name, tray, [], rings)
                pump.feed, last.tail = Feed(tray, last), ENDLESS
                if isinstance(stage.state, Device) and stage.state.rows is not None:
                    pump.feed.end(after=stage.state.rows)
        if cursors:
            self.readers[name] = reader, list(stage.sources)
        last.passive = stage.passive and bool(stage.ports.wanted)
        if not last.passive:
            self.awaited.append(last)

    def _cursor(self, name: str, stage: Stage, port: str) -> Cursor:
        source, output = stage.sources[port]
        ring, given = self.rings[source, output], self.stages[source].ports.outputs[output]
        if given.dtype != stage.ports.inputs[port].dtype:
            ring = self._converted(name, ring, given, stage.ports.inputs[port])
        padding = 0 if given.is_text else stage.padding
        return Cursor(ring, stage.ports.input[port], port in stage.driving, padding)

    def _converted(self, name: str, ring: Ring, given: Stream, wanted: Stream) -> Ring:
        state = Convert(given, wanted)
        result = self._ring(state.output, given)
        self._add(name, state, [Cursor(ring, state.input, True, 0)], [result]).passive = True
        return result

    def _add(self, name: str, state: State, cursors: list[Cursor], rings: list[Ring]) -> Node:
        node = Node(state, cursors, rings)
        self.nodes.append(node)
        self.states.append(state)
        self.owners.append(name)
        return node

    @property
    def members(self) -> list[Member]:
        """Its blocks, as the description gives them."""
        return [stage.member for stage in self.stages.values()]

    @property
    def passes_python(self) -> bool:
        """Whether some stream goes through a Python function."""
        pumps = self.pumps.values()
        return any(isinstance(pump, TransformPump) and not pump.is_dead_end for pump in pumps)

    @cached_property
    def _leading(self) -> tuple[Node, State | Edge]:
        """The source that sets the length of the output."""
        name = max(reversed(list(self.stages)), key=lambda name: not self.stages[name].passive)
        while (stage := self.stages[name]).sources and not stage.member.closes_loop:
            name = stage.sources[stage.driving[0]][0]
        return self.nodes[self.owners.index(name)], stage.state

    def progress(self) -> tuple[int, int | None]:
        """The rows that the leading source has given, and how many it has in all, if known."""
        node, state = self._leading
        if isinstance(state, State):
            return node.position, state.tail()
        return node.position, state.rows if isinstance(state, Source) else None

    def seconds_by_block(self) -> dict[str, float]:
        """The time that each block's nodes have taken while the schedule was timed."""
        seconds: dict[str, float] = defaultdict(float)
        for name, node in zip(self.owners, self.nodes, strict=True):
            seconds[name] += node.busy
        return seconds

    def share(self, shared: bool) -> None:
        """Tell whether the schedule now runs in a device's callback, and the pumps elsewhere."""
        self.schedule.timed = shared
        for pump in self.pumps.values():
            pump.share(shared)

    def relieve(self) -> bool:
        """Enlarge a ring that holds a stalled graph up, and say whether there was one.

        Rings start at one buffer, to stay in the cache. That is too little where one branch holds
        rows back that another has passed on: the fork is then blocked while a reader starves.
        """
        for node in self.nodes:
            starving = any(ring.written in ring.taken for ring in node.outputs)
            if starving and not node.finished and self.enlarge(node):
                return True
        return False

    def enlarge(self, writer: Node) -> bool:
        """Double the full rings of a node, and say whether there were any."""
        full = [ring for ring in writer.outputs if ring.full]
        for ring in full:
            if 2 * ring.capacity * ring.row_bytes > MOST_BACKLOG_BYTES:
                raise KafflowError(
                    f"block {self.owners[self.nodes.index(writer)]!r} is more than"
                    f" {MOST_BACKLOG_BYTES >> 21} MiB ahead of a stream that it is joined with"
                )
            ring.lay_out(2 * ring.capacity, ring.backlog())
        for node in self.nodes if full else ():
            node.seek()
        return bool(full)
