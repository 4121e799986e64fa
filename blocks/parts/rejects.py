"""The file that keeps the messages that a source could not turn into rows."""

import base64
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from kafflow.graph.block import STANDARD_STREAM, OutputPath
from kafflow.settings import Settings
from kafflow.storage import sync_to_disk
from kafflow.tables.messages import Rejection

MAX_FILE_BYTES = 1 << 26
MAX_PAYLOAD_BYTES = 1 << 24
SUFFIX = ".rejects.jsonl"
_log = logging.getLogger(__name__)


def _check_regular_file(path: Path) -> Path:
    if path == STANDARD_STREAM or (path.exists() and not path.is_file()):
        raise ValueError(f"must be a regular file, got {str(path)!r}")
    return path


class RejectsSettings(Settings):
    """Where a source keeps the messages that it rejects."""

    rejects: Annotated[OutputPath, AfterValidator(_check_regular_file)] | None = Field(
        None, description="The file for rejected messages; by default, beside the first output."
    )


def _encode_record(block_name: str, rejection: Rejection) -> bytes:
    payload, envelope = rejection.message
    record: dict[str, object] = {**envelope, "block": block_name, "reason": rejection.reason}
    if len(payload) > MAX_PAYLOAD_BYTES:
        record["truncated"] = True
        payload = payload[:MAX_PAYLOAD_BYTES]
    try:
        record["payload"] = payload.decode()
    except UnicodeDecodeError:
        record["payload_base64"] = base64.b64encode(payload).decode()
    return json.dumps(record).encode() + b"\n"


def _append_durably(path: Path, lines: bytes) -> None:
    """The file is opened for each call, so its user may move or delete it at any time."""
    if path.is_file() and path.stat().st_size >= MAX_FILE_BYTES:
        previous = path.replace(path.with_name(f"{path.stem}.previous{path.suffix}"))
        _log.warning("%s has reached %d MiB and replaces %s", path, MAX_FILE_BYTES >> 20, previous)
    with path.open("a+b") as file:
        size = file.tell()
        # A crash may have cut off the last record.
        is_cut_off = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" + lines if is_cut_off else lines)
        file.flush()
        os.fsync(file.fileno())
    if not size:
        sync_to_disk(path.parent)


class RejectsFile:
    """Appends JSON Lines to the first writable path of: `path`, `state_directory`, and `.`.

    `written_path` is the file that received the last record.
    """

    def __init__(self, block_name: str, path: Path | None) -> None:
        self._block_name, self.path = block_name, path
        self.state_directory: Path | None = None
        self.written_path: Path | None = None

    def _list_candidates(self) -> list[Path]:
        name = self._block_name.replace(os.sep, "-") + SUFFIX
        paths = (self.path, self.state_directory and self.state_directory / name, Path(name))
        return [path for path in paths if path]

    def append(self, rejections: Sequence[Rejection]) -> None:
        """Return when the records are on disk. If no path is writable, they go to the log."""
        lines = b"".join(_encode_record(self._block_name, each) for each in rejections)
        errors = []
        for path in self._list_candidates():
            try:
                _append_durably(path, lines)
            except OSError as error:
                errors.append(f"{path}: {error.strerror}")
                continue
            if path != self.written_path:
                cause = f" (cannot write {'; '.join(errors)})" if errors else ""
                _log.warning(
                    "%s: rejected messages are kept in %s%s", self._block_name, path, cause
                )
            self.written_path = path
            return
        _log.warning(
            "%s: cannot write a rejects file (%s); set `rejects`. The records are:\n%s",
            self._block_name,
            "; ".join(errors),
            lines.decode().rstrip(),
        )
