"""The files of a SigMF recording, in a directory or in an archive. Nothing is extracted."""

import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from kafflow.blocks.parts.recordings import COLLECTION
from kafflow.blocks.parts.sigmf_metadata import DATASET, METADATA, Metadata, read_metadata
from kafflow.errors import DataError, UsageError, suggestion

_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class StoredFile:
    """A file's size in bytes, and the function that opens it for reading."""

    size: int
    open: Callable[[], Any]


@contextmanager
def open_recording(path: Path, name: str | None) -> Iterator[tuple[Metadata, StoredFile]]:
    """The metadata and the dataset at `path`. In an archive, `name` selects the recording."""
    if path.suffix in (METADATA, DATASET):
        yield _load_recording(str(path.with_suffix(METADATA)), _find_on_disk)
        return
    if path.suffix == COLLECTION:
        raise UsageError(f"{path} is a SigMF collection; give one of its {METADATA} files")
    with _list_zip(path) if path.suffix.lower() == ".zip" else _list_tar(path) as members:
        files = {str(PurePosixPath(member)): file for member, file in members.items()}
        yield _load_recording(_select_recording(path, list(files), name), files.get)


def _find_on_disk(name: str) -> StoredFile | None:
    path = Path(name)
    return StoredFile(path.stat().st_size, partial(path.open, "rb")) if path.is_file() else None


@contextmanager
def _list_zip(path: Path) -> Iterator[dict[str, StoredFile]]:
    with zipfile.ZipFile(path) as archive:
        yield {
            member.filename: StoredFile(member.file_size, partial(archive.open, member))
            for member in archive.infolist()
        }


@contextmanager
def _list_tar(path: Path) -> Iterator[dict[str, StoredFile]]:
    with tarfile.open(path) as archive:
        members = {
            member.name: StoredFile(member.size, partial(archive.extractfile, member))
            for member in archive
            if member.isfile()
        }
        # A compressed stream's checksum is at its end, which tarfile alone never reaches.
        while archive.fileobj.read(_CHUNK_BYTES):
            pass
        yield members


def _select_recording(path: Path, members: list[str], name: str | None) -> str:
    # macOS adds a file `._NAME` of extended attributes for each file that it archives.
    recordings = [
        member.removesuffix(METADATA)
        for member in members
        if member.endswith(METADATA) and not PurePosixPath(member).name.startswith("._")
    ]
    if not recordings:
        raise DataError(f"expected a {METADATA} file in the archive, got none")
    matches = [each for each in recordings if name is None or f"/{each}".endswith(f"/{name}")]
    if name in recordings:
        return f"{name}{METADATA}"
    if not matches:
        raise UsageError(f"{path} has no recording {name!r}{suggestion(name, recordings)}")
    if len(matches) > 1:
        raise UsageError(
            f"{path} holds {len(matches)} recordings ({', '.join(matches[:10])}); select one with"
            f" `recording`, or extract the archive and give one {METADATA} file"
        )
    return matches[0] + METADATA


def _load_recording(
    metadata_name: str, find_file: Callable[[str], StoredFile | None]
) -> tuple[Metadata, StoredFile]:
    if (metadata_file := find_file(metadata_name)) is None:
        raise DataError(f"its metadata {metadata_name!r} is missing")
    with metadata_file.open() as file:
        metadata = read_metadata(file)
    dataset_name = metadata.get_dataset_path(Path(metadata_name))
    if dataset := find_file(str(dataset_name)):
        return metadata, dataset
    if metadata.global_fields.metadata_only:
        raise DataError("it has core:metadata_only, and no samples")
    raise DataError(f"its dataset {str(dataset_name)!r} is missing")
