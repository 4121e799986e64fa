"""One block of a graph, on its own, with all that the graph would feed it."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, cast

from kafflow import catalog
from kafflow.blocks.parts.filter_choice import FilterChoice
from kafflow.errors import UsageError, suggestion
from kafflow.filters.base import Filter
from kafflow.graph.block import Block, Source, State, Transform
from kafflow.graph.graph import Graph
from kafflow.graph.planning.wiring import Member, leading_to, wire
from kafflow.graph.reading.parameters import flag
from kafflow.graph.reading.template import Template
from kafflow.native import Array
from kafflow.settings import Location
from kafflow.tuner.tapes import Play, Record, Tape

if TYPE_CHECKING:
    from kafflow.blocks.identify import Identify
    from kafflow.blocks.kaf import KAF


@dataclass(frozen=True)
class Bench:
    """A block and a tape for each of its inputs. Nothing that it does writes a file."""

    name: str
    block: Block
    tapes: Mapping[str, Tape]

    @classmethod
    def of(cls, template: Template, values: Mapping[str, Any], name: str | None) -> Self:
        """Run only the blocks that lead to a filter's block, once."""
        blocks, problems = template.blocks(values, complete=False), template.problems
        problems.raise_any()
        name = _choose(blocks, name)
        _leave_open(blocks[name], ("blocks", name), problems.unknown)
        members = wire(blocks, problems)
        problems.raise_any()
        needed = _upstream(members, name)
        block = members[name].block
        if block is None or any(problems.waits(("blocks", each)) for each in (name, *needed)):
            missing = ", ".join(map(flag, template.declarations.unfilled(values)))
            raise UsageError(f"block {name!r} or its inputs need one of {missing}")
        tapes = {port: Tape() for port in members[name].links}
        feeding = {each: _without_save(blocks[each]) for each in needed}
        for port, tape in tapes.items():
            feeding[f"{name}'s {port}"] = Record(input=getattr(block, port), tape=tape)
        graph = Graph(feeding, problems=problems)
        for each in needed:
            if not _comes_to_an_end(graph[each]):
                raise UsageError(f"block {each!r} is not a recording; tune on a file of its data")
        graph.run()
        return cls(name, block, tapes)

    @property
    def filter(self) -> Filter:
        """The filter that the graph has now."""
        return cast("KAF | Identify", self.block).template

    def first(self, rows: int) -> Self:
        """The same, with tapes that end early."""
        return replace(self, tapes={port: tape.first(rows) for port, tape in self.tapes.items()})

    def run(self, model: Filter) -> tuple[Array, float]:
        """The errors of the predictions made before learning, and this thread's seconds."""
        errors = Tape()
        ports: dict[tuple[str, ...], Any] = {(port,): port for port in self.tapes}
        blocks: dict[str, Block] = {
            port: Play(stream=tape.stream, tape=tape) for port, tape in self.tapes.items()
        }
        blocks["model"] = self.block.changed({**ports, ("filter",): model})
        graph = Graph(blocks | {"errors": Record(input="model.error", tape=errors)})
        graph.compile()
        started = time.thread_time()
        graph.run()
        return errors.rows(), time.thread_time() - started


def _choose(blocks: Mapping[str, Any], name: str | None) -> str:
    kinds = {
        each: catalog.find(Block.package, str(settings.get("type")))
        for each, settings in blocks.items()
        if isinstance(settings, dict)
    }
    names = [each for each, kind in kinds.items() if kind and issubclass(kind, FilterChoice)]
    if not names:
        raise UsageError(
            "there is nothing to tune: only kaf and identify blocks take a filter, and the others"
            " choose their own; for one series, run: kafflow tune identify --inputs '' --target"
            " COLUMN --target-lags 8 --input FILE"
        )
    if name is None and len(names) > 1:
        raise UsageError(f"give --block, as several have a filter: {', '.join(names)}")
    if name is not None and name not in names:
        raise UsageError(f"there is no block {name!r} with a filter{suggestion(name, names)}")
    name = name or names[0]
    if blocks[name].get("load") or blocks[name].get("frozen") or not blocks[name].get("target"):
        raise UsageError(f"block {name!r} is loaded, frozen or has no target, so cannot be tuned")
    return name


def _leave_open(settings: dict[str, Any], place: Location, unknown: set[Location]) -> None:
    """Drop the block's `save`, and those of its filter's settings that wait for a parameter."""
    for where in [each for each in unknown if each[:3] in ((*place, "filter"), (*place, "save"))]:
        holder: Any = settings
        for key in where[2:-1]:
            holder = holder[key]
        if isinstance(holder, dict):
            holder.pop(where[-1], None)
            unknown.remove(where)
    settings.pop("save", None)


def _upstream(members: Mapping[str, Member], name: str) -> list[str]:
    needed = leading_to(members, members[name].feeders)
    if name in needed:
        raise UsageError(f"block {name!r} feeds its own input, so it cannot be tuned alone")
    return [each for each in members if each in needed]


def _without_save(settings: Mapping[str, Any]) -> Any:
    return {key: value for key, value in settings.items() if key != "save"}


def _comes_to_an_end(state: object) -> bool:
    if isinstance(state, Source):
        return not (state.endless or state.fleeting)
    return isinstance(state, State | Transform)
