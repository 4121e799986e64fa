"""Plans one node's share of a graph, with a reliable link for each stream that crosses.

The node works through all the blocks that lead to its own, so that every stream has the type and
the end that it would have in one process. It then keeps only its own.
"""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kafflow.errors import KafflowError, UsageError, suggestion
from kafflow.graph.block import Edge, Ports, Role, State
from kafflow.graph.edges.link_settings import Calling, Listening
from kafflow.graph.edges.links import LinkSink, LinkSource, greeting_of, layout_of
from kafflow.graph.nodes import introductions
from kafflow.graph.nodes.introductions import Outputs
from kafflow.graph.nodes.sites import Crossing, Site, check_placed, crossings
from kafflow.graph.planning.files import check_files, files_of, reads_only_files
from kafflow.graph.planning.inference import infer
from kafflow.graph.planning.plan import Stage, check_live, start_all
from kafflow.graph.planning.stand_in import StandIn
from kafflow.graph.planning.wiring import Link, Member, leading_to
from kafflow.graph.problems import Problems
from kafflow.graph.saving.reruns import StatefulPlanner
from kafflow.graph.saving.state_folder import list_checkpoints
from kafflow.net.addresses import numbered
from kafflow.net.endpoints import Endpoint
from kafflow.net.receiver import Receiver
from kafflow.net.reception import Terms
from kafflow.net.sender import Manner, Sender


def _length_only(member: Member, ports: Ports) -> State | Edge:
    """Of another node's block, all that matters is whether it is a source with no end."""
    if member.block and not member.links and not files_of(member, Role.READS):
        with suppress(KafflowError, OSError):
            return member.block.start(ports)
    return Edge()


