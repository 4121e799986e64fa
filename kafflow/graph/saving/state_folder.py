"""The folder in which a run keeps its checkpoints."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from kafflow import storage
from kafflow.errors import DataError, KafflowError, UsageError
from kafflow.graph.block import Role, Sink
from kafflow.graph.edges.pumps import SinkPump
from kafflow.graph.planning.files import files_of, is_pipe, named_files
from kafflow.graph.planning.plan import Stage
from kafflow.graph.running.network import Network
from kafflow.graph.saving import checkpoint
from kafflow.graph.saving.compatibility import IncompatibleStateError, compare_settings
from kafflow.graph.saving.file_checksums import FileChecksums
from kafflow.native import Array
from kafflow.storage.locks import try_lock

# The exact widths keep these from matching the user's own files, such as journal-2027-01.
_CHECKPOINT = re.compile(r"checkpoint-(\d{8,})\.npz")
_DRAFT = re.compile(r"\.checkpoint-\d{8,}\.npz\.[0-9a-f]+\.partial")
_JOURNAL = re.compile(r"journal-\d+-\d{20}")
_CLOSED_SIZES = ".closed-sizes.json"
# Marks the moment between opening a hub's outputs and its first checkpoint.
_STARTING = ".starting"
_log = logging.getLogger(__name__)


def _output_files(stages: Mapping[str, Stage]) -> Iterator[Path]:
    sinks = (stage.member for stage in stages.values() if isinstance(stage.state, Sink))
    return (path for _, path in named_files(sinks, Role.WRITES) if not is_pipe(path, Role.WRITES))


def first_output(stages: Mapping[str, Stage]) -> Path | None:
    """The file beside which a state lies that nobody asked for."""
    return next(_output_files(stages), None)


def _forget_first_output(header: dict[str, Any], network: Network) -> None:
    """Edit `header` so that the sink of the first output starts a new file."""
    path = first_output(network.stages)
    for name, stage in network.stages.items():
        if path in files_of(stage.member, Role.WRITES):
            header["sinks"][name] = 0
            header["outputs"] = [entry for entry in header["outputs"] if entry[0] != name]


class StateFolder:
    """The last two checkpoints of one graph, and its journals. One run at a time may have it.

    One that nobody asked for lies `beside` an output, and counts only while that exists.
    """

    def __init__(self, path: Path, beside: Path | None = None) -> None:
        self.path, self.beside = path, beside
        self._checksums = FileChecksums()
        self._sound: Path | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder if need be, and keep other runs out."""
        require_directory(self.path)
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            if not try_lock(descriptor):
                raise KafflowError(f"another run is using the state in {self.path}")
            self._delete(_DRAFT)
            yield
        finally:
            os.close(descriptor)

    def _delete(self, pattern: re.Pattern[str]) -> None:
        for path in self.path.iterdir():
            if pattern.fullmatch(path.name):
                path.unlink()

    def _checkpoints(self) -> dict[int, Path]:
        return list_checkpoints(self.path)

    def clear(self) -> None:
        """Forget everything."""
        self._delete(_CHECKPOINT)
        self._delete(_JOURNAL)
        self.forget_closed_sizes()
        self._checksums = FileChecksums()
        self._sound = None

    def finish(self) -> None:
        """All the data has gone through, so a folder that nobody asked for can go."""
        if self.beside:
            self.clear()
            with suppress(OSError):
                self.path.rmdir()

    def resume(self, network: Network) -> list[str]:
        """Fill a new network from the newest sound checkpoint, if any. Returns what to tell."""
        notes = []
        is_moved = bool(self.beside and not (self.beside.is_file() and self.beside.stat().st_size))
        if is_moved and not self._can_resume_in_new_output(network):
            self.clear()
        for path in self._checkpoints().values():
            try:
                header, arrays = storage.load(path, checkpoint.KIND)
            except storage.DamagedError as error:
                notes.append(f"{path} is damaged, so the checkpoint before it is used")
                _log.warning("%s; trying the checkpoint before it", error)
                continue
            if is_moved:
                _forget_first_output(header, network)
            changes = self._restore(path, network, header, arrays)
            self._sound = path
            return [*notes, f"carried on from the state in {self.path}", *changes]
        if notes:
            raise DataError(f"every checkpoint in {self.path} is damaged; remove it to start again")
        self._spare_gathered_rows(network)
        self.clear()
        return []

    def _can_resume_in_new_output(self, network: Network) -> bool:
        """Return whether to keep the state although the output `beside` it has been moved away.

        A broker holds messages for the session in this state, which a new state would abandon.
        A hub starts again, so that its senders can fill the new table.
        """
        if any(pump.is_reliable and pump.feed for pump in network.pumps.values()):
            return False
        for path in self._checkpoints().values():
            with suppress(KafflowError), storage.opened(path, checkpoint.KIND) as (header, _):
                _forget_first_output(header, network)
                FileChecksums().verify(
                    network, header, compare_settings(header, network.stages).paths
                )
                return True
        return False

    def _spare_gathered_rows(self, network: Network) -> None:
        """What a hub wrote under another state cannot be had again, so it is not replaced."""
        if not any(pump.needs_state and pump.endless for pump in network.pumps.values()):
            return
        for path in () if (self.path / _STARTING).exists() else _output_files(network.stages):
            if path.is_file() and path.stat().st_size:
                raise UsageError(
                    f"{path} is not empty, and {self.path} has no state to carry it on from. Run"
                    " with the same --state as before (or none, if it had none), or move it away"
                )
        (self.path / _STARTING).touch()

    def _restore(
        self, path: Path, network: Network, header: Mapping[str, Any], arrays: Mapping[str, Array]
    ) -> list[str]:
        with storage.reading(path, checkpoint.KIND):
            try:
                comparison = compare_settings(header, network.stages)
                self._checksums.verify(network, header, comparison.paths)
                self._verify_closed_sizes(comparison.paths)
                return checkpoint.restore(network, header, arrays, comparison)
            except IncompatibleStateError as error:
                cause = str(error)
        advice = f"move {self.beside} away" if self.beside else "use another --state folder"
        raise UsageError(f"cannot carry on from {self.path}: {cause}. To start again, {advice}")

    def record_closed_sizes(self, network: Network) -> None:
        """Record the size of each output that a run has closed.

        A rerun cuts off what follows the checkpoint. With this record, it can tell rows that
        another program has appended from those that the run wrote after that checkpoint.
        """
        sizes = [
            (name, str(output.path), output.path.stat().st_size)
            for name, pump in network.pumps.items()
            if isinstance(pump, SinkPump) and not pump.is_open
            for output in pump.outputs
            if not is_pipe(output.path, Role.WRITES) and output.path.is_file()
        ]
        # A full disk may be why the run has ended.
        with suppress(OSError):
            if sizes and self._sound:
                with storage.replacing(self.path / _CLOSED_SIZES) as file:
                    file.write(json.dumps(sizes).encode())

    def _verify_closed_sizes(self, paths: Mapping[tuple[str, str], str]) -> None:
        if not (record_path := self.path / _CLOSED_SIZES).exists():
            return
        with storage.reading(record_path, "record of output sizes"):
            sizes = [
                (Path(paths.get((name, text), text)), int(size))
                for name, text, size in json.loads(record_path.read_bytes())
            ]
        for path, size in sizes:
            if path.is_file() and path.stat().st_size > size:
                raise IncompatibleStateError(f"{path} has grown since that state was saved")

    def forget_closed_sizes(self) -> None:
        """Delete that record, as the outputs are about to be opened."""
        (self.path / _CLOSED_SIZES).unlink(missing_ok=True)

    @property
    def is_current(self) -> bool:
        """Whether the newest checkpoint is the one that this object last wrote or read."""
        return next(iter(self._checkpoints().values()), 0) == self._sound

    def capture(
        self, network: Network, moment: checkpoint.Moment = checkpoint.NOW
    ) -> tuple[dict[str, Any], dict[str, Array]]:
        """What a checkpoint is to hold. The sinks must have been flushed."""
        header, arrays = checkpoint.capture(network, moment)
        return header | self._checksums.capture(network), arrays

    def save(self, header: dict[str, Any], arrays: dict[str, Array]) -> None:
        """Write a checkpoint. The outputs and the journals must be on the disk already."""
        earlier = self._checkpoints()
        path = self.path / f"checkpoint-{max(earlier, default=0) + 1:08}.npz"
        storage.save(path, checkpoint.KIND, header, arrays, compressed=False)
        for old in set(earlier.values()) - {self._sound}:
            old.unlink()
        (self.path / _STARTING).unlink(missing_ok=True)
        self._sound = path


def require_directory(path: Path) -> None:
    """Raise a UsageError if `path` exists and cannot be a state directory."""
    if path.exists() and not path.is_dir():
        raise UsageError(f"{path} is a file, but the state needs a folder")


def list_checkpoints(directory: Path) -> dict[int, Path]:
    """Return the checkpoints in `directory` by number, newest first."""
    names = os.listdir(directory) if directory.is_dir() else ()
    matches = filter(None, map(_CHECKPOINT.fullmatch, names))
    found = {int(match[1]): directory / match[0] for match in matches}
    return dict(sorted(found.items(), reverse=True))


def default_folder(network: Network) -> StateFolder | None:
    """A hub's senders let go of what it acknowledges, so it keeps state even unasked."""
    if not any(pump.needs_state for pump in network.pumps.values()):
        return None
    if first := first_output(network.stages):
        return StateFolder(first.with_name(f".{first.name}.state"), beside=first)
    return None
