"""Replaces each graph that is used as a block by its own blocks, so that the rest sees one graph.

The block `model` of the subgraph `clean` becomes `clean/model`. Inlets and outlets cost nothing:
their readers are joined straight to their streams, and only a check of each is left.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from pydantic import Field, ValidationError

from kafflow import catalog
from kafflow.errors import suggestion
from kafflow.graph.block import Block, Input, InputPath, Role
from kafflow.graph.problems import Problems
from kafflow.graph.reading.declarations import Declarations
from kafflow.graph.reading.document import is_subgraph
from kafflow.graph.reading.parameters import UNKNOWN
from kafflow.settings import Location, explain

SEPARATOR = "/"


class Nest(Block):
    """The settings of a graph that is used as a block."""

    outputs = None

    graph: InputPath = Field(description="A file, from this file's folder, or a shipped graph.")
    params: dict[str, Any] = Field({}, description="Values for its parameters.")
    inputs: dict[str, Input] = Field(
        {}, description="A stream for each of its inlets, or in place of one of its sources."
    )
    overrides: dict[str, dict[str, Any] | None] = Field(
        {}, description="For any of its blocks, other settings, or null to leave the block out."
    )


class Inner(Protocol):
    """The file of such a graph. `waiting` has the parameters that each place still lacks."""

    problems: Problems
    declarations: Declarations
    waiting: dict[Location, list[str]]

    def blocks(self, given: Mapping[str, Any], complete: bool = True) -> dict[str, Any]:
        """Its blocks, flat already."""


def flatten(
    blocks: Mapping[str, Any], inner: Mapping[str, Inner], problems: Problems
) -> dict[str, Any]:
    """The blocks with no subgraph among them. `inner` has the file of each that could be read."""
    joints, flat = _Joints(problems), dict[str, Any]()
    for name, settings in blocks.items():
        own = {name: settings}
        if is_subgraph(settings):
            own = _Expansion(name, settings, problems, joints).blocks(inner.get(name))
        for taken in own.keys() & flat.keys():
            problems.add(("blocks", taken), "its name is also that of a block in a subgraph")
        flat |= own
    return {name: joints.rejoined(name, settings, flat) for name, settings in flat.items()}


def _ports(block: Any) -> list[tuple[Location, str]]:
    """The streams that a block reads, with their places in its settings."""
    if isinstance(block, Block):
        kind, settings = type(block), dict(block)
    elif isinstance(block, Mapping):
        kind, settings = catalog.find(Block.package, str(block.get("type"))), dict(block)
    else:
        return []
    given = kind.settings_in_role(Role.PORT, settings) if kind else ()
    return [(place, stream) for place, stream in given if isinstance(stream, str)]


def _with_ports(block: Any, streams: Mapping[Location, str]) -> Any:
    """A copy of a block that reads other streams."""
    changes: dict[str, Any] = {}
    settings = dict(block) if streams else {}
    for (key, *item), stream in streams.items():
        if not item:
            changes[str(key)] = stream
            continue
        held = settings[key]
        changes.setdefault(str(key), dict(held) if isinstance(held, Mapping) else list(held))
        changes[str(key)][item[0]] = stream
    if isinstance(block, Block) and changes:
        return block.changed({(key,): value for key, value in changes.items()})
    return settings | changes if changes else block


class _Joint(NamedTuple):
    """The stream that a name stands for, and the place that says so."""

    stream: str
    place: Location


class _Joints:
    """Leads each name of an inlet, an outlet or a subgraph to the block behind it."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self.through: dict[str, _Joint] = {}
        self.outlets: dict[str, list[str]] = {}
        self.unread: set[str] = set()

    def rejoined(self, name: str, block: Any, flat: Mapping[str, Any]) -> Any:
        streams = {}
        for place, stream in _ports(block):
            if (found := self._follow(stream, ("blocks", name, *place), flat)) != stream:
                streams[place] = found
        return _with_ports(block, streams)

    def _follow(self, stream: str, place: Location, flat: Mapping[str, Any]) -> str:
        problems, passed = self._problems, list[str]()
        while True:
            block, dot, port = stream.partition(".")
            if block in self.outlets:
                outlets = self.outlets[block]
                if not outlets or (dot and port not in outlets):
                    missing = f"no outlet {port!r}{suggestion(port, outlets)}"
                    if not outlets:
                        missing = f"no outlets; read one of its blocks, as {block}{SEPARATOR}NAME"
                    return self._refuse(place, f"subgraph {block!r} has {missing}", stream)
                stream = block + SEPARATOR + (port or outlets[0])
            elif block in passed:
                return self._refuse(place, f"{block!r} is joined to itself", stream)
            elif block in self.through:
                passed.append(block)
                joint = self.through[block]
                stream = joint.stream + ("" if port == "output" else dot + port)
                if not problems.waits(place):
                    problems.adopt(problems, joint.place, place, stream, joint.place)
            elif block not in flat and (passed or block.partition(SEPARATOR)[0] in self.unread):
                # The mistake is not this block's, and is told where it was made.
                problems.unknown.add(place)
                return stream
            else:
                return stream

    def _refuse(self, place: Location, message: str, stream: str) -> str:
        self._problems.add(place, message)
        self._problems.unknown.add(place)
        return stream


