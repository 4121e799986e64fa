"""Which node each block is on, and which streams cross between nodes."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, ValidationError

from kafflow.errors import suggestion
from kafflow.graph.planning.files import check_files, reads_only_files
from kafflow.graph.planning.plan import plan
from kafflow.graph.planning.wiring import Link, Member, wire
from kafflow.graph.problems import Problems
from kafflow.net.addresses import Address
from kafflow.settings import Positive, Settings, explain

MOST_NODES = 64
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,31}")


class Site(Settings):
    """How a node is reached, when each is run by itself."""

    address: Address | None = Field(None, description="Where its first incoming stream arrives.")
    key_file: Path | None = Field(None, description="Its .key_secret file, on its own machine.")
    public_key_file: Path | None = Field(
        None, description="Its .key file, on the others' machines."
    )
    insecure: bool = Field(False, description="Let other machines connect to it with no keys.")
    timeout_s: Positive = Field(60.0, description="How long it waits for a silent receiver.")


class Crossing(NamedTuple):
    """A stream from one node to another. `number` counts those that arrive at that one."""

    block: str
    port: str | None
    sender: str
    receiver: str
    number: int

    def name_on(self, node: str) -> str:
        """The name of the block that stands for it at one end."""
        stream = self.block if self.port is None else f"{self.block}.{self.port}"
        return (
            f"{stream} to {self.receiver}"
            if node == self.sender
            else f"{stream} from {self.sender}"
        )


def _homes(members: Mapping[str, Member], problems: Problems) -> dict[str, str]:
    """Each block's node. One that names none goes with its first input."""
    found = {}
    for name, member in members.items():
        seen = {name}
        while member.node is None and member.links:
            member = members[member.feeders[0]]
            if member.name in seen:
                break
            seen.add(member.name)
        if member.node is None:
            problems.add(member.place, "the graph is on nodes, so this block must name one")
        elif not (isinstance(member.node, str) and _NAME.fullmatch(member.node)):
            rule = "a name of up to 32 letters, digits, _ and -"
            problems.add((*member.place, "node"), f"node must be {rule}, got {member.node!r}")
        else:
            found[name] = member.node
    if len(set(found.values())) > MOST_NODES:
        problems.add(("blocks",), f"a graph may have at most {MOST_NODES} nodes")
    return found


def _sites(
    given: Mapping[str, Any], home: Mapping[str, str], problems: Problems
) -> dict[str, Site]:
    """The nodes in running order, with what the graph's `nodes` says of each."""
    found = dict.fromkeys(home.values(), Site())
    for name, settings in given.items():
        if name not in found:
            problems.add(("nodes", name), f"no block is on node {name!r}{suggestion(name, found)}")
            continue
        try:
            found[name] = Site.model_validate(settings or {})
        except ValidationError as error:
            for place, message in explain(error):
                problems.add(("nodes", name, *place), f"node {name!r}: {message}")
    return found


def check_placed(
    blocks: Mapping[str, Any], nodes: Mapping[str, Any], problems: Problems
) -> tuple[dict[str, Member], dict[str, str], dict[str, Site]]:
    """A graph's members, the node of each, and its nodes. Mistakes go to `problems`."""
    members = wire(blocks, problems)
    home = _homes(members, problems)
    return members, home, _sites(nodes, home, problems)


def check_together(
    blocks: Mapping[str, Any], nodes: Mapping[str, Any], problems: Problems
) -> tuple[dict[str, Member], list[str]]:
    """The members and the nodes of a graph that is all to run here; or a GraphError."""
    members, _, sites = check_placed(blocks, nodes, problems)
    # Checking the streams would use a pipe up, so that is then left to the nodes.
    if all(map(reads_only_files, members.values())):
        plan(blocks, problems)
    check_files(list(members.values()), problems)
    problems.raise_any()
    return members, list(sites)


def crossings(members: Mapping[str, Member], home: Mapping[str, str]) -> list[Crossing]:
    """The streams that leave their node. Every node numbers them alike."""
    read: dict[str, dict[tuple[str, str | None], Link]] = {}
    for name, member in members.items():
        for link in member.links.values():
            if home[link.block] != home[name]:
                read.setdefault(home[name], {})[link.block, link.port] = link
    return [
        Crossing(block, port, home[block], receiver, number)
        for receiver, streams in read.items()
        for number, (block, port) in enumerate(streams)
    ]
