"""A graph as boxes and arrows, for whatever draws it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kafflow.graph.planning.plan import Stage
from kafflow.graph.planning.stand_in import StandIn
from kafflow.graph.planning.wiring import Member
from kafflow.settings import Settings


@dataclass(frozen=True)
class Box:
    """A block. Its `column` is the length of the longest path to it, feedback apart."""

    name: str
    type: str
    filter: str
    node: str
    column: int


@dataclass(frozen=True)
class Arrow:
    """A connection. A port whose name says nothing is "", as is a `stream` that is not known."""

    source: str
    output: str
    target: str
    input: str
    stream: str
    feedback: bool

    @property
    def label(self) -> str:
        """The names of its ports."""
        return " → ".join(dict.fromkeys(filter(None, (self.output, self.input))))


@dataclass(frozen=True)
class Outline:
    """The boxes in running order, and the arrows between them."""

    boxes: tuple[Box, ...]
    arrows: tuple[Arrow, ...]


def outline(stages: Mapping[str, Stage], wired: Mapping[str, Member] | None = None) -> Outline:
    """The outline of a graph. If some blocks wait for a parameter, `wired` must hold them all."""
    members = {name: stage.member for name, stage in stages.items()}
    running = {name: member for name, member in (wired or {}).items() if member.runs}
    if not running.keys() <= stages.keys():
        members, stages = running, {}
    arrows = [arrow for member in members.values() for arrow in _into(member, members, stages)]
    columns = dict.fromkeys(members, 0)
    for arrow in arrows:
        if not arrow.feedback:
            columns[arrow.target] = max(columns[arrow.target], columns[arrow.source] + 1)
    boxes = (_box(member, columns[name]) for name, member in members.items())
    return Outline(tuple(boxes), tuple(arrows))


def _box(member: Member, column: int) -> Box:
    kind = "" if member.kind in (None, StandIn) else _type_of(member.kind)
    model = _type_of(member.settings.get("filter"))
    return Box(member.name, kind, model, str(member.node or ""), column)


def _type_of(part: object) -> str:
    """The type name of a part, be it checked or still as the file gave it."""
    if isinstance(part, Settings) or (isinstance(part, type) and issubclass(part, Settings)):
        return part.type_name()
    return str((part.get("type") if isinstance(part, Mapping) else part) or "")


def _into(
    member: Member, members: Mapping[str, Member], stages: Mapping[str, Stage]
) -> Iterator[Arrow]:
    for port, link in member.links.items():
        if link.block not in members:
            continue
        output, stream = link.port or "", ""
        if member.name in stages and port in stages[member.name].sources:
            output = stages[member.name].sources[port][1]
            stream = str(stages[link.block].ports.outputs[output])
        setting, _, item = port.partition(".")
        taken_as = (
            "" if setting in ("input", "inputs") else setting if item.isdigit() else item or port
        )
        output = "" if output == "output" else output
        yield Arrow(link.block, output, member.name, taken_as, stream, member.closes_loop)