class _Expansion:
    """One use of a subgraph."""

    def __init__(
        self, name: str, settings: Mapping[str, Any], problems: Problems, joints: _Joints
    ) -> None:
        self._name, self._settings = name, settings
        self._problems, self._joints = problems, joints
        self._place: Location = ("blocks", name)

    def blocks(self, inner: Inner | None) -> dict[str, Any]:
        """Its blocks under their full names. If they are not to be had, it stays, as unknown."""
        nest = self._checked()
        if nest and inner is None:
            self._add((), "its type cannot depend on a parameter")
        if nest is None or inner is None:
            self._problems.unknown.add(self._place)
            self._joints.unread.add(self._name)
            return {self._name: self._settings}
        given = self._values(nest, inner)
        blocks = inner.blocks(given, complete=False)
        self._problems.take_from(inner.problems, self._place)
        self._joints.outlets[self._name] = []
        if not blocks:
            self._add(("graph",), f"{nest.graph} has no blocks")
        for section in "inputs", "overrides":
            for name in getattr(nest, section).keys() - blocks.keys():
                message = f"{section} has {name!r}, which is not one of its blocks"
                self._add((section, name), message + suggestion(name, blocks))
        self._require_parameters(nest, inner)
        kept = (name for name in blocks if nest.overrides.get(name, {}) is not None)
        return {self._full(name): self._block(name, blocks[name], nest, inner) for name in kept}

    def _full(self, name: str) -> str:
        return self._name + SEPARATOR + name

    def _add(self, place: Location, message: str) -> None:
        self._problems.add((*self._place, *place), message)

    def _checked(self) -> Nest | None:
        try:
            own = {key: item for key, item in self._settings.items() if key not in ("type", "node")}
            return Nest.model_validate(own)
        except ValidationError as error:
            for place, message in explain(error):
                self._add(place, message)
            return None

    def _values(self, nest: Nest, inner: Inner) -> dict[str, Any]:
        """The parameters that are known and right."""
        waits = {name for name in nest.params if self._waits("params", name)}
        given = {name: None if name in waits else value for name, value in nest.params.items()}
        self._doubtful = waits
        for name, message in inner.declarations.refusals(given):
            self._add(("params", name), f"params.{name} {message}")
            self._doubtful.add(name)
        known = {name: value for name, value in given.items() if value is not None}
        return known | dict.fromkeys(self._doubtful, UNKNOWN)

    def _waits(self, *place: str) -> bool:
        return self._problems.waits((*self._place, *place))

    def _require_parameters(self, nest: Nest, inner: Inner) -> None:
        """A parameter is not needed if all that uses it is replaced or left out."""
        for (_, block, *setting), names in inner.waiting.items():
            changes = nest.overrides.get(str(block), {})
            if changes is None or block in nest.inputs or (setting and setting[0] in changes):
                continue
            for name in set(names) - self._doubtful:
                self._add(("params",), f"params.{name} is required")

    def _block(self, name: str, block: Any, nest: Nest, inner: Inner) -> Any:
        problems, place = self._problems, ("blocks", self._full(name))
        if name in nest.inputs:
            return self._joined_inlet(name, block, nest.inputs[name], inner)
        problems.adopt(inner.problems, ("blocks", name), place, block, self._place)
        block = {"type": block} if isinstance(block, str) else block
        if not isinstance(block, Mapping):
            return block
        # The outermost graph has the command line, and says where blocks run.
        block = {key: value for key, value in block.items() if key not in ("options", "node")}
        if "node" in self._settings:
            self._override(block, place, "node", (*self._place, "node"), self._settings["node"])
        for key, value in (nest.overrides.get(name) or {}).items():
            self._override(block, place, key, (*self._place, "overrides", name, key), value)
        block = _with_ports(block, {port: self._full(stream) for port, stream in _ports(block)})
        if block.get("type") == "inlet":
            self._add(("inputs",), f"inputs needs a stream for its inlet {name!r}")
        if block.get("type") == "outlet" and isinstance(block.get("input"), str):
            self._joints.outlets[self._name].append(name)
            self._joints.through[self._full(name)] = _Joint(block["input"], (*place, "input"))
            block["type"] = "expect"
        if block.get("type") == "expect":
            block.pop("node", None)
        return block

    def _override(
        self, block: dict[str, Any], place: Location, key: str, source: Location, value: Any
    ) -> None:
        block[key] = value
        self._problems.adopt(self._problems, source, (*place, key), value, source)

    def _joined_inlet(self, name: str, block: Any, stream: str, inner: Inner) -> dict[str, Any]:
        """What is left of an inlet or a source: a check of the stream that takes its place."""
        place, source = ("blocks", self._full(name)), (*self._place, "inputs", name)
        self._joints.through[self._full(name)] = _Joint(stream, source)
        self._problems.adopt(self._problems, source, place, stream, source)
        if _ports(block):
            self._add(("inputs", name), f"inputs has {name!r}, which is no inlet and no source")
        check = {}
        if isinstance(block, Mapping) and block.get("type") == "inlet":
            check = {key: block[key] for key in block if key not in ("dtype", "node", "options")}
            for key, value in check.items():
                own = ("blocks", name, key)
                self._problems.adopt(inner.problems, own, (*place, key), value, source)
        return check | {"type": "expect", "input": stream}
