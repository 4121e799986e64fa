"""Chooses the block that reads or writes a file, by the file's name."""

from pathlib import Path
from typing import Any, Literal

from kafflow.blocks.parts.recordings import is_sigmf
from kafflow.errors import UsageError
from kafflow.graph.block import STANDARD_STREAM, Block

_TABLES = {".csv", ".tsv", ".txt"}


def block_for(
    side: Literal["source", "sink"],
    path: Path,
    raw_format: str | None,
    source: str = "",
    recording: str | None = None,
) -> Block:
    """The block for a file. A sink takes its input from `source`. Only that block is imported."""
    settings: dict[str, Any] = {"input": source} if side == "sink" else {}
    suffix = path.suffix.lower()
    if recording is not None:
        if not is_sigmf(path):
            raise UsageError(f"`recording` needs a SigMF archive, got {path}")
        settings["recording"] = recording
    if suffix == ".npy":
        kind = "array"
    elif is_sigmf(path):
        kind = "sigmf"
    elif suffix in _TABLES or (path == STANDARD_STREAM and not raw_format):
        kind, settings = (
            ("csv", {"columns": {"value": source}}) if side == "sink" else ("table", {})
        )
    else:
        kind, settings = "iq", settings | {"format": raw_format}
    return Block.model_validate({"type": f"{kind}_{side}", "path": path, **settings})
