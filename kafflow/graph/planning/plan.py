"""Turns a graph's description into checked blocks with fresh states. No output is touched."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from kafflow.errors import KafflowError, MemoryLimitError, UsageError, suggestion
from kafflow.graph.block import Caller, Device, Edge, Ports, State, Stream
from kafflow.graph.planning.files import check_files
from kafflow.graph.planning.inference import Typed, infer
from kafflow.graph.planning.wiring import Member, reachable, wire
from kafflow.graph.problems import Problems
from kafflow.native import Window
from kafflow.native.memory import memory_limit


@dataclass
class Stage:
    """A block that is ready to run.

    A `passive` one has no end of its own: it is fed only by endless sources or by feedback, and so
    runs for as long as others read it. `driving` names the inputs whose end it waits for.
    `changes` are the live settings that have been set since, by their dotted names.
    """

    member: Member
    state: State | Edge
    ports: Ports
    sources: Mapping[str, tuple[str, str]]
    padding: float
    driving: list[str] = field(default_factory=list)
    passive: bool = False
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def feeders(self) -> list[str]:
        """The blocks that it reads."""
        return [source for source, _ in self.sources.values()]


@runtime_checkable
class GraphAware(Protocol):
    """A block's state that depends on the settings of other blocks."""

    def bind_graph(self, stages: Mapping[str, Stage]) -> None:
        """Inspect the graph, once all its blocks have started. A reload calls it again."""


def plan(blocks: Mapping[str, Any], problems: Problems) -> tuple[dict[str, Stage], list[str]]:
    """The stages in running order and notes for the summary, or a GraphError with every mistake."""
    return plan_members(wire(blocks, problems), problems)


def plan_members(
    members: Mapping[str, Member], problems: Problems
) -> tuple[dict[str, Stage], list[str]]:
    """The same, for blocks that are wired already."""
    check_files(list(members.values()), problems)
    typed, notes = infer(members, problems)
    stages = start_all(typed, problems)
    if _is_whole(stages, typed):
        check_live(stages, problems)
    problems.raise_any()
    return stages, notes


def start_all(
    typed: Mapping[str, Typed], problems: Problems, outlets: Collection[str] = ()
) -> dict[str, Stage]:
    """The stages of the blocks that can be started. Others decide when the `outlets` end."""
    read = {source for each in typed.values() for source in each.sources.values()}
    with memory_limit():
        stages = {name: stage for name in typed for stage in _start(typed[name], read, problems)}
    if _is_whole(stages, typed):
        _find_ends(stages, problems, outlets)
        for stage in stages.values():
            if isinstance(stage.state, GraphAware):
                stage.state.bind_graph(stages)
    return stages


def _is_whole(stages: Mapping[str, Stage], typed: Mapping[str, Typed]) -> bool:
    return len(stages) == len(typed) and not any(each.guessed for each in typed.values())


def is_live(stages: Mapping[str, Stage]) -> bool:
    """Whether a sound device sets the graph's pace."""
    return any(isinstance(stage.state, Device) for stage in stages.values())


def stage_named(stages: Mapping[str, Stage], name: str) -> Stage:
    """The stage of a block that a user has named."""
    if name not in stages:
        raise UsageError(f"there is no block {name!r}{suggestion(name, stages)}")
    return stages[name]


def upstream(stages: Mapping[str, Stage], names: Iterable[str]) -> set[str]:
    """Some stages, and all that they read, however indirectly."""
    return reachable(names, lambda name: stages[name].feeders)


def windows_for(streams: Mapping[str, Stream]) -> dict[str, Window]:
    """A new window for each port."""
    return {port: Window(stream.width, stream.dtype) for port, stream in streams.items()}


def _start(typed: Typed, read: set[tuple[str, str]], problems: Problems) -> Iterator[Stage]:
    member = typed.member
    if member.block is None or not typed.connected:
        return
    wanted = frozenset(port for port in typed.outputs if (member.name, port) in read)
    windows = windows_for(typed.inputs), windows_for(typed.outputs)
    ports = Ports(member.name, typed.inputs, typed.outputs, wanted, member.closes_loop, *windows)
    try:
        yield Stage(member, member.block.start(ports), ports, typed.sources, member.block.padding)
    except (KafflowError, OSError) as error:
        doubtful = typed.guessed or problems.waits(member.place)
        if isinstance(error, MemoryLimitError) or not doubtful:
            problems.add(member.place, member.worded(error))


def _find_ends(stages: Mapping[str, Stage], problems: Problems, outlets: Collection[str]) -> None:
    readers: dict[str, list[str]] = {name: [] for name in stages}
    for name, stage in stages.items():
        for source in stage.feeders:
            readers[source].append(name)
        active = [port for port, (source, _) in stage.sources.items() if not stages[source].passive]
        endless = isinstance(stage.state, State) and stage.state.tail() is None
        stage.passive = stage.member.closes_loop or (not active if stage.sources else endless)
        _drive(stage, list(stage.sources) if stage.passive else active)
        if isinstance(stage.state, Device) and stage.ports.outputs:
            # What it records goes on, whatever it plays.
            stage.passive = False
    ends = [name for name, stage in stages.items() if not (stage.passive and readers[name])]
    needed = upstream(stages, ends)
    unbounded = upstream(stages, [name for name in ends if stages[name].passive])
    ending = _end_with_feedback(stages, unbounded).union(outlets)
    for name in stages:
        if name not in needed:
            problems.add(("blocks", name), "it feeds only a loop that nothing reads")
        elif name not in ending and not readers[name] and not is_live(stages):
            problems.add(("blocks", name), "it would never end: give its source a length")


def _drive(stage: Stage, ports: list[str]) -> None:
    """A follower sets the length only where nothing else can."""
    followers = stage.member.kind.followers if stage.member.kind else ()
    stage.driving = [port for port in ports if port not in followers] or ports


def _end_with_feedback(stages: Mapping[str, Stage], unbounded: Collection[str]) -> set[str]:
    """The stages that can end. A loop's feedback does, after the loop itself has.

    The `unbounded` ones lead to a sink that has no other end. They wait only for such feedback, and
    not for a later loop's own or for an endless source, or that sink would fill the disk.
    """
    ending = {name for name, stage in stages.items() if not stage.passive}

    def ending_ports(stage: Stage) -> list[str]:
        return [port for port, (source, _) in stage.sources.items() if source in ending]

    delays = {name for name, stage in stages.items() if stage.member.closes_loop}
    while closed := {name for name in delays - ending if ending_ports(stages[name])}:
        ending |= closed
        for name, stage in stages.items():
            if name not in ending and name not in delays and (ports := ending_ports(stage)):
                ending.add(name)
                if name in unbounded:
                    _drive(stage, ports)
    return ending


def check_live(stages: Mapping[str, Stage], problems: Problems) -> None:
    """A part that no device paces would run flat out, inside the audio callback."""
    if not is_live(stages):
        return
    joined: dict[str, list[str]] = {name: [] for name in stages}
    for name, stage in stages.items():
        for source in stage.feeders:
            joined[name].append(source)
            joined[source].append(name)
    devices = [name for name, stage in stages.items() if isinstance(stage.state, Device)]
    paced = reachable(devices, joined.__getitem__)
    for name, stage in stages.items():
        if isinstance(stage.state, Caller):
            problems.add(("blocks", name), "a live graph has no caller; use a python block")
        elif isinstance(stage.state, State) and stage.state.needs_attending:
            problems.add(("blocks", name), "it stops to work in Python, which a live graph cannot")
        elif name not in paced and not stage.sources:
            problems.add(("blocks", name), "in a live graph, it must be joined to a sound device")
