"""What a new description of a running graph means for each of its blocks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from enum import Enum
from typing import Any

from kafflow.graph.block import Block, Edge, Role, Sink, State, Stream, Transform
from kafflow.graph.control import memory
from kafflow.graph.control.tuning import Setting, settings_of
from kafflow.graph.planning.files import reads_pipe
from kafflow.graph.planning.plan import Stage, upstream
from kafflow.graph.planning.stand_in import StandIn
from kafflow.graph.planning.wiring import Member
from kafflow.graph.problems import Problems
from kafflow.graph.saving.reruns import StatefulPlanner
from kafflow.settings import is_live_setting

NEEDS_RESTART = "that needs a restart"


class Fate(Enum):
    """What becomes of a block, in the words that its user is told."""

    KEPT = "has other inputs, and carries on"
    CARRIED = "has changed, and carries on"
    REPLACED = "has changed, and starts afresh"
    ADDED = "is new"
    REMOVED = "is gone"

    @property
    def goes_on(self) -> bool:
        """Whether the block goes on from where it is, with all that it holds."""
        return self in (Fate.KEPT, Fate.CARRIED)


class _Running(StandIn):
    """A source that is being read, and must not be opened a second time."""

    original: Any = None

    def resampler(self, source: str, rate: float) -> Block | None:
        return self.original.resampler(source, rate)  # type: ignore[no-any-return]


def _in_role(member: Member, role: Role) -> set[str]:
    return {str(place[0]) for place, _ in member.in_role(role)}


def changed_settings(old: Member, new: Member) -> dict[str, Setting]:
    """Those that differ, connections apart."""
    if not (old.block and new.block) or old.kind is new.kind is StandIn:
        return {}
    ports = _in_role(old, Role.PORT) | _in_role(new, Role.PORT)
    before, after = dict(settings_of(old.block)), dict(settings_of(new.block))
    return {
        name: setting
        for name, setting in (before | after).items()
        if name not in ports
        and (name not in before or name not in after or before[name].value != after[name].value)
    }


def replan(
    running: Mapping[str, Stage],
    blocks: Mapping[str, Any],
    problems: Problems,
    planner: StatefulPlanner,
) -> dict[str, Stage]:
    """Fresh stages for a new description. No source is touched."""
    members = planner.wire_blocks(blocks, problems)
    spared = dict(members)
    for name, member in members.items():
        old = running.get(name)
        if old and isinstance(old.state, Edge) and not old.sources and _is_same(old.member, member):
            stand_in = _Running(
                streams=old.ports.outputs,
                make=lambda _, edge=old.state: edge,
                original=old.member.block,
            )
            spared[name] = replace(member, block=stand_in if member.block else None)
        elif member.block and reads_pipe(member) and (old or member.node is None):
            problems.add(member.place, f"it reads a pipe, and has changed; {NEEDS_RESTART}")
            spared[name] = replace(member, block=None)
    stages, _ = planner(spared, problems)
    for name, stage in stages.items():
        if isinstance(stage.member.block, _Running):
            stage.member = members[name]
    return stages


def _is_same(old: Member, new: Member) -> bool:
    return old.kind is new.kind and not changed_settings(old, new)


def shape_of(stream: Stream) -> tuple[object, ...]:
    """What compiled code knows of a stream."""
    return stream.dtype, stream.width, stream.rate, stream.dated


def _streams(stage: Stage) -> list[object]:
    streams = [*stage.ports.inputs.items(), *stage.ports.outputs.items()]
    is_compiled = isinstance(stage.state, State)
    return [(port, shape_of(stream) if is_compiled else stream) for port, stream in streams]


def _fate(old: Stage, new: Stage) -> Fate:
    was, member = old.member, new.member
    is_alike = was.kind is member.kind and was.closes_loop == member.closes_loop
    if not is_alike or _streams(old) != _streams(new):
        return Fate.REPLACED
    changed = changed_settings(was, member)
    if not changed and old.ports.wanted == new.ports.wanted:
        return Fate.KEPT
    if not (isinstance(old.state, State) and isinstance(new.state, State) and member.kind):
        return Fate.REPLACED
    harmless = {"frozen", *member.kind.incidental}
    harmless |= _in_role(was, Role.WRITES) | _in_role(member, Role.WRITES)
    if not all(name in harmless or is_live_setting(info) for name, (_, info) in changed.items()):
        return Fate.REPLACED
    return Fate.CARRIED if memory.fits(new.state, old.state) else Fate.REPLACED


def is_row_for_row(stage: Stage) -> bool:
    """Whether its outputs number their rows as its inputs do."""
    return not isinstance(stage.state, State) or stage.state.row_for_row


def _renumberers(stages: Mapping[str, Stage], name: str) -> set[str]:
    """The blocks ahead of one that make more or fewer rows than they take."""
    ahead = upstream(stages, stages[name].feeders)
    return {each for each in ahead if not is_row_for_row(stages[each])}


class Difference:
    """The `fates` of the blocks of two plans."""

    def __init__(self, old: Mapping[str, Stage], new: Mapping[str, Stage]) -> None:
        self.old, self.new = old, new
        self.fates = {n: _fate(old[n], new[n]) if n in old else Fate.ADDED for n in new}
        self.fates |= {name: Fate.REMOVED for name in old if name not in new}

    def counts_alike(self, name: str) -> bool:
        """Whether a block of both plans numbers its input rows in one way in both."""
        ahead = _renumberers(self.new, name)
        return ahead == _renumberers(self.old, name) and all(self.fates[n].goes_on for n in ahead)

    def obstacles(self) -> Iterator[tuple[str, str]]:
        """Each block whose change could lose or repeat rows, and why."""
        for name, fate in self.fates.items():
            stages = [plan[name] for plan in (self.old, self.new) if name in plan]
            if fate.goes_on:
                if not self.counts_alike(name):
                    yield name, "a block ahead of it that changes the number of rows has changed"
            elif not all(isinstance(stage.state, State | Sink | Transform) for stage in stages):
                yield name, f"it joins the graph to the outside, and {self._how(name)}"

    def _how(self, name: str) -> str:
        if self.fates[name] is not Fate.REPLACED:
            return self.fates[name].value
        old, new = self.old[name], self.new[name]
        if changed := changed_settings(old.member, new.member):
            return f"its {', '.join(changed)} has changed"
        if ports := sorted(old.ports.wanted ^ new.ports.wanted):
            return f"its output {ports[0]!r} is read in only one of the two versions"
        return "its streams have changed"

    def news(self) -> list[str]:
        """A line for each block that is not just as it was."""
        return [
            f"block {name!r} {fate.value}"
            for name, fate in self.fates.items()
            if not fate.goes_on
            or self.old[name].sources != self.new[name].sources
            or changed_settings(self.old[name].member, self.new[name].member)
        ]
