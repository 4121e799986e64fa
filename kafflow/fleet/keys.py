"""Divides a table by its keys into jobs, and puts their rows together again in the table's order.

The table is read here, and the outputs are written here, by the graph's own blocks. Only the blocks
between run on the workers. So the result is that of one process, byte for byte.
"""

import itertools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np

from kafflow.blocks.parts.keyed import KeyedBlock
from kafflow.errors import DataError, UsageError
from kafflow.fleet.jobs import Job, anchored
from kafflow.fleet.shelves import PART, Record, Replay, Shelf, places_of
from kafflow.graph.block import Role, Sink, Source
from kafflow.graph.graph import Graph
from kafflow.graph.planning.files import is_pipe, named_files, writes_standard_output
from kafflow.graph.planning.plan import Stage, plan
from kafflow.graph.problems import Problems
from kafflow.graph.summary import Summary
from kafflow.native import Array

# Each row that these give depends on that row of their inputs alone.
_ROW_BY_ROW = ("add", "gain", "select", "stack", "subtract")
_FEWEST_PARTS, _MOST_PARTS = 32, 4096
_PARTS_PER_THREAD = 4
_KEYS_NAMED = 3


def _obstacle(stage: Stage, table: str) -> str | None:
    """Why a block's result would change if it saw only some of the keys."""
    block = stage.member.block
    if not isinstance(block, KeyedBlock):
        return None if stage.member.type_name in _ROW_BY_ROW else "it does not keep the keys apart"
    if stage.sources.get("key") != (table, "key"):
        return f"its key is not {table}.key"
    return "with `share`, one key learns from another" if block.share else None


class KeyJobs:
    """Checks that a graph keeps the keys of one table apart. Nothing is read yet."""

    def __init__(self, blocks: Mapping[str, Any], problems: Problems) -> None:
        self._blocks = blocks
        stages = self._stages = plan(blocks, problems)[0]
        tables = [
            name for name, stage in stages.items() if stage.member.type_name == "table_source"
        ]
        if not (tables and stages[tables[0]].ports.outputs["key"].names):
            raise UsageError(
                "there is nothing to divide: give several input files, or a table and its --key"
            )
        self._table = tables[0]
        self._sinks = [name for name, stage in stages.items() if isinstance(stage.state, Sink)]
        self._models = [name for name in stages if name not in (self._table, *self._sinks)]
        for name in self._models:
            if obstacle := _obstacle(stages[name], self._table):
                message = f"the table cannot be divided by key: {obstacle}"
                problems.add(("blocks", name), stages[name].member.worded(message))
        problems.raise_any()
        models = (stages[name].member.block for name in self._models)
        limits = [block.max_keys for block in models if isinstance(block, KeyedBlock)]
        if not (limits and self._sinks):
            raise UsageError("there is nothing to divide: it needs a block with a key, and a sink")
        self._max_keys = min(limits)
        self._members = [stage.member for stage in stages.values()]
        self.writes_standard_output = writes_standard_output(self._members)
        self._numbers = defaultdict[bytes, int](itertools.count().__next__)

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """A folder for the parts. It lies beside an output, where other machines can see it too."""
        outputs = (path for _, path in named_files(self._members, Role.WRITES))
        file = next((path for path in outputs if not is_pipe(path, Role.WRITES)), None)
        return tempfile.TemporaryDirectory(
            prefix=".kafflow-fleet-",
            dir=file and file.absolute().parent,
            ignore_cleanup_errors=True,
        )

    def _shelf(self, folder: Path, block: str, readers: Iterable[str]) -> Shelf:
        """A shelf for those outputs of a block that some others read."""
        read = {source for name in readers for source in self._stages[name].sources.values()}
        streams = self._stages[block].ports.outputs
        ports = [port for port in streams if (block, port) in read]
        return Shelf(folder / str(list(self._stages).index(block)), streams, ports)

    def make(self, folder: Path, threads: int) -> list[Job]:
        """Read the table into parts, and make a job of each."""
        count = min(max(_FEWEST_PARTS, _PARTS_PER_THREAD * threads), _MOST_PARTS)
        table = self._shelf(folder, self._table, self._stages)
        results = {name: self._shelf(folder, name, self._sinks) for name in self._models}
        results = {name: shelf for name, shelf in results.items() if shelf.ports}
        self._shelves, self._order = {self._table: table, **results}, folder / "order"
        sizes = self._divide(table, count)
        stages, keys = self._stages, list(self._numbers)
        models = {name: anchored(stages[name].member, self._blocks[name]) for name in self._models}
        jobs = []
        for part, size in sorted(sizes.items()):
            blocks = {self._table: Replay(shelf=table, order=part), **models}
            for name, shelf in results.items():
                inputs = [f"{name}.{port}" for port in shelf.ports]
                blocks[f"{name} (kept)"] = Record(shelf=shelf, part=part, inputs=inputs)
            jobs.append(Job(_label(keys[part::count]), blocks, size))
        return jobs

    def _divide(self, shelf: Shelf, count: int) -> Counter[int]:
        """The keys go to the parts in turn, as they first come. Returns the rows of each part."""
        stage, sizes = self._stages[self._table], Counter[int]()
        source = cast(Source, stage.state)
        try:
            with self._order.open("wb") as order:
                for arrays in source.read():
                    if arrays is None:
                        source.wait(1)
                        continue
                    parts = self._parts(arrays["key"][:, 0], count)
                    order.write(parts.tobytes())
                    records = shelf.packed([arrays[port] for port in shelf.ports])
                    for part, places in places_of(parts):
                        with shelf.file(part).open("ab") as file:
                            file.write(records[places].tobytes())
                        sizes[part] += len(places)
        except DataError as error:
            raise DataError(f"block {self._table!r}: {stage.member.worded(error)}") from None
        return sizes

    def _parts(self, keys: Array, count: int) -> Array:
        numbers = self._numbers
        found = np.fromiter(map(numbers.__getitem__, keys.tolist()), int, len(keys))
        if len(numbers) > self._max_keys * count:
            raise DataError(
                f"there are more than {self._max_keys:,} keys for each of {count} jobs;"
                " check `key`, or raise max_keys"
            )
        return np.array(found % count, PART)

    def finish(self, buffer: int | None) -> Summary:
        """Write the outputs, once every job is done."""
        shelves, table = self._shelves.items(), self._stages[self._table]
        read = {source for name in self._sinks for source in self._stages[name].feeders}
        blocks = {name: Replay(shelf=s, order=self._order) for name, s in shelves if name in read}
        summary = Graph(blocks | {n: self._blocks[n] for n in self._sinks}, buffer=buffer).run()
        notes = table.state.report().notes
        summary.notes[:0] = [f"{self._table}: {table.member.worded(note)}" for note in notes]
        summary.figures[self._table] = {"keys": len(self._numbers)}
        return summary


def _label(keys: list[bytes]) -> str:
    named = ", ".join(repr(key.decode(errors="replace")) for key in keys[:_KEYS_NAMED])
    more = f" and {len(keys) - _KEYS_NAMED:,} more" * (len(keys) > _KEYS_NAMED)
    return f"key{'s' * (len(keys) > 1)} {named}{more}"