class Placement(StatefulPlanner):
    """The `node` to run, and what the graph's `nodes` section says of all.

    If all run on this machine, they meet in the folder `local`, whatever their addresses. What
    other nodes tell of their files is kept with the state, as they may be gone at a rerun.
    """

    def __init__(self, node: str, nodes: Mapping[str, Any], local: Path | None = None) -> None:
        super().__init__()
        self.node = node
        self.nodes = nodes
        self.local = local
        self._told: Outputs = {}

    def set_state_directory(self, path: Path) -> Path:
        """Return the node's subdirectory, unless `path` is itself a node's state directory."""
        return super().set_state_directory(path if list_checkpoints(path) else path / self.node)

    def __call__(
        self, blocks: Mapping[str, Any], problems: Problems
    ) -> tuple[dict[str, Stage], list[str]]:
        """Like `plan.plan`, for this node."""
        members, home, self._sites = check_placed(
            self.wire_blocks(blocks, problems), self.nodes, problems
        )
        own = [name for name in home if home[name] == self.node]
        check_files([members[name] for name in own], problems)
        problems.raise_any()
        if not own:
            raise UsageError(f"there is no node {self.node!r}{suggestion(self.node, self._sites)}")
        leading = leading_to(members, own)
        ends = [each for each in crossings(members, home) if self.node in each[2:4]]
        members = {name: member for name, member in members.items() if name in leading}
        others = leading.difference(own)
        self._stand_in_for_files(members, others, ends)
        typed, resampled = infer(dict(self._with_links(members, others, ends)), problems)
        if resampled:
            problems.add(("blocks",), "a graph on nodes needs a resample block where rates differ")
        with_files = (name for name in members if files_of(members[name], Role.READS))
        self._told |= {name: typed[name].outputs for name in with_files}
        for name in others:
            stand_in = StandIn(make=partial(_length_only, typed[name].member))
            if typed[name].member.block:
                typed[name].member = replace(typed[name].member, block=stand_in)
        outlets = [each.name_on(self.node) for each in ends if each.sender == self.node]
        stages = start_all(typed, problems, outlets)
        problems.raise_any()
        stages = {name: stage for name, stage in stages.items() if name not in others}
        for each in ends:
            if each.receiver == self.node:
                stages[each.name_on(self.node)].sources = {}
        check_live(stages, problems)
        problems.raise_any()
        return stages, []

    def _stand_in_for_files(
        self, members: dict[str, Member], others: set[str], ends: list[Crossing]
    ) -> None:
        """Another node's pipe must not be opened here, and its files may not be here at all."""
        unread = [name for name in others if not reads_only_files(members[name])]
        self._told = self._load_streams() or self._told
        if not self._told.keys() >= set(unread):
            self._defer_once()
            for name, member in members.items():
                is_own_source = name not in others and not member.links
                if member.block and is_own_source and files_of(member, Role.READS):
                    self._told[name] = member.block.connect({})
            incoming = [self._endpoint(each) for each in ends if each.receiver == self.node]
            outgoing = [self._endpoint(each) for each in ends if each.sender == self.node]
            self._told = introductions.learn(unread, self._told, incoming, outgoing)
            self._streams = dict(self._told)
            self._store_streams()
        for name in unread:
            members[name] = replace(members[name], block=StandIn(streams=self._told[name]))

    def _with_links(
        self, members: Mapping[str, Member], others: set[str], ends: list[Crossing]
    ) -> Iterator[tuple[str, Member]]:
        """The members in running order, each followed by the ends of the links that it feeds."""
        arriving = {
            each[:2]: each.name_on(self.node) for each in ends if each.receiver == self.node
        }
        for name, member in members.items():
            links = {
                port: Link(arriving[link[:2]], None, link.place)
                for port, link in member.links.items()
                if link[:2] in arriving and name not in others
            }
            yield name, replace(member, links=member.links | links)
            for each in (each for each in ends if each.block == name):
                sends = each.sender == self.node
                make = partial(self._sink if sends else self._source, each)
                block = StandIn(streams={} if sends else None, make=make)
                end = Member(each.name_on(self.node), StandIn, {}, block)
                end.links["input"] = Link(name, each.port, member.place)
                yield end.name, end

    def _site(self, node: str) -> Site:
        if self.local is None:
            return self._sites[node]
        # Whoever started them all notices a death, so none need give up on another.
        address = f"ipc://{self.local}/{list(self._sites).index(node)}"
        return Site(address=address).model_copy(update={"timeout_s": math.inf})

    def _endpoint(self, crossing: Crossing) -> Endpoint:
        sender, receiver = self._site(crossing.sender), self._site(crossing.receiver)
        if not receiver.address:
            raise UsageError(f"to run nodes one by one, give node {crossing.receiver!r} an address")
        address = numbered(receiver.address, crossing.number)
        if not (receiver.key_file or receiver.public_key_file):
            calling, listening = Calling(), Listening(insecure=receiver.insecure)
        elif (
            sender.key_file
            and sender.public_key_file
            and receiver.key_file
            and receiver.public_key_file
        ):
            calling = Calling(key_file=sender.key_file, server_key_file=receiver.public_key_file)
            listening = Listening(key_file=receiver.key_file, allow=[sender.public_key_file])
        else:
            names = f"{crossing.sender!r} and {crossing.receiver!r}"
            raise UsageError(
                f"nodes {names} each need key_file and public_key_file, or else neither"
            )
        return (calling.dialer if self.node == crossing.sender else listening.listener)(address)

    def _sink(self, crossing: Crossing, ports: Ports) -> Edge:
        stream, manner = ports.inputs["input"], Manner(timeout_s=self._site(self.node).timeout_s)
        notes = {"notes": introductions.as_text(self._told)}
        greeting = greeting_of(stream).model_copy(update=notes)
        endpoints = [self._endpoint(crossing)]
        return LinkSink(Sender(self.node, layout_of(stream), greeting, endpoints, manner))

    def _source(self, crossing: Crossing, ports: Ports) -> Edge:
        stream = ports.outputs["output"]
        terms = Terms(layout_of(stream), greeting_of(stream))
        return LinkSource(Receiver(terms, self._endpoint(crossing)), ["output"])
