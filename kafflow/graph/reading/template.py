"""A graph file: its description, its parameters, and its blocks with those left to fill in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from importlib import resources
from pathlib import Path
from typing import Any

from kafflow.errors import UsageError, suggestion
from kafflow.graph.problems import GraphError, Problems
from kafflow.graph.reading import document
from kafflow.graph.reading.declarations import Declarations
from kafflow.graph.reading.document import MOST_BLOCKS, is_subgraph
from kafflow.graph.reading.filling import Filling
from kafflow.graph.reading.parameters import PLACEHOLDER, Parameter
from kafflow.settings import Location

DEEPEST_NESTING = 8

_SECTIONS = ("description", "params", "nodes", "blocks")


def shipped() -> dict[str, Path]:
    """The files of the graphs that come with kafflow, by name."""
    return {path.stem: path for path in sorted(_get_shipped_directory().glob("*.yaml"))}


def _get_shipped_directory() -> Path:
    return Path(str(resources.files("kafflow.graphs")))


def locate(graph: str | os.PathLike[str], folder: Path = Path()) -> Path:
    """The file of a graph, given its path from a folder or the name of a shipped one."""
    path = folder / graph
    if path.exists() and not path.is_dir():
        return path
    if str(graph) in shipped():
        return shipped()[str(graph)]
    if path.suffix or len(Path(graph).parts) > 1:
        raise UsageError(f"{path}: there is no such file")
    raise UsageError(f"{graph} is neither a file nor a shipped graph{suggestion(graph, shipped())}")


@dataclass(frozen=True)
class _Reading:
    """What a graph shares with its subgraphs. `within` are the files that lead to this one."""

    allow_python: bool
    allowance: document.Allowance = field(default_factory=document.Allowance)
    blocks: list[str] = field(default_factory=list)
    within: tuple[Path, ...] = ()

    def subgraphs(self, blocks: Mapping[str, Any], problems: Problems) -> dict[str, Template]:
        """The file of each subgraph among some blocks, unless it cannot be read."""
        found = {}
        self.blocks.extend(blocks)
        for name, settings in blocks.items():
            if not is_subgraph(settings):
                continue
            place = ("blocks", name, "graph")
            try:
                if isinstance(graph := settings.get("graph"), str | Path):
                    found[name] = Template(self._file(graph), self.allow_python, self)
            except GraphError:
                raise
            except (UsageError, OSError) as error:
                problems.add(place, str(error))
                problems.unknown.add(place[:2])
            if len(self.blocks) > MOST_BLOCKS:
                message = f"a graph may have at most {MOST_BLOCKS:,} blocks, with its subgraphs"
                problems.add(("blocks",), message)
                problems.raise_any()
        return found

    def _file(self, graph: str | Path) -> Path:
        if PLACEHOLDER.search(str(graph)):
            raise UsageError("graph cannot depend on a parameter")
        path = locate(graph, self.within[-1].parent if self.within else Path())
        chain = " → ".join(each.name for each in (*self.within, path))
        if not path.is_file():
            raise UsageError(f"{path} is not a file")
        if any(map(path.samefile, self.within)):
            raise UsageError(f"a graph cannot contain itself: {chain}")
        if len(self.within) > DEEPEST_NESTING:
            raise UsageError(f"subgraphs may be at most {DEEPEST_NESTING} deep: {chain}")
        return path


def with_subgraphs(
    blocks: Mapping[str, Any], problems: Problems, allow_python: bool
) -> dict[str, Any]:
    """Blocks that come from no file, with each subgraph replaced by its own."""
    from kafflow.graph.reading.nesting import Nest, flatten

    blocks = {
        name: block.describe() if isinstance(block, Nest) else block
        for name, block in blocks.items()
    }
    if not any(map(is_subgraph, blocks.values())):
        return dict(blocks)
    unread = {
        name: each for name, each in blocks.items() if ("blocks", name) not in problems.unknown
    }
    return flatten(blocks, _Reading(allow_python).subgraphs(unread, problems), problems)


class Template:
    """A graph file as read. Its mistakes wait in `problems`, to be raised with all the others.

    They name options as flags if the values come `from_command_line`, and otherwise as keywords.
    """

    def __init__(
        self,
        graph: str | os.PathLike[str],
        allow_python: bool = False,
        outer: _Reading | None = None,
        *,
        from_command_line: bool = False,
    ) -> None:
        reading = outer or _Reading(allow_python)
        self._allowance, self._is_outermost = reading.allowance, outer is None
        self.path = locate(graph)
        is_shipped = self.path.parent == _get_shipped_directory()
        self.name = self.path.stem if is_shipped else str(self.path)
        self.problems = Problems(
            str(self.path), is_shipped=is_shipped, from_command_line=from_command_line
        )
        self.waiting: dict[Location, list[str]] = {}
        data = document.read(self.path, self.problems, allow_python, reading.allowance)
        data = self._mapping(data, ())
        for key in data.keys() - _SECTIONS:
            self.problems.add((key,), f"{key} is not a section{suggestion(key, _SECTIONS)}")
        self.description = str(data.get("description") or "")
        declared = self._mapping(data.get("params"), ("params",))
        self._blocks = self._mapping(data.get("blocks"), ("blocks",))
        self._nodes = self._mapping(data.get("nodes"), ("nodes",))
        self.declarations = Declarations(declared, self._blocks, self.problems)
        reading = replace(reading, within=(*reading.within, self.path))
        self._inner = reading.subgraphs(self._blocks, self.problems)

    @property
    def files(self) -> list[Path]:
        """Its own file, and those of all the subgraphs within it."""
        inner = (file for template in self._inner.values() for file in template.files)
        return list(dict.fromkeys([self.path, *inner]))

    @property
    def parameters(self) -> dict[str, Parameter]:
        """Those declared, and the blocks' options."""
        return self.declarations.parameters

    def _mapping(self, value: Any, place: Location) -> dict[str, Any]:
        if value is None or isinstance(value, dict):
            return value or {}
        self.problems.add(place, f"{place[0] if place else 'a graph'} must be a mapping of names")
        return {}

    @property
    def is_placed(self) -> bool:
        """Whether it puts its blocks on nodes."""
        blocks = list(self._blocks.values())
        for subgraph in filter(is_subgraph, self._blocks.values()):
            if isinstance(overrides := subgraph.get("overrides"), dict):
                blocks += overrides.values()
        return bool(self._nodes) or any(
            isinstance(each, dict) and "node" in each for each in blocks
        )

    def _filling(self, given: Mapping[str, Any], complete: bool) -> Filling:
        if self._is_outermost:
            self._allowance.filled_text = document.MOST_BYTES
        values = self.declarations.values(given, complete)
        return Filling(self.declarations, given, values, self.problems, self._allowance)

    def nodes(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What it says of its nodes, with the parameters that are given filled in."""
        return dict(self._filling(given, complete=False).filled(self._nodes, ("nodes",)))

    def blocks(self, given: Mapping[str, Any], complete: bool = True) -> dict[str, Any]:
        """The blocks, with subgraphs and parameters filled in; all of those, if `complete`."""
        filling = self._filling(given, complete)
        blocks, self.waiting = filling.blocks(self._blocks), filling.waiting
        if not any(map(is_subgraph, blocks.values())):
            return blocks
        # This brings in Numba, which a graph's help does without.
        from kafflow.graph.reading.nesting import flatten

        return flatten(blocks, self._inner, self.problems)
