"""Checks each block's settings and connections, and puts the blocks in running order."""

import graphlib
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pydantic import ValidationError

from kafflow import catalog
from kafflow.errors import suggestion
from kafflow.graph.block import Block, Role
from kafflow.graph.problems import Problems, remove_setting_name
from kafflow.graph.reading.document import MOST_BLOCKS
from kafflow.settings import Location, explain


class Link(NamedTuple):
    """Where an input comes from. With no port, it is the block's first output."""

    block: str
    port: str | None
    place: Location


@dataclass
class Member:
    """A block as the graph's description gives it. `block` is None if its settings are wrong.

    `option_labels` maps each setting that is an option of the graph to the name by which messages
    cite it. `node` is where it is placed, if it says so.
    """

    name: str
    kind: type[Block] | None
    settings: Mapping[str, Any]
    block: Block | None
    links: dict[str, Link] = field(default_factory=dict)
    closes_loop: bool = False
    option_labels: Mapping[str, str] = field(default_factory=dict)
    node: Any = None

    @property
    def place(self) -> Location:
        """Where it stands in the description."""
        return ("blocks", self.name)

    @property
    def feeders(self) -> list[str]:
        """The blocks that it reads."""
        return [link.block for link in self.links.values()]

    @property
    def runs(self) -> bool:
        """Whether it takes part in the run."""
        return not (self.kind and self.kind.only_checks)

    @property
    def type_name(self) -> str:
        """Its `type`, or "" if that is unknown."""
        return self.kind.type_name() if self.kind else ""

    def in_role(self, role: Role) -> Iterable[tuple[Location, Any]]:
        """See `Block.settings_in_role`."""
        return self.kind.settings_in_role(role, self.settings) if self.kind else ()

    def worded(self, message: object) -> str:
        """A message of the block's, with each option in backticks as its user would type it."""
        labels = self.option_labels
        return re.sub(r"`(\w+)`", lambda name: labels.get(name[1], name[0]), str(message))


def wire(blocks: Mapping[str, Any], problems: Problems) -> dict[str, Member]:
    """The members, each after all that it reads, except for the delays that close loops."""
    if not 0 < len(blocks) <= MOST_BLOCKS:
        problems.add(("blocks",), f"a graph needs 1 to {MOST_BLOCKS} blocks, but has {len(blocks)}")
        problems.raise_any()
    members = {name: _placed(name, given, problems) for name, given in blocks.items()}
    for member in members.values():
        _link(member, members, problems)
    for name, member in members.items():
        if member.kind and member.kind.breaks_loops:
            member.closes_loop = name in leading_to(members, member.feeders)
        if problems.is_shipped:
            problems.options.upstream_blocks[name] = leading_to(members, member.feeders)
    needs = {name: [] if member.closes_loop else member.feeders for name, member in members.items()}
    return {name: members[name] for name in _order(needs, problems)}


def reachable(starts: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """The starts, and all names that `neighbours` leads to from them."""
    seen, waiting = set(), list(starts)
    while waiting:
        if (name := waiting.pop()) not in seen:
            seen.add(name)
            waiting.extend(neighbours(name))
    return seen


def leading_to(members: Mapping[str, Member], names: Iterable[str]) -> set[str]:
    """Some members, and all that they read, however indirectly."""
    return reachable(names, lambda name: members[name].feeders)


def _placed(name: str, given: Any, problems: Problems) -> Member:
    if isinstance(given, Member):
        return given
    if not isinstance(given, Mapping) or "node" not in given:
        return _member(name, given, problems)
    rest = {key: value for key, value in given.items() if key != "node"}
    return replace(_member(name, rest, problems), node=given["node"])


def _member(name: str, given: Any, problems: Problems) -> Member:
    if not isinstance(name, str) or not name or "." in name:
        problems.add(("blocks", name), "a block's name must be text with no dot")
    settings = given if isinstance(given, Mapping) else {}
    kind = str(settings.get("type"))
    if kind not in catalog.names(Block.package) and _is_only_a_filter(kind):
        message = f"{kind} is a filter, not a block; write type: kaf, filter: {{type: {kind}}}"
        problems.add(("blocks", name, "type"), message)
        return Member(name, None, settings, None)
    options: tuple[str, ...] = ()
    if isinstance(settings.get("options"), list):
        options = tuple(settings["options"])
        given = {key: value for key, value in settings.items() if key != "options"}
    try:
        block = Block.model_validate(given)
        labels = _get_option_labels(name, options, problems)
        return Member(name, type(block), dict(block), block, option_labels=labels)
    except ValidationError as error:
        for place, message in explain(error):
            location = ("blocks", name, *place)
            if place and place[0] in options and not problems.is_shipped:
                option = problems.format_option(str(place[0]))
                message = f"{option} {remove_setting_name(message, location)}"
            problems.add(location, message)
    return Member(name, catalog.find(Block.package, kind), settings, None)


def _get_option_labels(block: str, options: Iterable[str], problems: Problems) -> dict[str, str]:
    names = {setting: setting for setting in options}
    for location, uses in problems.options.uses.items() if problems.is_shipped else ():
        if location[:-1] == ("blocks", block):
            names[str(location[-1])] = uses[0].name
    return {
        setting: problems.format_option(name) if problems.from_command_line else f"`{name}`"
        for setting, name in names.items()
    }


def _is_only_a_filter(kind: str) -> bool:
    blocks, filters = map(catalog.all_names, (Block.package, "kafflow.filters"))
    return kind in filters and kind not in blocks


def _link(member: Member, members: Mapping[str, Member], problems: Problems) -> None:
    for place, reference in member.in_role(Role.PORT):
        port = ".".join(map(str, place))
        source, dot, output = str(reference).partition(".")
        if source in members:
            member.links[port] = Link(source, output if dot else None, (*member.place, *place))
            continue
        member.block = None
        if isinstance(reference, str):
            message = f"{port} names {source!r}, which is no block{suggestion(source, members)}"
            problems.add((*member.place, *place), message)


def _order(needs: dict[str, list[str]], problems: Problems) -> list[str]:
    while True:
        try:
            return list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1]
            problems.add(("blocks", cycle[0]), f"the loop {' → '.join(cycle)} needs a delay block")
            needs[cycle[1]] = [name for name in needs[cycle[1]] if name != cycle[0]]
