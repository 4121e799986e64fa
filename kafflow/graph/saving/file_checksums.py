"""Records the content of a graph's files in its state, and verifies it before a run resumes."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from kafflow.graph.block import STANDARD_STREAM, Role
from kafflow.graph.edges.pumps import SinkPump
from kafflow.graph.planning.files import files_of, is_pipe
from kafflow.graph.running.network import Network
from kafflow.graph.saving.compatibility import IncompatibleStateError
from kafflow.storage.checksums import compute_checksum

# Format version 1 checksummed both ends of an input and the end of an output.
_VERSION_1_INPUT_BYTES = 1 << 24
_VERSION_1_OUTPUT_BYTES = 256


class FileRecord(NamedTuple):
    """A file of a block as it was at `size` bytes. `crc` covers the byte `ranges`."""

    block: str
    path: str
    size: int
    crc: int
    ranges: list[tuple[int, int]]

    def matches(self, path: Path) -> bool:
        """Return whether the file at `path` starts with the recorded content."""
        if not path.is_file() or path.stat().st_size < self.size:
            return False
        crc = 0
        for start, end in self.ranges:
            crc = compute_checksum(path, start, end, crc)
        return crc == self.crc


def _parse_record(entry: list[Any], role: Role) -> FileRecord:
    block, path, size, crc, *rest = entry
    if rest:
        return FileRecord(block, path, size, crc, [(start, end) for start, end in rest[0]])
    sample_size = _VERSION_1_INPUT_BYTES if role is Role.READS else _VERSION_1_OUTPUT_BYTES
    head = (0, min(size, sample_size))
    tail = (max(size - sample_size, head[1]), size)
    return FileRecord(block, path, size, crc, [head, tail] if role is Role.READS else [tail])


def _get_input_path(path: Path) -> Path:
    return Path("/dev/stdin") if path == STANDARD_STREAM else path


def _list_input_files(network: Network) -> Iterator[tuple[str, Path]]:
    for name, stage in network.stages.items():
        for path in files_of(stage.member, Role.READS):
            if not is_pipe(path, Role.READS) and _get_input_path(path).is_file():
                yield name, _get_input_path(path)


def _list_started_sinks(network: Network) -> Iterator[tuple[str, SinkPump]]:
    for name, pump in network.pumps.items():
        if isinstance(pump, SinkPump) and pump.resume_at and not pump.edge.unresumable:
            yield name, pump


class FileChecksums:
    """The checksums of one run's files. Each input is read for them only once."""

    def __init__(self) -> None:
        self._inputs: dict[tuple[str, Path], FileRecord] = {}
        self._restored_outputs: list[FileRecord] = []

    def capture(self, network: Network) -> dict[str, Any]:
        """Return the entries for a state's header. The sinks must have been flushed."""
        inputs = [self._record_input(name, path) for name, path in _list_input_files(network)]
        outputs = []
        for name, pump in _list_started_sinks(network):
            if not pump.outputs:
                outputs += [record for record in self._restored_outputs if record.block == name]
            for output in pump.outputs:
                if checksum := output.get_checksum():
                    start, end, crc = checksum
                    outputs.append(FileRecord(name, str(output.path), end, crc, [(start, end)]))
        ended = [name for name, pump in network.pumps.items() if pump.feed and pump.feed.ended]
        return {"inputs": inputs, "outputs": outputs, "ended": ended}

    def _record_input(self, name: str, path: Path) -> FileRecord:
        if (name, path) not in self._inputs:
            size = path.stat().st_size
            crc = compute_checksum(path, 0, size)
            self._inputs[name, path] = FileRecord(name, str(path), size, crc, [(0, size)])
        return self._inputs[name, path]

    def verify(
        self, network: Network, header: Mapping[str, Any], paths: Mapping[tuple[str, str], str]
    ) -> None:
        """Raise an IncompatibleStateError unless the files are those that `header` records.

        `paths` gives the current spelling of each path, by block and saved spelling.
        """
        # A version 1 file from Graph.save records no files.
        if "inputs" not in header:
            return
        unverified_inputs = set(_list_input_files(network))
        for entry in header["inputs"]:
            record = _parse_record(entry, Role.READS)
            path = _get_input_path(Path(paths.get((record.block, record.path), record.path)))
            _require_match(record, path, may_grow=record.block not in header["ended"])
            unverified_inputs.discard((record.block, path))
            if record.ranges == [(0, path.stat().st_size)]:
                self._inputs[record.block, path] = record._replace(path=str(path))
        for name, path in unverified_inputs:
            if name in network.pumps:
                raise IncompatibleStateError(f"{path} is a file, but block {name!r} read a pipe")
        for entry in header["outputs"]:
            record = _parse_record(entry, Role.WRITES)
            path = Path(paths.get((record.block, record.path), record.path))
            # What follows the record is cut off, so it must be this graph's own rows.
            is_other_file = Path(record.path).is_file() and not _is_same_file(record.path, path)
            _require_match(record, path, may_grow=not is_other_file)
            self._restored_outputs.append(record._replace(path=str(path)))


def _is_same_file(saved_path: str, path: Path) -> bool:
    return path.exists() and path.samefile(saved_path)


def _require_match(record: FileRecord, path: Path, may_grow: bool) -> None:
    if not record.matches(path) or not (may_grow or path.stat().st_size == record.size):
        raise IncompatibleStateError(f"{path} has changed or gone since that state was saved")
