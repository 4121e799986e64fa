"""A block's outputs on disk, in a file for each part; and blocks that write and read those."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kafflow.graph.block import Block, Input, Ports, Sink, Source, Stream
from kafflow.graph.edges.pump import row_count
from kafflow.native import Array
from kafflow.storage.paths import generate_draft_path

PART = np.dtype("<u2")
_PIECE_BYTES = 1 << 22


@dataclass(frozen=True)
class Shelf:
    """Of a block's `streams`, it holds those in `ports`, as one record for each row."""

    stem: Path
    streams: Mapping[str, Stream]
    ports: Sequence[str]

    @property
    def record(self) -> np.dtype[Any]:
        """The type of a row."""
        streams = (self.streams[port] for port in self.ports)
        return np.dtype([("", stream.dtype, (stream.width,)) for stream in streams])

    def file(self, part: int) -> Path:
        """Where a part's rows are."""
        return self.stem.with_suffix(f".{part}")

    def packed(self, columns: Sequence[Array]) -> Array:
        """Records of an array for each port."""
        return np.asarray(np.rec.fromarrays(list(columns), self.record))

    def rows(self, order: Path | int) -> Iterator[dict[str, Array]]:
        """One part's rows; or those of all, given the file that has the part of each row."""
        if isinstance(order, int):
            pieces = _pieces(self.file(order), self.record, self._step)
        else:
            pieces = self._merged(order)
        for records in pieces:
            yield {port: records[f"f{i}"] for i, port in enumerate(self.ports)}

    @property
    def _step(self) -> int:
        return max(_PIECE_BYTES // max(self.record.itemsize, PART.itemsize), 1)

    def _merged(self, order: Path) -> Iterator[Array]:
        record, offsets = self.record, Counter[int]()
        for parts in _pieces(order, PART, self._step):
            records = np.empty(len(parts), record)
            for part, places in places_of(parts):
                taken = np.fromfile(self.file(part), record, len(places), offset=offsets[part])
                records[places] = taken
                offsets[part] += taken.nbytes
            yield records


def _pieces(path: Path, dtype: np.dtype[Any], step: int) -> Iterator[Array]:
    with path.open("rb") as file:
        while len(piece := np.fromfile(file, dtype, step)):
            yield piece


def places_of(parts: Array) -> Iterator[tuple[int, Array]]:
    """Each part that occurs, with the places where it does, in order."""
    order = np.argsort(parts, kind="stable")
    found, starts = np.unique(parts[order], return_index=True)
    return zip(found.tolist(), np.split(order, starts[1:]), strict=False)


class Replay(Block):
    """Stands for a block, and gives the rows on its shelf. See `Shelf.rows` for `order`."""

    outputs = None

    shelf: Any
    order: Any

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """The streams of the block that it stands for."""
        return dict(self.shelf.streams)

    def start(self, ports: Ports) -> Source:
        """Nothing is read yet."""
        return _Reader(self)


class _Reader(Source):
    def __init__(self, block: Replay) -> None:
        self._block = block

    def read(self) -> Iterator[Mapping[str, Array]]:
        yield from self._block.shelf.rows(self._block.order)


class Record(Block):
    """Puts a part's rows on a shelf. The file is there only once it is whole."""

    outputs = ()
    text_ports = ("inputs",)

    shelf: Any
    part: int
    inputs: list[Input]

    def input_dtype(self, inputs: Mapping[str, Stream]) -> None:
        """Streams keep their own types."""

    def connect(self, inputs: Mapping[str, Stream]) -> dict[str, Stream]:
        """They may differ in width."""
        return {}

    def start(self, ports: Ports) -> Sink:
        """Nothing is written yet."""
        return _Writer(self.shelf, self.shelf.file(self.part))


class _Writer(Sink):
    def __init__(self, shelf: Shelf, path: Path) -> None:
        self._shelf, self._path, self._rows = shelf, path, 0

    def open(self, resume_at: int) -> None:
        self._draft_path = generate_draft_path(self._path)
        self._file = self._draft_path.open("wb")

    def write(self, arrays: Mapping[str, Array]) -> int:
        self._file.write(self._shelf.packed(list(arrays.values())).tobytes())
        self._rows += row_count(arrays)
        return self._rows

    def close(self, failed: bool) -> None:
        self._file.close()
        if not failed:
            self._draft_path.replace(self._path)
